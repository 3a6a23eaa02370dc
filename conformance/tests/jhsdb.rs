//! Stock Serviceability Agents as decoders. `ZGC_JDKS` holds JDK homes, separated by colons.

use zgc_conformance::report::Section;
use zgc_conformance::{Arch, Case, JhsdbDecoder, KnownFailures, Layout, Status, Suite};

fn jhsdb(layout: Layout) -> JhsdbDecoder {
    let homes = std::env::var_os("ZGC_JDKS").expect("ZGC_JDKS is not set");
    let mut usable = std::env::split_paths(&homes).filter_map(|home| JhsdbDecoder::new(home).ok());
    let found = usable.find(|jhsdb| jhsdb.layouts().contains(&layout));
    found.unwrap_or_else(|| panic!("ZGC_JDKS has no JDK for {layout}"))
}

fn suite(layout: Layout) -> Suite {
    let mut suite = Suite::default();
    (suite.cases.layouts, suite.cases.random) = (vec![layout], 0);
    suite.sections = JhsdbDecoder::SECTIONS.to_vec();
    suite.limits.time *= 4;
    suite
}

#[test]
#[ignore = "needs JDK 17 in ZGC_JDKS"]
fn jdk17_fails_exactly_as_known() {
    let mut suite = suite(Layout::Jdk17);
    let known = include_str!("../known-failures/jhsdb-17.txt");
    suite.known_failures = known.parse::<KnownFailures>().unwrap();
    let results = suite.run(jhsdb(Layout::Jdk17)).unwrap();
    results.assert_passed();
    assert!(results.warnings.is_empty(), "{:?}", results.warnings);
    let control = results.cases.iter().find(|case| case.name == "jdk17/walkable").unwrap();
    assert_eq!((control.status, control.skipped.len()), (Status::Passed, 0));
}

#[test]
#[ignore = "needs JDK 17 in ZGC_JDKS"]
fn a_fault_of_jdk17_is_explained_and_shrunk() {
    let mut suite = suite(Layout::Jdk17);
    suite.cases.only = vec![Case::find("jdk17/walkable-relocating").unwrap()];
    let shrunk = suite.run(jhsdb(Layout::Jdk17)).unwrap().cases.remove(0).shrunk.unwrap();
    assert!(shrunk.objects <= shrunk.objects_before / 2, "{shrunk:?}");
    assert!(shrunk.details[0].ends_with("you gave the old copy"), "{shrunk:?}");
}

#[test]
#[ignore = "needs JDK 21 and 25 in ZGC_JDKS"]
fn later_jdks_give_the_true_totals() {
    for layout in [Layout::Jdk21Single, Layout::Jdk21, Layout::Jdk25] {
        let mut suite = suite(layout);
        suite.sections = vec![Section::Heap];
        suite.cases.filters = vec!["{random,numa,large-pages,empty}".parse().unwrap()];
        suite.run(jhsdb(layout)).unwrap().assert_passed();
    }
}

#[test]
#[ignore = "needs JDK 25 in ZGC_JDKS"]
fn the_totals_of_an_aarch64_fixture_are_true_too() {
    let mut suite = suite(Layout::Jdk25);
    (suite.cases.architectures, suite.sections) = (vec![Arch::Aarch64], vec![Section::Heap]);
    suite.cases.filters = vec!["signed-returns".parse().unwrap()];
    suite.run(jhsdb(Layout::Jdk25)).unwrap().assert_passed();
}
