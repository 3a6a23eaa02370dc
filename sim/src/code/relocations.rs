//! Relocations: the list by which the JVM finds the oops and the calls in machine code.

use crate::layout::Profile;
use crate::layout::execution::RelocationBits;

/// HotSpot's `relocType`s, as far as they are used here.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Relocation {
    /// An instruction that holds an oop, which is in no table.
    Oop = 1,
    StaticCall = 4,
    RuntimeCall = 6,
    Poll = 10,
    PollReturn = 11,
    /// An instruction that holds a copy of the first entry of the metadata.
    Metadata = 12,
    PostCallNop = 16,
}

/// The `relocInfo`s for instructions at these offsets, which are in order.
pub(super) fn encode(relocations: &[(u32, Relocation)], profile: &Profile) -> Vec<u8> {
    const DATA_PREFIX: u32 = 15;
    /// The operand of a call is a displacement, where the others' is an immediate.
    const CALL_FORMAT: u32 = 1;
    let (type_shift, format_shift) = match profile.execution.relocation_bits {
        RelocationBits::FourForType => (12, 10),
        RelocationBits::FiveForType => (11, 8),
    };
    let longest_step = (1 << format_shift) - 1;
    let (mut infos, mut last) = (Vec::new(), 0);
    for &(offset, relocation) in relocations {
        while offset - last > longest_step {
            // An entry of type 0 only moves on.
            infos.push(longest_step);
            last += longest_step;
        }
        if relocation == Relocation::Metadata {
            // A small index is part of its prefix.
            infos.push(DATA_PREFIX << type_shift | 1);
        }
        let is_call = matches!(relocation, Relocation::StaticCall | Relocation::RuntimeCall);
        let format = if is_call { CALL_FORMAT } else { 0 };
        infos.push((relocation as u32) << type_shift | format << format_shift | (offset - last));
        last = offset;
    }
    infos.resize(infos.len().next_multiple_of(4), 0);
    infos.into_iter().flat_map(|info| (info as u16).to_le_bytes()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::layout::Layout;

    #[test]
    fn two_oops_and_a_call_are_encoded_as_in_real_nmethods() {
        let list =
            [(0x22, Relocation::Oop), (0x2c, Relocation::Oop), (0x154, Relocation::RuntimeCall)];
        let infos = |layout: Layout| {
            let bytes = encode(&list, layout.profile());
            bytes.as_chunks().0.iter().map(|&info| u16::from_le_bytes(info)).collect::<Vec<_>>()
        };
        assert_eq!(infos(Layout::Jdk17), [0x1022, 0x100a, 0x6528, 0]);
        assert_eq!(infos(Layout::Jdk25), [0x0822, 0x080a, 0x00ff, 0x3129]);
    }
}
