//! Object headers, in each of the ways that the JVM's flags can lay them out.

use crate::damage::{DamageKind, Decoded};
use crate::space::Address;
use crate::vmstructs::Vm;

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
    pub(super) fn read(vm: &Vm) -> Decoded<Self> {
        let alignment = u64::from(vm.int_flag("ObjectAlignmentInBytes")?.unwrap_or(8));
        if !alignment.is_power_of_two() || !(8..=256).contains(&alignment) {
            return Err(DamageKind::BadVmStructs
                .because(format!("objects are aligned to {alignment} bytes")));
        }
        let (size, down) = if vm.flag("UseCompactObjectHeaders")? {
            (8, vm.constant("markWord::klass_shift")?)
        } else if vm.flag("UseCompressedClassPointers")? {
            (12, 32)
        } else {
            return Ok(Self { size: 16, alignment, down: 0, up: 0, base: Address::NULL });
        };
        let field = |name: &str| {
            let owners = [
                "CompressedKlassPointers::",
                "CompressedKlassPointers::_narrow_klass.",
                "Universe::_narrow_klass.",
            ];
            let names = owners.map(|owner| [owner, name].concat());
            vm.address(vm.either(&names.each_ref().map(String::as_str)))
        };
        let up = vm.space.u32(field("_shift")?)?;
        if down >= 64 || up >= 32 {
            return Err(DamageKind::BadVmStructs
                .because(format!("class pointers are shifted by {down} and {up} bits")));
        }
        Ok(Self {
            size,
            alignment,
            down: down as u32,
            up,
            base: vm.space.pointer(field("_base")?)?,
        })
    }

    /// The offset of the word to give to [`Self::klass`].
    #[inline]
    pub(super) fn klass_word(self) -> u64 {
        u64::from(self.size) - 8
    }

    /// Locking never disturbs these bits, so no displaced header is needed.
    #[inline]
    pub(super) fn klass(self, word: u64) -> Address {
        self.base + (word >> self.down << self.up)
    }
}
