//! Any bytes as a core, through every output.

#![no_main]

use libfuzzer_sys::{fuzz_mutator, fuzz_target, fuzzer_mutate};

/// This byte of the ELF header is padding, so it is free to choose what the agent is asked.
const QUESTION: usize = 15;
/// Bytes that one mutation stays within.
const WINDOW: usize = 32;

fuzz_target!(|core: &[u8]| {
    zgc_fuzz::exercise(core.to_vec(), core.get(QUESTION).map_or(0, |byte| byte % 16));
});

// A core is mostly zeros, and is ruined by a byte that moves. So most mutations are kept to a few
// bytes that are in use.
fuzz_mutator!(|core: &mut [u8], size: usize, max_size: usize, seed: u32| {
    let (windows, seed) = (size.min(max_size) / WINDOW, seed as usize);
    if windows == 0 || seed.is_multiple_of(16) {
        return fuzzer_mutate(core, size, max_size);
    }
    if seed % 16 == 1 {
        core[QUESTION] = (seed >> 4) as u8;
    }
    let tries = (1..100_usize).map(|n| (seed * n).wrapping_mul(0x9e37_79b9) >> 8);
    let mut starts = tries.map(|random| random % windows * WINDOW);
    let start = starts.find(|&start| core[start..][..WINDOW] != [0; WINDOW]).unwrap_or(0);
    fuzzer_mutate(&mut core[start..][..WINDOW], WINDOW, WINDOW);
    size.min(max_size)
});
