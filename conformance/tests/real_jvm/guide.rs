//! The programs of the guide give the answers that it shows.

use std::fs;
use std::path::Path;

use crate::support::{Config, Jvm, Launch, agent, on_each, run, scratch};

const GUIDE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/guide.md");

/// Compiles and starts the guide's listing of `class`.
fn start(config: Config, class: &str) -> Jvm {
    let (guide, folder) = (fs::read_to_string(GUIDE).unwrap(), scratch(&format!("guide-{class}")));
    let mut listings = guide.split("```java\n").filter_map(|rest| rest.split("```").next());
    let source = folder.join(format!("{class}.java"));
    fs::write(&source, listings.find(|it| it.contains(&format!("class {class} "))).unwrap())
        .unwrap();
    run(config.jdk().tool("javac").args(["-Xlint:all", "-Werror"]).arg(source));
    // The last class path counts.
    let program = ["-cp", folder.to_str().unwrap(), class].map(String::from).into();
    Launch { program, ..Launch::new(config, 0) }.start(&folder)
}

#[track_caller]
fn assert_shown(command: &str, core: &Path, arguments: &[&str], phrases: &[&str]) {
    let (guide, text) =
        (fs::read_to_string(GUIDE).unwrap(), agent(command, core, arguments).clean());
    for phrase in phrases {
        assert!(guide.contains(phrase) && text.contains(phrase), "no {phrase:?} in\n{text}");
    }
}

on_each!(the_leak_is_found: ; long: jdk25);
fn the_leak_is_found(config: Config) {
    let jvm = start(config, "Shop");
    let old = jvm.snapshot("old.core");
    jvm.send("");
    jvm.await_line("ready");
    let core = jvm.snapshot("core");
    assert_shown("retained", &core, &[], &["20000 Shop$Session", "static SESSIONS -> "]);
    assert_shown("diff", &old, &[core.to_str().unwrap()], &["20000  Shop$Session.page"]);
}

on_each!(the_deadlock_is_found: ; long: jdk25);
fn the_deadlock_is_found(config: Config) {
    let core = start(config, "Bank").snapshot("core");
    assert_shown("summary", &core, &[], &["deadlock of 2 threads: \"teller\", \"auditor\""]);
    let frames =
        ["(Bank.java:10) [interpreted]\n\t- locked", "(Bank.java:18) [interpreted]\n\t- waiting"];
    assert_shown("threads", &core, &[], &frames);
}
