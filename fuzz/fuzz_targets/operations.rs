//! Any order of operations keeps the heap's invariants, and the agent reads back the truth.

#![no_main]

use std::num::NonZeroUsize;

use zgc_conformance::{AgentDecoder, Case, Suite};
use zgc_fuzz::Operations;

libfuzzer_sys::fuzz_target!(|operations: Operations| {
    let Operations(scenario) = operations;
    let checked = scenario.watch(|heap, _| {
        heap.check().expect("the invariants hold after every step");
        Ok(())
    });
    checked.expect("operations that pick by index always run");

    let mut suite = Suite::default();
    suite.cases.only = vec![Case::new("fuzzed", scenario)];
    suite.jobs = Some(NonZeroUsize::MIN);
    suite.run(AgentDecoder).expect("the case runs").assert_passed();
});
