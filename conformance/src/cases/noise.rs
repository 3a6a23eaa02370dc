//! Blind damage, which finds what a catalogue of faults did not think of.

use std::ops::Range;
use std::path::Path;
use std::{fmt, fs};

use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};
use serde::{Deserialize, Serialize};
use zgc_sim::fixture::CORE;

use crate::{Error, files, text};

/// The version of [`Noise::FILE`].
const VERSION: u32 = 1;
/// Values that counts and lengths get wrong.
const EXTREMES: [u64; 8] =
    [0, 1, u64::MAX, 1 << 63, (1 << 63) - 1, 1 << 31, u32::MAX as u64, 1 << 40];

/// Some words of the core overwritten: the `hits` of the sequence that `seed` gives.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Noise {
    version: u32,
    seed: u64,
    hits: Range<u32>,
}

impl Default for Noise {
    fn default() -> Self {
        Self::new(0, 0)
    }
}

impl Noise {
    pub const FILE: &str = "noise.json";
    /// Far more than a random case has.
    const MAX_HITS: u32 = 1 << 16;

    pub fn new(words: u32, seed: u64) -> Self {
        Self { version: VERSION, seed, hits: 0..words }
    }

    pub fn is_none(&self) -> bool {
        self.hits.is_empty()
    }

    /// None of it, each half, and all but a hit at either end.
    pub fn smaller(&self) -> Vec<Self> {
        let Range { start, end } = self.hits;
        if self.is_none() {
            return Vec::new();
        }
        let middle = start + (end - start) / 2;
        let parts = [0..0, start..middle, middle..end, start + 1..end, start..end - 1];
        parts.into_iter().map(|hits| Self { hits, ..*self }).collect()
    }

    /// Damages the core in `dir`, and records that there.
    pub fn inflict(&self, dir: &Path) -> Result<(), Error> {
        if self.is_none() {
            return Ok(());
        }
        let path = dir.join(CORE);
        let mut core = fs::read(&path).map_err(Error::io(&path))?;
        self.scramble(core.as_chunks_mut().0);
        files::write(&path, core)?;
        files::write(&dir.join(Self::FILE), serde_json::to_string(self).expect("it is plain data"))
    }

    fn scramble(&self, words: &mut [[u8; 8]]) {
        // Padding is zero, and names are most of the rest: neither is worth many hits.
        let is_text = |word: &[u8; 8]| word.iter().all(u8::is_ascii_graphic);
        let worthy =
            |at: &usize| words[*at] != [0; 8] && (!is_text(&words[*at]) || at.is_multiple_of(16));
        let targets: Vec<_> = (0..words.len()).filter(worthy).collect();
        if targets.is_empty() {
            return;
        }
        let key = [self.seed.to_le_bytes(); 4].concat();
        let mut rng = TestRng::from_seed(RngAlgorithm::ChaCha, &key);
        for hit in 0..self.hits.end {
            let [at, other, how, bits] = [(); 4].map(|()| rng.next_u64());
            let [at, other] = [at, other].map(|n| targets[(n % targets.len() as u64) as usize]);
            let old = u64::from_le_bytes(words[at]);
            let new = match how % 6 {
                0 => bits,
                1 => old ^ 1 << (bits % 64),
                2 => EXTREMES[(bits % 8) as usize],
                3 => old ^ (bits & 0xffff_ffff) << (bits >> 63 << 5),
                4 => old.wrapping_add(bits % 64 * 8).wrapping_sub(256),
                // A pointer to the wrong thing, which makes cycles and confuses types.
                _ => u64::from_le_bytes(words[other]),
            };
            if self.hits.contains(&hit) {
                words[at] = new.to_le_bytes();
            }
        }
    }

    pub fn recorded_in(dir: &Path) -> Result<Self, String> {
        let path = dir.join(Self::FILE);
        if !path.exists() {
            return Ok(Self::default());
        }
        Self::parse(&files::read_text(&path).map_err(|error| error.to_string())?)
            .map_err(|reason| format!("{}: {reason}", path.display()))
    }

    fn parse(json: &str) -> Result<Self, String> {
        match serde_json::from_str::<Self>(json).map_err(|error| error.to_string())? {
            noise if noise.version != VERSION => Err("written by a later release".into()),
            noise if noise.hits.end > Self::MAX_HITS => Err("too many hits".into()),
            noise => Ok(noise),
        }
    }
}

impl fmt::Display for Noise {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "noise: {} of the file overwritten", text::count(self.hits.len(), "word"))
    }
}

#[cfg(test)]
mod tests {
    use super::Noise;

    #[test]
    fn a_record_of_version_1_reads_and_a_part_hits_only_its_share() {
        let whole = Noise::parse(r#"{"version":1,"seed":7,"hits":{"start":0,"end":4}}"#).unwrap();
        let changed = |noise: &Noise| {
            let mut words: Vec<_> = (2..10_000u64).map(u64::to_le_bytes).collect();
            let before = words.clone();
            noise.scramble(&mut words);
            (0..words.len()).filter(|&at| words[at] != before[at]).collect::<Vec<_>>()
        };
        let (all, half) = (changed(&whole), changed(&whole.smaller()[2]));
        assert_eq!((all.len(), half.len()), (4, 2));
        assert!(half.iter().all(|at| all.contains(at)));
    }
}
