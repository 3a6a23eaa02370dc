//! Simulate, write a core, decode it with the agent, and compare.

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed};
use zgc_conformance::{AgentDecoder, Case, Layout, Suite, scenarios};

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

proptest! {
    #![proptest_config(Config {
        cases: 32,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    })]

    /// The strategy, as another crate's property test would use it.
    #[test]
    fn any_scenario_round_trips(scenario in select(Layout::ALL).prop_flat_map(scenarios)) {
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
