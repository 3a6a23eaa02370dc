//! Object headers, in each of the ways that the JVM's flags can lay them out.

use crate::damage::{DamageKind, Decoded};
use crate::profile::{HeaderKind, Process};
use crate::space::Address;

/// Where an object keeps its class and, if it is an array, its length.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Header {
    /// Bytes in an instance's header. An array's length follows.
    pub size: u32,
    /// Objects are padded to a multiple of this.
    pub alignment: u64,
    /// The class is `base + ((word >> down) << up)`, for the eight bytes that end the header.
    down: u32,
    up: u32,
    base: Address,
}

impl Header {
    pub(super) fn read(process: &Process) -> Decoded<Self> {
        let alignment = u64::from(process.profile.hotspot.object_alignment.clone()?);
        if !alignment.is_power_of_two() || !(8..=256).contains(&alignment) {
            return Err(DamageKind::BadVmStructs
                .because(format!("objects are aligned to {alignment} bytes")));
        }
        let (size, down) = match process.profile.hotspot.header.clone()? {
            HeaderKind::Compact => (8, process.constant("markWord::klass_shift")?),
            HeaderKind::Narrow => (12, 32),
            HeaderKind::Wide => {
                return Ok(Self { size: 16, alignment, down: 0, up: 0, base: Address::NULL });
            }
        };
        let up = process.space.u32(process.address("CompressedKlassPointers::_shift")?)?;
        if down >= 64 || up >= 32 {
            return Err(DamageKind::BadVmStructs
                .because(format!("class pointers are shifted by {down} and {up} bits")));
        }
        Ok(Self {
            size,
            alignment,
            down: down as u32,
            up,
            base: process.static_pointer("CompressedKlassPointers::_base")?,
        })
    }

    /// The offset of the word to give to [`Self::klass`].
    #[inline]
    pub(crate) fn klass_word(self) -> u64 {
        u64::from(self.size) - 8
    }

    /// That word without its lock, its hash and its age.
    pub(crate) fn klass_bits(self, word: u64) -> u64 {
        word >> self.down << self.down
    }

    /// The class of the object that starts with `head`, and its length if it is an array.
    #[inline(always)]
    pub(crate) fn klass_and_length(self, head: &[u8; 32]) -> (Address, u32) {
        // The remainder changes nothing, but shows the compiler that no bound is passed.
        let (word, rest) = head[self.klass_word() as usize % 16..].split_at(8);
        let word = word.first_chunk().copied().map_or(0, u64::from_le_bytes);
        (self.klass(word), rest.first_chunk().copied().map_or(0, u32::from_le_bytes))
    }

    /// Locking never disturbs these bits, so no displaced header is needed.
    #[inline]
    pub(crate) fn klass(self, word: u64) -> Address {
        self.base + (word >> self.down << self.up)
    }
}
