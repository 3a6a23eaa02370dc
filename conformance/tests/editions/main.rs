//! An edition keeps its meaning, and a decoder gets a newer one only by asking.

use std::fmt::Write;
use std::fs;

use assert_cmd::Command;
use pretty_assertions::assert_eq;
use zgc_conformance::report::{Report, Section};
use zgc_conformance::{AgentDecoder, Case, Edition, Failure, Input, Layout, Selection, Suite};
use zgc_sim::Truth;
use zgc_sim::fault::Record;

const PROGRAM: &str = env!("CARGO_BIN_EXE_zgc-conformance");
const NEWER: &str = "a newer edition exists";

/// What a case asks of a decoder, leaving out the native addresses and bytes that may change.
fn fingerprint(input: &Input) -> Result<Report, Failure> {
    let truth = Truth::read(input.dir()).unwrap();
    let mut facts = Vec::new();
    facts.extend(truth.pages.iter().map(|page| format!("page {} {}", page.start, page.top)));
    facts.extend(truth.roots.iter().map(|root| format!("{:?} {}", root.kind, root.link.object)));
    let entries = truth.forwarding.iter().flat_map(|table| &table.entries);
    facts.extend(entries.map(|entry| format!("moved {} {}", entry.from, entry.to)));
    for object in &truth.objects {
        let links: Vec<_> = object.references.iter().map(|it| it.link.points_at).collect();
        facts.push(format!("object {} {} {links:?}", object.address, object.size));
    }
    let injuries = Record::read(input.dir()).map(|record| record.injuries).unwrap_or_default();
    facts.extend(injuries.iter().map(|injury| injury.fault.to_string()));
    facts.extend(fs::read_to_string(input.dir().join("noise.json")));
    facts.sort();
    let mut crc = flate2::Crc::new();
    crc.update(facts.join("\n").as_bytes());
    Err(Failure::Crash(format!("{:08x}", crc.sum())))
}

/// A difference means that known failures no longer hold. Put what is new in the latest edition.
#[test]
fn the_cases_of_edition_1_are_what_they_were() {
    let mut found = String::new();
    for malformed in [false, true] {
        let mut suite = Suite::default();
        (suite.cases.malformed, suite.cases.random, suite.shrink) = (malformed, 60, 0);
        for case in suite.run(fingerprint).unwrap().cases {
            writeln!(found, "{} {}", case.name, case.details.last().unwrap()).unwrap();
        }
    }
    assert_eq!(found, include_str!("1.txt"));
}

fn names(edition: Edition, malformed: bool) -> Vec<String> {
    let mut selection = Selection::default();
    (selection.edition, selection.malformed, selection.random) = (Some(edition), malformed, 0);
    selection.cases().unwrap().iter().map(|case| case.name().to_owned()).collect()
}

#[test]
fn the_latest_edition_has_all_that_the_first_has() {
    assert_eq!(Edition::LATEST.layouts(), Layout::ALL);
    for malformed in [false, true] {
        let latest = names(Edition::LATEST, malformed);
        assert!(names(Edition::FIRST, malformed).iter().all(|name| latest.contains(name)));
    }
}

/// Runs an outside decoder, and gives the exit status and all that was printed.
fn run(options: &str) -> (i32, String) {
    let decoder = shell_words::join([PROGRAM, "decode", "{core}", "{sections}"]);
    let mut command = Command::new(PROGRAM);
    command.args(["run", "--no-shrink", "--json", "/dev/stdout", "--decoder", &decoder]);
    let output = command.args(options.split(' ')).output().unwrap();
    let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    (output.status.code().unwrap(), text)
}

#[test]
fn an_outside_decoder_gets_edition_1_and_one_line_about_the_next() {
    for (options, edition, notes) in [
        ("--filter jdk25/empty", 1, 1),
        ("--filter jdk25/empty --edition 1", 1, 0),
        ("--filter jdk25/empty --edition 2", 2, 0),
        ("--filter jdk25/empty --edition Latest", 2, 0),
    ] {
        let (status, text) = run(options);
        assert_eq!((status, text.matches(NEWER).count()), (0, notes), "{options}: {text}");
        assert!(text.contains(&format!("\"edition\": {edition},")), "{options}: {text}");
    }
    let (status, text) = run("--edition 99");
    assert!(status == 2 && text.contains("or latest"), "{text}");
}

#[test]
fn in_rust_only_the_agent_gets_the_latest_unasked() {
    let mut suite = Suite::default();
    suite.cases.only = vec![Case::find("jdk25/random-0-0").unwrap()];
    (suite.sections, suite.shrink) = (vec![Section::Heap], 0);
    assert_eq!(suite.run(AgentDecoder).unwrap().edition, Edition::LATEST);
    assert_eq!(suite.run(fingerprint).unwrap().edition, Edition::FIRST);

    suite.cases.edition = Some(Edition::LATEST);
    suite.replay_arguments = Some(Vec::new());
    let replay = suite.run(fingerprint).unwrap().cases.remove(0).replay.unwrap();
    assert!(replay.ends_with("--case jdk25/random-0-0 --edition 2"), "{replay}");
}
