//! Oop maps: where compiled code keeps references at each place that it can stop.

use std::sync::Arc;

use super::{Blob, BlobKind};
use crate::damage::{DamageKind, Decoded};
use crate::hotspot::Runtime;
use crate::hotspot::encoding::Unsigned5;
use crate::space::{Address, words};

/// A register, by HotSpot's numbering, which counts 32-bit halves.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Register(u32);

impl Register {
    pub(crate) const RBP: Self = Self(10);
    /// rsi, rdx, rcx, r8, r9 and rdi: where compiled Java code passes arguments.
    pub(crate) const ARGUMENTS: [Self; 6] =
        [Self(12), Self(4), Self(2), Self(16), Self(18), Self(14)];
    /// The numbers from here on are of registers that hold no references.
    const FIRST_BEYOND_GENERAL: u32 = 64;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Location {
    /// Bytes above the frame's stack pointer.
    Stack(u64),
    /// Wherever the callee saved it.
    Register(Register),
}

#[derive(Debug, Default)]
pub(crate) struct OopMap {
    pub references: Vec<Location>,
    /// The caller's registers that this frame has saved, with their offsets in it.
    pub saved: Vec<(Register, u64)>,
}

impl Runtime {
    /// The map for a frame of `blob` that stands at `pc`.
    pub(crate) fn oop_map(&self, blob: &Blob, pc: Address) -> Decoded<Arc<OopMap>> {
        self.code.oop_maps.get(pc, || match (self.find_oop_map(blob, pc)?, &blob.kind) {
            (Some(map), _) => self.read_oop_map(map),
            (None, BlobKind::Method { .. }) => {
                Err(DamageKind::BadFrame.because(format!("compiled code cannot stop at {pc}")))
            }
            (None, _) => Ok(OopMap::default()),
        })
    }

    /// The set starts with pairs of a code offset and a map's offset from the end of the pairs.
    fn find_oop_map(&self, blob: &Blob, pc: Address) -> Decoded<Option<Address>> {
        let Some(set) = self.blob_fields(blob).pointer("CodeBlob::_oop_maps")?.non_null() else {
            return Ok(None);
        };
        let count = self.vm.space.u32(set + self.vm.offset("ImmutableOopMapSet::_count")?)?;
        let pairs = set + self.vm.size_of("ImmutableOopMapSet")?;
        let table = self.metered_bytes(pairs, 8 * u64::from(count))?;
        let found = words(&table).find(|&pair| u64::from(pair as u32) == pc.since(blob.code));
        Ok(found.map(|pair| pairs.word(count.into()) + (pair >> 32)))
    }

    fn read_oop_map(&self, at: Address) -> Decoded<OopMap> {
        let vm = &self.vm;
        let count = vm.space.u32(at + vm.offset("ImmutableOopMap::_count")?)?;
        let first_stack_slot = vm.space.u32(vm.address("VMRegImpl::stack0")?)?;
        let kind_bits = vm.constant("OopMapValue::type_bits")? % 32;
        let reference = vm.constant("OopMapValue::oop_value")?;
        let saved = vm.constant("OopMapValue::callee_saved_value")?;
        let derived = vm.constant("OopMapValue::derived_oop_value")?;

        let mut stream = Unsigned5::new(vm, vm.space.run(at + vm.size_of("ImmutableOopMap")?)?);
        let mut map = OopMap::default();
        for _ in 0..count {
            self.code.budget.spend(size_of::<Location>() as u64)?;
            let entry = stream.read()?;
            let (kind, number) = (u64::from(entry) % (1 << kind_bits), entry >> kind_bits);
            let location = match number.checked_sub(first_stack_slot) {
                Some(slot) => Location::Stack(4 * u64::from(slot)),
                None => Location::Register(Register(number)),
            };
            if kind == reference {
                map.references.push(location);
            } else if kind == derived {
                // It points into an object whose start has an entry of its own.
                stream.read()?;
            } else if kind == saved
                && let (register @ ..Register::FIRST_BEYOND_GENERAL, Location::Stack(offset)) =
                    (stream.read()?, location)
                && map.saved.iter().all(|known| known.0 != Register(register))
            {
                map.saved.push((Register(register), offset));
            }
        }
        Ok(map)
    }
}
