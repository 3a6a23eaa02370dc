//! A valid fixture under structured damage, through every output.

#![no_main]

libfuzzer_sys::fuzz_target!(|input: (u16, zgc_fuzz::Damage)| input.1.examine_case(input.0));
