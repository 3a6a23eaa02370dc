//! Oop maps: what a frame holds where, at each place at which it can stand.

use super::{Compilation, Location, Role, Site, Stub, Unsigned5};
use crate::layout::{Profile, Tables};

const OOP: u32 = 0;
const CALLEE_SAVED: u32 = 2;
const DERIVED: u32 = 3;

/// For each entry its type, its `VMReg`, and that of its base or of the register that it saves.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct OopMap(Vec<(u32, u32, Option<u32>)>);

impl OopMap {
    pub fn of_site(code: &Compilation, site: Site, profile: &Profile) -> Self {
        let place = |index: usize| code.values[index].location(site).vm_reg(profile);
        let entries = code.values.iter().enumerate().filter_map(|(index, value)| {
            match (value.role, site == Site::Elsewhere) {
                (Role::Junk, false) | (Role::Reference | Role::Spilled | Role::Derived, true) => {
                    None
                }
                (Role::Derived, false) => Some((DERIVED, place(index), Some(place(index - 1)))),
                _ => Some((OOP, place(index), None)),
            }
        });
        Self(entries.collect())
    }

    /// As in HotSpot, the lower halves of the registers come first, and then any upper halves.
    pub fn of_stub(stub: Stub, profile: &Profile) -> Self {
        let file = &profile.arch.registers;
        let half = |half: u32| {
            stub.saved(file).map(move |(register, word)| {
                let place = Location::Stack(word).vm_reg(profile) + half;
                (CALLEE_SAVED, place, Some(register.vm_reg(profile) + half))
            })
        };
        Self((0..file.mapped_halves).flat_map(half).collect())
    }

    /// An `ImmutableOopMap`.
    fn encode(&self, profile: &Profile, tables: &Tables) -> Vec<u8> {
        let count = |wanted| self.0.iter().filter(|&&(kind, ..)| kind == wanted).count() as u32;
        // Where the header is longer than the count, it says how many oops and whether any derived.
        let header = [self.0.len() as u32, count(OOP), count(DERIVED).min(1)].map(u32::to_le_bytes);
        let mut stream = Unsigned5::new(profile);
        stream.bytes.extend(&header.as_flattened()[..tables.size("ImmutableOopMap") as usize]);
        for &(kind, place, other) in &self.0 {
            stream.push(place << 2 | kind);
            other.into_iter().for_each(|other| stream.push(other));
        }
        stream.bytes.resize(stream.bytes.len().next_multiple_of(8), 0);
        stream.bytes
    }

    /// An `ImmutableOopMapSet` of the maps at these pc offsets. Equal neighbours share their bytes.
    pub fn encode_set(maps: &[(u32, Self)], profile: &Profile, tables: &Tables) -> Vec<u8> {
        let (mut pairs, mut data, mut last) = (Vec::new(), Vec::new(), None);
        for (pc, map) in maps {
            let shared = last.filter(|&(_, previous)| previous == map);
            let (offset, _) = *last.insert(shared.unwrap_or((data.len() as u32, map)));
            if shared.is_none() {
                data.extend(map.encode(profile, tables));
            }
            pairs.extend([*pc, offset].into_iter().flat_map(u32::to_le_bytes));
        }
        let header = [maps.len(), 8 + pairs.len() + data.len()].map(|n| (n as u32).to_le_bytes());
        [header.as_flattened(), &pairs, &data].concat()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::layout::Layout;

    #[test]
    fn a_set_has_the_size_of_a_real_one() {
        // The maps of a C1 method at four calls, all with one oop in the frame.
        for (layout, size) in [(Layout::Jdk17, 48), (Layout::Jdk21, 56)] {
            let map = OopMap(vec![(OOP, Location::Stack(5).vm_reg(layout.profile()), None)]);
            let maps = [484, 532, 600, 700].map(|pc| (pc, map.clone()));
            let set = OopMap::encode_set(&maps, layout.profile(), layout.tables());
            assert_eq!((set.len(), set[0], set[4]), (size, 4, size as u8));
        }
    }
}
