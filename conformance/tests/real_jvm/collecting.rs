//! Cores of a JVM in the middle of a collection, and right after one.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::Read;
use std::os::unix::fs::FileExt;
use std::path::Path;

use zgc_agent::report::Generation::{self, Old, Single, Young};

use crate::support::{Caught, Config, Histogram, Idle, State};
use crate::support::{agent, caught, copy_of, idle, on_each, scratch, tables};

fn generations(config: Config) -> &'static [Generation] {
    if config.generational { &[Young, Old] } else { &[Single] }
}

fn check(config: Config, state: State) {
    let Caught { core, workload } = caught(config, state);
    assert!(state.holds_in(core));
    assert_eq!(workload.instances("workload.Node"), Caught::NODES);
    let answer = agent("histo", core, &[]);
    let is_conservative = answer.stderr.contains("scanned conservatively");
    assert!(state == State::Pinned || is_conservative == matches!(state, State::Busy(_)));
    let mut found = answer.histogram().workload();
    if is_conservative {
        // Inside a load barrier a thread can hold a copy that is not yet, or never will be, the
        // object. Nothing in the core tells it from a new object.
        found.forgive_one_extra("workload.Shared", workload);
    }
    found.assert_equals(workload, core);
    agent("verify", core, &[]).clean();
}

on_each!(during_marking: jdk11, jdk17, jdk21z, jdk25; and newer, jdk21x, jdk24);
fn during_marking(config: Config) {
    generations(config).iter().for_each(|&generation| check(config, State::Marking(generation)));
}

on_each!(during_relocation: jdk11, jdk17, jdk21z, jdk25; and newer, jdk21x, jdk24);
fn during_relocation(config: Config) {
    generations(config).iter().for_each(|&generation| check(config, State::Relocating(generation)));
}

on_each!(during_in_place_relocation: jdk17, jdk21z, jdk25; and newer, jdk21x, jdk24);
fn during_in_place_relocation(config: Config) {
    generations(config).iter().for_each(|&generation| check(config, State::InPlace(generation)));
}

on_each!(with_a_thread_running: jdk11, jdk17, jdk25; and newer);
fn with_a_thread_running(config: Config) {
    check(config, State::Busy(generations(config)[0]));
}

on_each!(with_a_pinned_page: jdk11);
fn with_a_pinned_page(config: Config) {
    check(config, State::Pinned);
}

// That the other tests pass means something only if a decoder that ignores forwarding fails them.
on_each!(after_relocation_forwarding_is_needed: jdk11, jdk17, jdk21z, jdk25; and newer, jdk21x, jdk24);
fn after_relocation_forwarding_is_needed(config: Config) {
    let Idle { core, histogram, .. } = idle(config);
    let folder = scratch(&format!("unforwarded-{}", config.name));
    let copy = copy_of(core, &folder);
    unlink_forwarding_tables(config, &copy);
    let naive = agent("histo", &copy, &[]);
    naive.assert_says(&[0, 1], &[]);
    let counts = |rows: &Histogram| ["workload.Node", "workload.Shared"].map(|c| rows.instances(c));
    assert_ne!(counts(&Histogram::parse(&naive.stdout)), counts(histogram));
    fs::remove_dir_all(folder).unwrap();
}

fn unlink_forwarding_tables(config: Config, core: &Path) {
    /// In JDK 11 a table is part of its page, and bit 0 of the page's address says that it is in use.
    const TABLE_IN_PAGE: u64 = 104;
    let links: BTreeMap<u64, u64> = (tables(core).iter())
        .map(|table| match config.release {
            11 => (table.address.0 - TABLE_IN_PAGE + 1, table.address.0 - TABLE_IN_PAGE),
            _ => (table.address.0, 0),
        })
        .collect();
    assert!(!links.is_empty());
    replace_words(core, |word| links.get(&word).copied());
    assert!(tables(core).is_empty());
}

fn replace_words(path: &Path, replacement: impl Fn(u64) -> Option<u64>) {
    let file = File::options().read(true).write(true).open(path).unwrap();
    let (mut block, mut position) = (Vec::new(), 0);
    while (&file).take(1 << 20).read_to_end(&mut block).unwrap() > 0 {
        for &word in block.as_chunks().0 {
            let word = u64::from_le_bytes(word);
            if let Some(new) = Some(word).filter(|&word| word != 0).and_then(&replacement) {
                file.write_all_at(&new.to_le_bytes(), position).unwrap();
            }
            position += 8;
        }
        block.clear();
    }
}
