//! Runs the named scenarios and random ones from Rust's own tests:
//! `cargo test -p zgc-conformance --example properties`.

#![cfg(test)]

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use zgc_conformance::report::Report;
use zgc_conformance::{Case, Edition, Failure, Input, Layout, Suite, scenarios_of};

/// Yours goes here. This one asks the agent.
fn decode(input: &Input) -> Result<Report, Failure> {
    let jvm = zgc_agent::Jvm::open(input.core());
    let report = jvm.and_then(|jvm| jvm.report(input.sections()));
    report.map_err(|error| Failure::Refusal(error.to_string()))
}

fn suite() -> Suite {
    let mut suite = Suite::default();
    suite.cases.edition = Some(Edition::LATEST);
    suite.cases.layouts = vec![Layout::Jdk25];
    suite
}

#[test]
fn the_named_scenarios() {
    let mut suite = suite();
    suite.cases.random = 0;
    suite.run(decode).unwrap().assert_passed();
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 32,
        rng_seed: RngSeed::Fixed(1),
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_scenario(scenario in scenarios_of(Edition::LATEST, Layout::Jdk25)) {
        let mut suite = suite();
        // Here it is proptest that shrinks a failure.
        (suite.cases.only, suite.shrink) = (vec![Case::new("random", scenario)], 0);
        let results = suite.run(decode).unwrap();
        prop_assert!(results.passed(), "{results}");
    }
}
