//! The Python example shares no code with the agent, and must read real cores as the agent does.

use zgc_conformance::{CommandDecoder, Suite};

use crate::support::{Config, idle, on_each};

const EXAMPLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/full_decoder.py");

on_each!(the_full_example_equals_the_agent: jdk25; long: jdk25_compact, jdk25_uncompressed);
fn the_full_example_equals_the_agent(config: Config) {
    let command = shell_words::join(["python3", "-S", EXAMPLE, "{core}"]);
    let mut suite = Suite::default();
    suite.limits.time *= 10;
    let results = suite.check(&[&idle(config).core], CommandDecoder::new(&command).unwrap());
    let results = results.unwrap();
    results.assert_passed();
    // A running thread would leave the stacks out of the comparison.
    assert_eq!(results.warnings, [""; 0]);
}
