//! Oop maps: where compiled code keeps references at each place that it can stop.

use std::collections::BTreeMap;

use super::sorted::find_row;
use super::{Blob, BlobKind};
use crate::damage::{DamageKind, Decoded};
use crate::hotspot::encoding::Unsigned5;
use crate::limits::MAX_REGISTERS;
use crate::profile::Process;
use crate::profile::arch::Register;
use crate::space::{Address, Budget};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Location {
    /// Bytes above the frame's stack pointer.
    Stack(u64),
    /// Wherever the callee saved it.
    Register(Register),
}

#[derive(Clone, Debug, Default)]
pub(crate) struct OopMap {
    pub references: Vec<Location>,
    /// The caller's registers that this frame has saved, with their offsets in it.
    pub saved: BTreeMap<Register, u64>,
}

impl OopMap {
    /// The map for a frame of `blob` that stands at `pc`.
    pub(super) fn at(
        process: &Process,
        budget: &Budget,
        blob: &Blob,
        pc: Address,
    ) -> Decoded<Self> {
        match (Self::find(process, blob, pc)?, &blob.kind) {
            (Some(map), _) => Self::read(process, budget, map),
            (None, BlobKind::Method { .. }) => {
                Err(DamageKind::BadFrame.because(format!("compiled code cannot stop at {pc}")))
            }
            (None, _) => Ok(Self::default()),
        }
    }

    /// The set starts with pairs of a code offset and a map's offset from the end of the pairs.
    pub(crate) fn find(process: &Process, blob: &Blob, pc: Address) -> Decoded<Option<Address>> {
        let Some(set) = process.pointer(blob.address, "CodeBlob::_oop_maps")?.non_null() else {
            return Ok(None);
        };
        let count = process.space.u32(set + process.offset("ImmutableOopMapSet::_count")?)?;
        let pairs = set + process.size_of("ImmutableOopMapSet")?;
        let pair = find_row(&process.space, pairs, count.into(), 8, pc.since(blob.code))?;
        let offset = pair.map(|pair| process.space.u32(pair + 4)).transpose()?;
        Ok(offset.map(|offset| pairs.word(count.into()) + offset.into()))
    }

    fn read(process: &Process, budget: &Budget, at: Address) -> Decoded<Self> {
        let count = process.space.u32(at + process.offset("ImmutableOopMap::_count")?)?;
        let first_stack_slot = process.space.u32(process.address("VMRegImpl::stack0")?)?;
        let kind_bits = process.constant("OopMapValue::type_bits")? % 32;
        let reference = process.constant("OopMapValue::oop_value")?;
        let saved = process.constant("OopMapValue::callee_saved_value")?;
        let derived = process.constant("OopMapValue::derived_oop_value")?;

        let mut stream =
            Unsigned5::new(process, process.space.run(at + process.size_of("ImmutableOopMap")?)?);
        let mut map = OopMap::default();
        for _ in 0..count {
            budget.spend(size_of::<Location>() as u64)?;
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
                && let (register, Location::Stack(offset)) = (stream.read()?, location)
                && register < first_stack_slot.min(MAX_REGISTERS)
            {
                map.saved.entry(Register(register)).or_insert(offset);
            }
        }
        Ok(map)
    }
}
