//! A decoder that reads only some things, on fixtures and by `check`.

use std::collections::BTreeSet;

use zgc_conformance::report::{Hex, HistogramRow, Report, RootKind, Section};
use zgc_conformance::{
    AgentDecoder, Case, Decoder, Edition, Failure, Feature, Input, Layout, Status, Suite,
};

/// Answers as a decoder would that follows only the roots and objects that `keeps` accepts.
fn partial(
    input: &Input,
    keeps: impl Fn(Option<RootKind>, Hex) -> bool,
) -> Result<Report, Failure> {
    let mut report = zgc_agent::Jvm::open(input.core()).unwrap().report(Section::ALL).unwrap();
    let (roots, objects) = (report.roots.as_mut().unwrap(), report.objects.as_mut().unwrap());
    roots.retain(|root| keeps(Some(root.kind), root.object));
    objects.iter_mut().for_each(|it| it.references.retain(|it| keeps(None, it.object)));
    let (mut next, mut found): (Vec<_>, _) =
        (roots.iter().map(|it| it.object).collect(), BTreeSet::new());
    while let Some(address) = next.pop() {
        let object =
            objects.iter().find(|it| it.address == address).filter(|_| found.insert(address));
        next.extend(object.iter().flat_map(|it| &it.references).map(|it| it.object));
    }
    let rows = report.histogram.as_mut().unwrap();
    for gone in objects.extract_if(.., |it| !found.contains(&it.address)) {
        let is_its = |row: &&mut HistogramRow| {
            row.class == gone.class && row.instances > 0 && row.bytes >= gone.size
        };
        let row = rows.iter_mut().find(is_its).unwrap();
        (row.instances, row.bytes.0) = (row.instances - 1, row.bytes.0 - gone.size.0);
    }
    rows.retain(|row| row.instances > 0);
    (report.threads, report.locks) = (None, None);
    Ok(report)
}

fn heap_only(input: &Input) -> Result<Report, Failure> {
    use RootKind::*;
    partial(input, |kind, _| !matches!(kind, Some(Frame | JniLocal | Thread | Code)))
}

fn suite(supports: &[Feature]) -> Suite {
    let mut suite = Suite::default();
    (suite.cases.layouts, suite.cases.random) = (vec![Layout::Jdk25], 0);
    (suite.cases.edition, suite.shrink, suite.supports) =
        (Some(Edition::LATEST), 0, supports.into());
    suite.cases.filters =
        ["stale-*", "compiled-frames", "parked-threads"].map(|it| it.parse().unwrap()).into();
    suite
}

#[test]
fn a_decoder_is_held_to_what_it_declares_and_told_what_comes_next() {
    let results = suite(&[Feature::Heap]).run(heap_only).unwrap();
    results.assert_passed();
    let text = results.to_string();
    assert!(text.contains("virtual-threads is not supported: 1 case left out"), "{text}");
    assert!(text.contains("Add stacks to the decoder"), "{text}");

    assert!(!suite(&[Feature::Stacks]).run(heap_only).unwrap().passed());
    let without_globals = |input: &Input| {
        partial(input, |kind, _| matches!(kind, None | Some(RootKind::ClassLoader)))
    };
    let mut counts_only = suite(&[Feature::Heap]);
    counts_only.sections = vec![Section::Histogram];
    assert!(!counts_only.run(without_globals).unwrap().passed());

    // A decoder that does more than it declares is not wrong.
    suite(&[Feature::Heap]).run(AgentDecoder).unwrap().assert_passed();
    let results = suite(&[Feature::Stacks]).run(AgentDecoder).unwrap();
    let compiled =
        results.cases.iter().find(|case| case.name.ends_with("compiled-frames")).unwrap();
    assert_eq!((compiled.status, compiled.needs), (Status::Skipped, Some(Feature::CompiledCode)));
}

#[test]
fn a_lost_page_is_one_mismatch() {
    let text = r#"ops = [{ op = "new", hold = "jni-global" }, { op = "new-page" }, { op = "new", count = 9, hold = "jni-global" }]"#;
    let mut suite = suite(Feature::ALL);
    suite.cases.filters.clear();
    suite.sections = vec![Section::Objects];
    suite.cases.only = vec![Case::new("pages", zgc_sim::Scenario::from_toml(text).unwrap())];
    let first_page_only =
        |input: &Input| partial(input, |_, object| object.0 & 0xffff_ffff < 2 << 20);
    let details = &suite.run(first_page_only).unwrap().cases[0].details;
    assert_eq!(details.len(), 1, "{details:?}");
    assert!(
        details[0].contains("page at offset 0x200000 is lost; you left out all its 9 objects"),
        "{details:?}"
    );
}

#[test]
fn check_needs_only_the_core_and_explains_a_mismatch() {
    let dir = tempfile::tempdir().unwrap();
    Case::find("jdk25/stale-root").unwrap().scenario().generate(&dir).unwrap();
    std::fs::remove_file(dir.path().join("truth.bin")).unwrap();
    let (cores, suite) = ([dir.path().join("core")], Suite::default());
    suite.check(&cores, AgentDecoder).unwrap().assert_passed();

    let gives_old_copies = |input: &Input| {
        let mut report = AgentDecoder.decode(input)?;
        let moves: Vec<_> =
            report.forwarding.iter().flatten().flat_map(|it| it.entries.clone()).collect();
        for root in report.roots.iter_mut().flatten() {
            let moved = moves.iter().find(|it| it.to.0 == root.object.0 & 0xffff_ffff);
            root.object.0 += moved.map_or(0, |it| it.from.0);
            root.object.0 -= moved.map_or(0, |it| it.to.0);
        }
        Ok(report)
    };
    let results = suite.check(&cores, gives_old_copies).unwrap();
    assert!(results.cases[0].details[0].ends_with("you gave the old copy"), "{results}");

    let core = std::fs::read(&cores[0]).unwrap();
    std::fs::write(&cores[0], &core[..core.len() - 4096]).unwrap();
    assert!(suite.check(&cores, AgentDecoder).unwrap_err().to_string().contains("in doubt"));
}
