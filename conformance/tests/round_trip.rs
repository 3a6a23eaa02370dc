//! Simulate, write a core, decode it with the agent, and compare.

use proptest::prelude::*;
use proptest::sample::select;
use proptest::strategy::ValueTree;
use proptest::test_runner::{Config, RngAlgorithm, RngSeed, TestRng, TestRunner};
use zgc_conformance::{AgentDecoder, Arch, Case, Edition, Layout, Suite, scenarios_of};

#[test]
fn the_agent_passes_and_every_hard_state_is_reached() {
    let mut suite = Suite::default();
    suite.cases.random = 600;
    suite.replay_arguments = Some(Vec::new());
    let results = suite.run(AgentDecoder).unwrap();
    results.assert_passed();
    let rare: Vec<_> =
        results.states.iter().filter(|(_, n)| n.named == 0 || n.random == 0).collect();
    assert!(rare.is_empty(), "not reached: {rare:?}");
}

/// The step `aarch64` of CI has every layout.
#[test]
fn the_agent_passes_on_aarch64() {
    let mut suite = Suite::default();
    suite.cases.architectures = vec![Arch::Aarch64];
    (suite.cases.layouts, suite.cases.random) = (vec![Layout::Jdk17, Layout::Jdk25], 60);
    suite.replay_arguments = Some(Vec::new());
    suite.run(AgentDecoder).unwrap().assert_passed();
}

/// Its offsets are shuffled, and one thread's anchor leads to a stale pointer to a continuation.
#[test]
fn a_dead_word_is_no_continuation_entry() {
    let mut suite = Suite::default();
    suite.cases.only = vec![Case::find("jdk21-single-aarch64/random-0-90").unwrap()];
    suite.run(AgentDecoder).unwrap().assert_passed();
}

#[test]
fn random_heaps_keep_the_invariants_after_every_step() {
    for (&layout, index) in Layout::ALL.iter().cycle().zip(0..270) {
        let mut runner = TestRunner::new_with_rng(Config::default(), seeded(index));
        let scenario =
            scenarios_of(Edition::LATEST, layout).new_tree(&mut runner).unwrap().current();
        let watched = scenario.watch(|heap, moment| {
            assert_eq!(heap.check(), Ok(()), "{moment:?} in\n{}", scenario.to_toml());
            Ok(())
        });
        watched.unwrap();
    }
}

fn seeded(index: u64) -> TestRng {
    TestRng::from_seed(RngAlgorithm::ChaCha, &index.to_le_bytes().repeat(4))
}

proptest! {
    #![proptest_config(Config {
        cases: 32,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    })]

    /// The strategy, as another crate's property test would use it.
    #[test]
    fn any_scenario_round_trips(scenario in select(Layout::ALL).prop_flat_map(|it| scenarios_of(Edition::LATEST, it))) {
        prop_assert_eq!(scenario.run().unwrap().check(), Ok(()));
        let saved = zgc_sim::scenario::Scenario::from_toml(&scenario.to_toml()).unwrap();
        prop_assert_eq!(&saved, &scenario);
        let mut suite = Suite::default();
        suite.cases.only = vec![Case::new("drawn", scenario)];
        suite.shrink = 0;
        let results = suite.run(AgentDecoder).unwrap();
        prop_assert!(results.passed(), "{}", results);
    }
}
