//! `generate`, `trace`, `show` and `list`, as a user runs them.
#![cfg(feature = "cli")]

use std::fs;
use std::path::Path;

use assert_cmd::cargo::cargo_bin_cmd;
use zgc_sim::{Layout, Step, Truth};

/// Runs a command in `dir`, and gives its status, stdout and stderr.
fn sim(dir: &Path, words: &str) -> (i32, String, String) {
    let output =
        cargo_bin_cmd!("zgc-sim").current_dir(dir).args(words.split(' ')).output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    (output.status.code().unwrap(), text(output.stdout), text(output.stderr))
}

fn ok(dir: &Path, words: &str) -> String {
    let (status, stdout, stderr) = sim(dir, words);
    assert_eq!((status, stderr.as_str()), (0, ""), "{words}");
    stdout
}

#[test]
fn a_seed_gives_the_same_bytes_and_a_thousand_objects_stay_under_two_mebibytes() {
    let dir = tempfile::tempdir().unwrap();
    let dir = dir.path();
    for layout in Layout::ALL {
        for (name, seed) in [("a", 7), ("b", 7), ("c", 8)] {
            ok(dir, &format!("generate -o {name} --layout {layout} --objects 1,000 --seed {seed}"));
        }
        let read = |name: &str| {
            ["core", "truth.bin"].map(|file| fs::read(dir.join(name).join(file)).unwrap())
        };
        assert!(read("a") == read("b") && read("a")[0] != read("c")[0], "{layout}");
        let files = fs::read_dir(dir.join("a")).unwrap();
        let size: u64 = files.map(|file| file.unwrap().metadata().unwrap().len()).sum();
        assert!(size < 2 << 20, "{layout}: {size}");
    }
}

#[test]
fn it_stops_at_every_step_of_either_generation() {
    let dir = tempfile::tempdir().unwrap();
    for &step in Step::ALL {
        for (options, generation) in [("--layout jdk11 --stop-at ", 0), ("--stop-at OLD_", 1)] {
            ok(dir.path(), &format!("generate -o . --scenario Walkable {options}{step}"));
            assert_eq!(Truth::read(&dir).unwrap().totals.generations[generation].step, step);
        }
    }
}

#[test]
fn each_step_of_a_trace_can_be_made_again_from_its_own_scenario() {
    let dir = tempfile::tempdir().unwrap();
    let dir = dir.path();
    // The second run replaces the first.
    ok(dir, "trace -o trace --scenario empty");
    let printed = ok(dir, "trace -o trace --scenario tour");
    assert!(printed.contains("It loads a.next, and the barrier heals it"), "{printed}");
    let index: serde_json::Value =
        serde_json::from_slice(&fs::read(dir.join("trace/trace.json")).unwrap()).unwrap();
    let steps = index["steps"].as_array().unwrap();
    assert_eq!((steps.len(), &steps[1]["step"]), (printed.lines().count(), &"mark-start".into()));
    for fixture in steps.iter().step_by(4).map(|step| step["fixture"].as_str().unwrap()) {
        fs::write(dir.join("step.toml"), ok(dir, &format!("show trace/{fixture} --scenario")))
            .unwrap();
        ok(dir, "generate -o again --scenario step.toml");
        let core = |folder: &str| fs::read(dir.join(folder).join("core")).unwrap();
        assert!(core("again") == core(&format!("trace/{fixture}")), "{fixture}");
    }
}

#[test]
fn show_names_objects_and_their_stale_fields() {
    let dir = tempfile::tempdir().unwrap();
    ok(dir.path(), "generate -o f --scenario stale-field");
    let shown = ok(dir.path(), "show f");
    let is_stale_link = |line: &str| {
        line.contains("next = ") && line.contains("-> c at") && line.contains("stale: moved")
    };
    assert!(shown.lines().any(is_stale_link), "{shown}");
}

#[test]
fn list_gives_names_first() {
    for (topic, name) in [
        ("layouts", "jdk13"),
        ("scenarios", "probe-wrap"),
        ("steps", "idle"),
        ("States", "above-top"),
    ] {
        let listed = ok(Path::new("."), &format!("list {topic}"));
        assert!(listed.lines().any(|line| line.split(' ').next() == Some(name)), "{listed}");
    }
}

#[test]
fn bad_input_exits_2_names_the_cause_and_writes_nothing() {
    let dir = tempfile::tempdir().unwrap();
    fs::write(dir.path().join("bad.toml"), "ops = [\n{ op = \"root\", object = \"x\" }]").unwrap();
    for (words, expected) in [
        ("generate -o f --scenario prob-wrap", "did you mean \"probe-wrap\"?"),
        ("generate -o f --scenario absent.toml", "cannot read the scenario absent.toml"),
        (
            "trace -o f --scenario bad.toml --objects 5",
            "bad.toml: line 2: there is no object \"x\"",
        ),
        ("generate -o f --scenario pinned --layout jdk25", "choose from jdk11, jdk13"),
        ("generate -o f --objects 99999999999", "use at most"),
        ("generate -o f --stop-at relocat", "did you mean \"relocate\"?"),
        ("generate -o .", "was left alone"),
        ("trace -o .", "was left alone"),
        ("show .", "name a folder that `zgc-sim generate` wrote"),
        ("show bad.toml", "no truth file"),
    ] {
        let (status, stdout, stderr) = sim(dir.path(), words);
        assert!(status == 2 && stdout.is_empty() && stderr.contains(expected), "{words}: {stderr}");
        assert_eq!(fs::read_dir(&dir).unwrap().count(), 1, "{words}");
    }
}
