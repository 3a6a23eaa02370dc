//! Any bytes as a decoder's report, and as a list of known failures.

#![no_main]

use zgc_conformance::{KnownFailures, parse_report};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Ok(report) = parse_report(bytes) {
        let written = serde_json::to_vec(&report).expect("a report is plain data");
        assert_eq!(parse_report(&written).expect("what we write, we read"), report);
    }
    let _ = String::from_utf8_lossy(bytes).parse::<KnownFailures>();
});
