//! Any order of operations keeps the heap's invariants, and the agent reads back the truth.

#![no_main]

use std::num::NonZeroUsize;

use zgc_agent::report::Section;
use zgc_agent::{Jvm, Options};
use zgc_fuzz::Operations;
use zgc_sim::fixture::Fixture;

libfuzzer_sys::fuzz_target!(|operations: Operations| {
    let Operations(scenario) = operations;
    let heap = scenario.watch(|heap, _| {
        heap.check().expect("the invariants hold after every step");
        Ok(())
    });
    let heap = heap.expect("operations that pick by index always run");

    let fixture = Fixture::new(&heap, &scenario.fixture).expect("the options are valid");
    let jvm = Jvm::from_bytes(fixture.core(), &Options::default().jobs(NonZeroUsize::MIN));
    let report = jvm.and_then(|jvm| jvm.report(Section::ALL)).expect("the core is sound");
    let mismatches = zgc_conformance::fuzz::mismatches(&fixture.truth(), report);
    assert!(mismatches.is_empty(), "{}", mismatches.join("\n"));
});
