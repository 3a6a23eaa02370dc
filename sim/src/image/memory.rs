//! The sparse address space of the fake process.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::ops::Range;

/// The size of an operating system page.
pub(crate) const BLOCK: u64 = 4096;
const BLOCK_BYTES: usize = BLOCK as usize;
const BLOCK_WORDS: usize = BLOCK_BYTES / 8;

/// One operating system page. What the model already holds is borrowed, since it can be gigabytes.
pub(crate) enum Block<'a> {
    Owned(Box<[u8; BLOCK_BYTES]>),
    Words(&'a [u64; BLOCK_WORDS]),
}

impl Block<'_> {
    /// Its bytes, which are copied first if they are borrowed.
    fn bytes_mut(&mut self) -> &mut [u8; BLOCK_BYTES] {
        match self {
            Self::Owned(bytes) => bytes,
            Self::Words(words) => {
                let mut bytes = Box::new([0; BLOCK_BYTES]);
                bytes.copy_from_slice(words.map(u64::to_le_bytes).as_flattened());
                *self = Self::Owned(bytes);
                self.bytes_mut()
            }
        }
    }

    pub(crate) fn write_to(&self, out: &mut impl Write) -> io::Result<()> {
        match self {
            Self::Owned(bytes) => out.write_all(&bytes[..]),
            Self::Words(words) => out.write_all(words.map(u64::to_le_bytes).as_flattened()),
        }
    }
}

/// What a process may do with a mapping.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Access {
    /// Nothing: it is only reserved, or a guard.
    None,
    ReadExecute,
    ReadWrite,
}

/// A range of whole blocks that the process has mapped.
#[derive(Clone, Debug)]
pub(crate) struct Mapping {
    pub range: Range<u64>,
    pub access: Access,
    /// Further addresses at which the same bytes start.
    pub aliases: Vec<u64>,
    /// The file behind it, and the offset in that file.
    pub file: Option<(&'static str, u64)>,
    /// Whether the core holds its bytes.
    pub is_dumped: bool,
}

impl Mapping {
    /// Anonymous memory in the blocks that `range` touches.
    pub(crate) fn anonymous(range: Range<u64>) -> Self {
        let range = range.start / BLOCK * BLOCK..range.end.next_multiple_of(BLOCK);
        Self { range, access: Access::ReadWrite, aliases: Vec::new(), file: None, is_dumped: true }
    }

    /// Every address at which it starts.
    pub(crate) fn starts(&self) -> impl Iterator<Item = u64> {
        std::iter::once(self.range.start).chain(self.aliases.iter().copied())
    }
}

/// Mapped ranges, and those of their blocks that were written. The others hold zeros.
#[derive(Default)]
pub(crate) struct Memory<'a> {
    pub mappings: Vec<Mapping>,
    pub blocks: BTreeMap<u64, Block<'a>>,
}

impl<'a> Memory<'a> {
    pub(crate) fn put(&mut self, mut address: u64, mut bytes: &[u8]) {
        while !bytes.is_empty() {
            let within = (address % BLOCK) as usize;
            let (part, rest) = bytes.split_at(bytes.len().min(BLOCK_BYTES - within));
            let block = self.blocks.entry(address - within as u64);
            let block = block.or_insert_with(|| Block::Owned(Box::new([0; _])));
            block.bytes_mut()[within..][..part.len()].copy_from_slice(part);
            (address, bytes) = (address + part.len() as u64, rest);
        }
    }

    /// The word at the aligned `address`.
    pub(crate) fn word(&self, address: u64) -> u64 {
        let index = (address % BLOCK / 8) as usize;
        match self.blocks.get(&(address / BLOCK * BLOCK)) {
            Some(Block::Owned(bytes)) => u64::from_le_bytes(bytes.as_chunks().0[index]),
            Some(Block::Words(words)) => words[index],
            None => 0,
        }
    }

    /// Writes the low `width` bytes of `value`.
    pub(crate) fn put_int(&mut self, address: u64, width: u64, value: u64) {
        self.put(address, &value.to_le_bytes()[..width as usize]);
    }

