//! The bytes of the heap, stored only where something was written.

use super::Offset;
use crate::layout::{GRANULE, GRANULE_SHIFT};

/// Bytes in a block, the unit in which memory is stored.
pub(crate) const BLOCK_SIZE: u64 = 4096;
const BLOCK_WORDS: usize = BLOCK_SIZE as usize / 8;
/// Granules in each row of a [`GranuleMap`].
const ROW: u64 = 2048;

/// A value for each granule of a range of up to 16 TiB, of which little is used.
#[derive(Clone, Debug, Default)]
pub(crate) struct GranuleMap<T>(Vec<Vec<T>>);

impl<T: Default> GranuleMap<T> {
    #[inline]
    pub fn get(&self, offset: Offset) -> Option<&T> {
        let granule = offset.0 >> GRANULE_SHIFT;
        self.0.get((granule / ROW) as usize)?.get((granule % ROW) as usize)
    }

    #[inline]
    pub fn entry(&mut self, offset: Offset) -> &mut T {
        let granule = offset.0 >> GRANULE_SHIFT;
        grown(grown(&mut self.0, granule / ROW), granule % ROW)
    }

    /// Gives `value` to every granule of a range.
    pub fn fill(&mut self, start: Offset, size: u64, value: T)
    where
        T: Clone,
    {
        for granule in 0..size / GRANULE {
            *self.entry(start + granule * GRANULE) = value.clone();
        }
    }

    fn iter(&self) -> impl Iterator<Item = (Offset, &T)> {
        (0..).zip(&self.0).flat_map(|(row, values)| {
            (row * ROW..).map(|granule: u64| Offset(granule << GRANULE_SHIFT)).zip(values)
        })
    }
}

#[inline]
fn grown<T: Default>(values: &mut Vec<T>, index: u64) -> &mut T {
    if index as usize >= values.len() {
        grow(values, index as usize + 1);
    }
    &mut values[index as usize]
}

#[cold]
fn grow<T: Default>(values: &mut Vec<T>, len: usize) {
    values.resize_with(len, T::default);
}

#[cold]
fn new_block() -> Box<Block> {
    Box::new([0; BLOCK_WORDS])
}

type Block = [u64; BLOCK_WORDS];

/// Heap memory by offset. What was never written reads as zero.
#[derive(Clone, Debug, Default)]
pub(crate) struct Memory(GranuleMap<Vec<Option<Box<Block>>>>);

impl Memory {
    /// Every stored block with its offset, in order. All other memory is zero.
    pub fn blocks(&self) -> impl Iterator<Item = (Offset, &[u64])> {
        self.0.iter().flat_map(|(granule, blocks)| {
            (0..).zip(blocks).filter_map(move |(index, block): (u64, _)| {
                Some((granule + index * BLOCK_SIZE, &block.as_deref()?[..]))
            })
        })
    }

    #[inline]
    fn block(&self, at: Offset) -> Option<&Block> {
        self.0.get(at)?.get((at.0 % GRANULE / BLOCK_SIZE) as usize)?.as_deref()
    }

    #[inline]
    fn block_mut(&mut self, at: Offset) -> &mut Block {
        grown(self.0.entry(at), at.0 % GRANULE / BLOCK_SIZE).get_or_insert_with(new_block)
    }

    /// The word that holds the byte at `at`.
    #[inline]
    pub fn word(&self, at: Offset) -> u64 {
        self.block(at).map_or(0, |block| block[word_index(at)])
    }

    #[inline]
    pub fn set_word(&mut self, at: Offset, value: u64) {
        self.block_mut(at)[word_index(at)] = value;
    }

    /// The aligned value of `bytes` bytes at `at`.
    #[inline]
    pub fn value(&self, at: Offset, bytes: u32) -> u64 {
        self.word(at) >> (at.0 % 8 * 8) & low_bytes(bytes)
    }

    #[inline]
    pub fn set_value(&mut self, at: Offset, bytes: u32, value: u64) {
        let (shift, mask) = (at.0 % 8 * 8, low_bytes(bytes));
        let word = &mut self.block_mut(at)[word_index(at)];
        *word = *word & !(mask << shift) | (value & mask) << shift;
    }

    /// Overwrites a range with `word`, but only where blocks are stored.
    pub fn overwrite(&mut self, start: Offset, size: u64, word: u64) {
        let mut done = 0;
        while done < size {
            let at = start + done;
            let run = left_in_block(at).min(size - done);
            if self.block(at).is_some() {
                self.block_mut(at)[word_index(at)..][..run as usize / 8].fill(word);
            }
            done += run;
        }
    }

    /// Copies whole words in rising order, so the ranges may overlap if `to` is the lower.
    pub fn copy(&mut self, from: Offset, to: Offset, size: u64) {
        const CHUNK: u64 = 128;
        let mut buffer = [0; CHUNK as usize / 8];
        let mut done = 0;
        while done < size {
            let (source, target) = (from + done, to + done);
            let mut run = left_in_block(source).min(left_in_block(target)).min(size - done);
            if let Some(block) = self.block(source) {
                run = run.min(CHUNK);
                let words = &mut buffer[..run as usize / 8];
                words.copy_from_slice(&block[word_index(source)..][..words.len()]);
                if words.iter().any(|&word| word != 0) || self.block(target).is_some() {
                    self.block_mut(target)[word_index(target)..][..words.len()]
                        .copy_from_slice(words);
                }
            } else {
                self.overwrite(target, run, 0);
            }
            done += run;
        }
    }

    /// Forgets whole granules, as unmapping them does.
    pub fn discard(&mut self, start: Offset, size: u64) {
        self.0.fill(start, size, Vec::new());
    }
}

fn word_index(at: Offset) -> usize {
    (at.0 % BLOCK_SIZE / 8) as usize
}

fn left_in_block(at: Offset) -> u64 {
    BLOCK_SIZE - at.0 % BLOCK_SIZE
}

fn low_bytes(bytes: u32) -> u64 {
    u64::MAX >> (64 - bytes * 8)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_overlapping_copy_slides_down_across_blocks() {
        let mut memory = Memory::default();
        let from = Offset(BLOCK_SIZE - 80);
        (0..100).for_each(|i| memory.set_word(from + i * 8, i + 1));
        let to = Offset(from.0 - 24);
        memory.copy(from, to, 800);
        assert!((0..100).all(|i| memory.word(to + i * 8) == i + 1));
    }

    #[test]
    fn zeros_take_no_room() {
        let mut memory = Memory::default();
        memory.set_value(Offset(12), 4, 7);
        memory.copy(Offset(0), Offset(1 << 40), GRANULE);
        assert_eq!(memory.word(Offset((1 << 40) + 8)), 7 << 32);
        assert_eq!(memory.blocks().count(), 2);
    }
}
