//! Any bytes as a core, through every output.

#![no_main]

libfuzzer_sys::fuzz_target!(|core: &[u8]| zgc_fuzz::exercise(core.to_vec()));