    pub(crate) fn put_u32(&mut self, address: u64, value: u32) {
        self.put(address, &value.to_le_bytes());
    }

    pub(crate) fn put_u64(&mut self, address: u64, value: u64) {
        self.put(address, &value.to_le_bytes());
    }

    pub(crate) fn put_words(&mut self, address: u64, words: &[u64]) {
        let bytes: Vec<_> = words.iter().map(|word| word.to_le_bytes()).collect();
        self.put(address, bytes.as_flattened());
    }

    /// As [`Self::put_words`], but borrows whole blocks and leaves out those that are zero.
    pub(crate) fn lend_words(&mut self, address: u64, words: &'a [u64]) {
        let aligned = address.next_multiple_of(BLOCK);
        let (head, rest) = words.split_at(words.len().min((aligned - address) as usize / 8));
        let (blocks, tail) = rest.as_chunks::<BLOCK_WORDS>();
        let is_used = |words: &[u64]| words.iter().any(|&word| word != 0);
        for (at, block) in (aligned..).step_by(BLOCK_BYTES).zip(blocks) {
            if is_used(block) {
                self.blocks.insert(at, Block::Words(block));
            }
        }
        for (at, part) in [(address, head), (aligned + blocks.len() as u64 * BLOCK, tail)] {
            if is_used(part) {
                self.put_words(at, part);
            }
        }
    }

    /// Maps `ranges` as anonymous memory, joining those that touch.
    pub(crate) fn map_anonymous(&mut self, ranges: impl IntoIterator<Item = Range<u64>>) {
        let blocks = ranges.into_iter().map(|range| Mapping::anonymous(range).range);
        self.mappings.extend(joined(blocks).into_iter().map(Mapping::anonymous));
    }
}

/// The union of `ranges`, as few ranges in order.
pub(crate) fn joined(ranges: impl IntoIterator<Item = Range<u64>>) -> Vec<Range<u64>> {
    let mut ranges: Vec<_> = ranges.into_iter().filter(|range| !range.is_empty()).collect();
    ranges.sort_by_key(|range| range.start);
    ranges.dedup_by(|next, last| {
        let touches = next.start <= last.end;
        if touches {
            last.end = last.end.max(next.end);
        }
        touches
    });
    ranges
}

/// Hands out addresses one after another.
#[derive(Debug)]
pub(crate) struct Arena(Range<u64>);

impl Arena {
    pub(crate) fn at(start: u64) -> Self {
        Self(start..start)
    }

    /// The address of `size` fresh bytes, aligned to a word.
    pub(crate) fn take(&mut self, size: u64) -> u64 {
        self.take_aligned(size, 8)
    }

    pub(crate) fn take_aligned(&mut self, size: u64, alignment: u64) -> u64 {
        let address = self.0.end.next_multiple_of(alignment);
        self.0.end = address + size;
        address
    }

    /// Everything handed out so far.
    pub(crate) fn used(&self) -> Range<u64> {
        self.0.clone()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lent_words_read_as_copied_ones_and_zero_blocks_are_left_out() {
        let mut words: Vec<u64> = (1..=2000).collect();
        words[509..1021].fill(0);
        let (mut lent, mut copied) = (Memory::default(), Memory::default());
        lent.lend_words(24, &words);
        copied.put_words(24, &words);
        assert_eq!(lent.blocks.keys().copied().collect::<Vec<_>>(), [0, 2 * BLOCK, 3 * BLOCK]);
        for (address, block) in &lent.blocks {
            let (mut got, mut expected) = (Vec::new(), Vec::new());
            block.write_to(&mut got).unwrap();
            copied.blocks[address].write_to(&mut expected).unwrap();
            assert_eq!(got, expected);
        }
    }

    #[test]
    fn ranges_that_touch_are_joined() {
        assert_eq!(joined([8..9, 0..4, 4..6, 1..2, 7..7]), [0..6, 8..9]);
    }
}
