//! A bitmap that grows as bits are set, so that a nearly empty page costs nearly nothing.

use std::ops::Range;

/// Bits in 64-bit words, lowest first. Those past the last word are clear.
#[derive(Clone, Debug, Default)]
pub(crate) struct Bits(Vec<u64>);

impl Bits {
    /// The words up to the last that was ever written.
    pub fn words(&self) -> &[u64] {
        &self.0
    }

    pub fn get(&self, bit: u64) -> bool {
        self.0.get((bit / 64) as usize).is_some_and(|word| word >> (bit % 64) & 1 == 1)
    }

    /// Sets `bit`, and says whether it was clear.
    pub fn set(&mut self, bit: u64) -> bool {
        let index = (bit / 64) as usize;
        if index >= self.0.len() {
            self.0.resize(index + 1, 0);
        }
        let was_clear = self.0[index] >> (bit % 64) & 1 == 0;
        self.0[index] |= 1 << (bit % 64);
        was_clear
    }

    pub fn clear(&mut self, bit: u64) {
        if let Some(word) = self.0.get_mut((bit / 64) as usize) {
            *word &= !(1 << (bit % 64));
        }
    }

    /// The lowest set bit in `range`.
    pub fn first_in(&self, range: Range<u64>) -> Option<u64> {
        let mut index = range.start / 64;
        let mut word = self.0.get(index as usize)? & u64::MAX << (range.start % 64);
        while word == 0 {
            index += 1;
            if index * 64 >= range.end {
                return None;
            }
            word = *self.0.get(index as usize)?;
        }
        Some(index * 64 + u64::from(word.trailing_zeros())).filter(|&bit| bit < range.end)
    }

    /// The lowest set bit at or above `from`.
    pub fn first_from(&self, from: u64) -> Option<u64> {
        self.first_in(from..u64::MAX)
    }

    /// The set bits, in order.
    pub fn ones(&self) -> impl Iterator<Item = u64> + '_ {
        self.ones_in(0..u64::MAX)
    }

    /// The set bits in `range`, in order.
    pub fn ones_in(&self, Range { start, end }: Range<u64>) -> impl Iterator<Item = u64> + '_ {
        std::iter::successors(self.first_in(start..end), move |bit| self.first_in(bit + 1..end))
    }

    pub fn is_empty(&self) -> bool {
        self.first_from(0).is_none()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn searches_stay_inside_their_range() {
        let mut bits = Bits::default();
        assert_eq!([3, 64, 200, 3].map(|bit| bits.set(bit)), [true, true, true, false]);
        assert_eq!(bits.ones().collect::<Vec<_>>(), [3, 64, 200]);
        assert_eq!(bits.first_in(4..64), None);
        assert_eq!(bits.first_in(65..201), Some(200));
    }
}
