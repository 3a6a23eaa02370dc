//! Any text as a scenario. One that is accepted survives being written, and runs or is refused.

#![no_main]

use zgc_sim::fixture::Fixture;
use zgc_sim::{Op, Scenario};

/// A valid scenario may ask for minutes of work, which would only slow the fuzzer down.
fn is_small(scenario: &Scenario) -> bool {
    let is_small = |op: &Op| match *op {
        Op::Populate { objects, .. } => objects <= 300,
        Op::Churn { count, .. } => count <= 300,
        Op::New { count, length, .. } => {
            count <= 300 && u64::from(count) * u64::from(length) <= 1 << 23
        }
        _ => true,
    };
    scenario.ops.iter().all(is_small) && scenario.fixture.min_segments <= 1000
}

libfuzzer_sys::fuzz_target!(|text: &str| {
    let Ok(scenario) = Scenario::from_toml(text) else { return };
    assert_eq!(Scenario::from_toml(&scenario.to_toml()).expect("what we write, we read"), scenario);
    if is_small(&scenario)
        && let Ok(heap) = scenario.run()
    {
        heap.check().expect("the invariants hold");
        let _ = Fixture::new(&heap, &scenario.fixture).map(|fixture| fixture.core());
    }
});
