//! A valid fixture under structured damage, through every output.

#![no_main]

libfuzzer_sys::fuzz_target!(|damage: zgc_fuzz::Damage| damage.examine());
