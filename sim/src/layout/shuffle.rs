//! Moves exported fields, to catch a decoder that hard-codes what it should look up.

use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;

use super::Tables;

/// The types whose fields move. Embedded types and superclasses come first, since they grow.
/// Those left out have a shape that no release changes: headers, symbols, arrays and granule maps.
const SHUFFLED: &[&str] = &[
    "ZGlobalsForVMStructs",
    "ZPage",
    "ZForwarding",
    "ZPartition",
    "ZPageAllocator",
    "ZHeap",
    "CollectedHeap",
    "ZCollectedHeap",
    "Klass",
    "InstanceKlass",
    "ArrayKlass",
    "ObjArrayKlass",
    "TypeArrayKlass",
    "ConstantPool",
    "ConstantPoolCache",
    "Method",
    "ConstMethod",
    "ClassLoaderData",
    "JVMFlag",
    "JavaFrameAnchor",
    "JavaCallWrapper",
    "ThreadShadow",
    "Thread",
    "JavaThread",
    "OSThread",
    "ThreadsList",
    "StubQueue",
];

/// Decoders may find its unexported neighbours by their offset or by their distance from it.
const STAYS: &str = "_ref_count";
const WORD: u64 = 8;

impl Tables {
    /// These tables with each type's fields in a new order, behind the type's old end. The
    /// types in `kept` stay as they are.
    pub(crate) fn shuffled(&self, seed: u64, kept: &[&str]) -> Self {
        let mut rng = ChaCha8Rng::seed_from_u64(seed);
        let mut tables = self.clone();
        // JDK 13 exports so little of a forwarding table that decoders must know all its offsets.
        let is_opaque =
            self.has("ZForwarding::_virtual") && !self.field("ZForwarding::_virtual").exported;
        let names = SHUFFLED.iter().filter(|&&name| !(is_opaque && name == "ZForwarding"));
        let superclasses =
            self.types.iter().map(|ty| self.find_type(&self.respell(ty.superclass?)));
        let superclasses: Vec<_> = superclasses.collect();
        for ty in names.filter(|name| !kept.contains(name)).filter_map(|name| self.find_type(name))
        {
            tables.shuffle_type(ty, &superclasses, &mut rng);
        }
        tables
    }

    fn shuffle_type(&mut self, ty: usize, superclasses: &[Option<usize>], rng: &mut ChaCha8Rng) {
        let owner = self.types[ty].name;
        let lineage = |first| std::iter::successors(Some(first), |&ty| superclasses[ty]);
        let family: Vec<_> =
            (0..self.types.len()).filter(|&it| lineage(it).any(|it| it == ty)).collect();
        // Behind every subclass too, whose unexported members stay where they are.
        let mut end = family.iter().map(|&ty| self.types[ty].size).max().unwrap_or(0);
        let mut groups = self.groups(owner);
        groups.shuffle(rng);
        for group in groups {
            end = self.move_group(&group, end.next_multiple_of(WORD));
        }
        for ty in family {
            self.types[ty].size = end.next_multiple_of(WORD);
        }
    }

    /// Each exported field that moves, with the unexported members that follow it.
    fn groups(&self, owner: &str) -> Vec<Vec<usize>> {
        let all = self.fields.iter().enumerate();
        let own: Vec<_> = all.filter(|(_, it)| it.owner == owner && it.offset.is_some()).collect();
        let members = || own.iter().copied();
        // vmStructs gives the first element of an inline array, but not its length.
        let leaders = members().filter(|(_, field)| {
            field.exported && field.name != STAYS && !field.name.contains('[')
        });
        leaders
            .map(|(index, leader)| {
                let followers = members().filter(|(_, field)| field.follows == Some(leader.name));
                std::iter::once(index).chain(followers.map(|(index, _)| index)).collect()
            })
            .collect()
    }

    /// Moves `group` to the word at `start`, keeping its alignment, and gives its new end.
    fn move_group(&mut self, group: &[usize], start: u64) -> u64 {
        let lowest = group.iter().filter_map(|&index| self.fields[index].offset).min().unwrap_or(0);
        let distance = start - lowest / WORD * WORD;
        let mut end = start;
        for &index in group {
            let field = self.fields[index];
            let offset = field.offset.unwrap_or(0) + distance;
            end = end.max(offset + self.width(&field));
            self.fields[index].offset = Some(offset);
        }
        end
    }
}

#[cfg(test)]
mod tests {
    use crate::layout::Layout;

    #[test]
    fn fields_move_and_take_their_unexported_neighbours_along() {
        for &layout in Layout::ALL {
            let (real, moved) = (layout.tables(), layout.tables().shuffled(1, &[]));
            for member in ["ZPage::_virtual", "ZHeap::_page_allocator", "Klass::_name"] {
                assert_ne!(moved.offset(member), real.offset(member), "{layout} {member}");
            }
            let gap = |tables: &super::Tables| {
                tables.offset("ZPage::_livemap") - tables.offset("ZPage::_top")
            };
            assert_eq!(gap(&moved), gap(real));
            assert_eq!(moved.size("InstanceMirrorKlass"), moved.size("InstanceKlass"));
            assert!(moved.offset("InstanceKlass::_constants") >= moved.size("Klass"));
        }
    }
}
