//! Relocations: the list by which the JVM finds the oops and the calls in machine code.

use crate::layout::Profile;
use crate::layout::arch::Relocation;
use crate::layout::execution::RelocationBits;

/// Its `relocType`, and the index that goes with it, unless that is 0.
fn parts(relocation: Relocation) -> (u32, u32) {
    match relocation {
        Relocation::Oop(index) => (1, index),
        Relocation::StaticCall => (4, 0),
        Relocation::RuntimeCall => (6, 0),
        Relocation::Poll => (10, 0),
        Relocation::PollReturn => (11, 0),
        Relocation::Metadata => (12, 1),
        Relocation::PostCallNop => (16, 0),
        Relocation::EntryGuard => (17, 0),
    }
}

/// The `relocInfo`s for instructions at these offsets, which are in order.
pub(super) fn encode(relocations: &[(u32, Relocation)], profile: &Profile) -> Vec<u8> {
    const DATA_PREFIX: u32 = 15;
    let bits = profile.execution.relocation_bits;
    let type_shift = if bits == RelocationBits::FourForType { 12 } else { 11 };
    let format_shift = type_shift - profile.arch.relocation_format_bits[bits as usize];
    // Where operands can be immediates, a call's is the other kind: a displacement.
    let call_format = u32::from(profile.arch.has_immediate_oops);
    let longest_step = (1 << format_shift) - 1;
    let (mut infos, mut last) = (Vec::new(), 0);
    for &(offset, relocation) in relocations {
        while offset - last > longest_step {
            // An entry of type 0 only moves on.
            infos.push(longest_step);
            last += longest_step;
        }
        let ((kind, index), has_length) = (parts(relocation), 1 << (type_shift - 1));
        let prefix = DATA_PREFIX << type_shift;
        match index {
            0 => {}
            // A small index is part of its prefix. Others follow it, in one short or in two.
            _ if index < has_length => infos.push(prefix | index),
            1..0x8000 => infos.extend([prefix | has_length | 1, index]),
            _ => infos.extend([prefix | has_length | 3, index >> 16, index, 0]),
        }
        let is_call = matches!(relocation, Relocation::StaticCall | Relocation::RuntimeCall);
        let format = if is_call { call_format } else { 0 };
        infos.push(kind << type_shift | format << format_shift | (offset - last));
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
        let list = [
            (0x22, Relocation::Oop(0)),
            (0x2c, Relocation::Oop(0)),
            (0x154, Relocation::RuntimeCall),
        ];
        let infos = |layout: Layout| {
            let bytes = encode(&list, layout.profile());
            bytes.as_chunks().0.iter().map(|&info| u16::from_le_bytes(info)).collect::<Vec<_>>()
        };
        assert_eq!(infos(Layout::Jdk17), [0x1022, 0x100a, 0x6528, 0]);
        assert_eq!(infos(Layout::Jdk25), [0x0822, 0x080a, 0x00ff, 0x3129]);
    }
}
