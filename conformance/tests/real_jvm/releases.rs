//! A release that is newer than any the agent knows, made by hiding the newest profiles.

use crate::support::{Config, Histogram, Idle, agent, idle, on_each};

on_each!(a_release_that_fits_is_read_and_labelled: jdk22z);
fn a_release_that_fits_is_read_and_labelled(config: Config) {
    let Idle { core, histogram, .. } = idle(config);
    let answer = agent("histo", core, &["--newest-profile", "21"]);
    answer.assert_says(&[1], &["unverified", "JDK 22", "passes every check"]);
    Histogram::parse(&answer.stdout).assert_equals(histogram, core);
}

on_each!(a_release_that_does_not_fit_has_the_change_named: jdk26, jdk27, jdk28);
fn a_release_that_does_not_fit_has_the_change_named(config: Config) {
    let changed = match config.release {
        26 => "ZGeneration",
        27 => "ZForwarding::_ref_count",
        // Its bytecodes are renumbered, which need not fail a check.
        _ => "unverified",
    };
    let before = (config.release - 1).to_string();
    let answer = agent("histo", &idle(config).core, &["--newest-profile", &before]);
    answer.assert_says(&[1, 2], &[&format!("JDK {} is newer", config.release), changed]);
}
