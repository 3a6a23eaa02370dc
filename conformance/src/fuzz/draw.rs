//! The heap and the damage of each round, which depend on the seed and the round's number alone.

use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};
use zgc_sim::fault::Fault;

use crate::cases::{Anatomy, Case, Damage};

/// More would mostly hide each other.
const MAX_PIECES: usize = 4;

pub(super) struct Dice(TestRng);

impl Dice {
    pub fn new(seed: u64, round: u64) -> Self {
        let key = [seed, round, 0, 0].map(u64::to_le_bytes).concat();
        Self(TestRng::from_seed(RngAlgorithm::ChaCha, &key))
    }

    fn below(&mut self, bound: usize) -> usize {
        (self.0.next_u64() % bound as u64) as usize
    }

    /// One of `heaps`, of which there is at least one.
    pub fn heap<'a>(&mut self, heaps: &'a [Case]) -> &'a Case {
        &heaps[self.below(heaps.len())]
    }

    /// Most damage comes alone, since only then can a wrong answer be blamed on it.
    pub fn damage(&mut self, catalogue: &[Fault], anatomy: &Anatomy) -> Damage {
        let several = 2 + self.below(MAX_PIECES - 1);
        let (faults, wounds) = match self.below(10) {
            0..5 => (0, 1),
            5..7 => (1, 0),
            7 => (0, several),
            8 => (several, 0),
            _ => (1, several - 1),
        };
        let faults = (0..faults).map(|_| catalogue[self.below(catalogue.len())]).collect();
        let seed = self.0.next_u32().into();
        let wound = |_| anatomy.wound(self.0.next_u32(), self.0.next_u32(), self.0.next_u32());
        Damage::new(faults, seed, (0..wounds).filter_map(wound).collect())
    }
}
