//! One loaded class, and what it takes to size and trace its instances.

use super::flat::FlatValue;
use crate::space::Address;

/// A class's position among [`super::Classes`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct ClassId(pub u32);

/// A loaded class, or array class.
#[derive(Debug)]
pub(crate) struct Class {
    pub id: ClassId,
    /// Address of its `Klass`.
    pub address: Address,
    /// As `jcmd` spells it, such as `[Ljava.lang.String;`.
    pub name: String,
    pub superclass: Option<ClassId>,
    /// Address of its `ClassLoaderData`.
    pub loader_data: Address,
    /// The slot that holds its mirror. Null while the class is still being loaded.
    pub mirror_slot: Address,
    pub shape: Shape,
    /// Where an instance holds references, with a `Reference`'s referent. Empty for arrays.
    pub references: Vec<Slots>,
    /// In a subclass of `java.lang.ref.Reference`, the offsets of `referent` and of `discovered`,
    /// by which the collector chains what it has found.
    pub weak_slots: [Option<u32>; 2],
    /// What its elements are, if it is a flat array class and no damage hides that.
    pub flat_element: Option<FlatValue>,
}

/// How instances are laid out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Shape {
    /// Fields, `size` bytes with the header, and then what `tail` says.
    Instance { size: u32, tail: Tail },
    /// Elements from offset `base` on.
    Array { base: u32, element: BasicType },
    /// Flat values of `stride` bytes each, from offset `base` on.
    Flat { base: u32, stride: u32, is_nullable: bool },
}

/// What follows an instance's fields.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Tail {
    Nothing,
    /// A `java.lang.Class` holds its class's static fields.
    Statics,
    /// A `StackChunk` holds the frames of a virtual thread.
    Frames,
}

/// The type of an array's elements, or of a field.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum BasicType {
    Boolean,
    Char,
    Float,
    Double,
    Byte,
    Short,
    Int,
    Long,
    Reference,
}

/// Adjacent reference fields.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Slots {
    pub offset: u32,
    pub count: u32,
}

impl Slots {
    pub(crate) fn offsets(&self) -> impl Iterator<Item = u64> + Clone {
        (0..u64::from(self.count)).map(|index| u64::from(self.offset) + index * REFERENCE_BYTES)
    }
}

/// ZGC never compresses references.
pub(crate) const REFERENCE_BYTES: u64 = 8;

impl BasicType {
    /// In the order of HotSpot's own.
    pub(super) const ALL: [Self; 9] = [
        Self::Boolean,
        Self::Char,
        Self::Float,
        Self::Double,
        Self::Byte,
        Self::Short,
        Self::Int,
        Self::Long,
        Self::Reference,
    ];

    pub(crate) fn of_descriptor(descriptor: &str) -> Option<Self> {
        let first =
            descriptor.bytes().next().map(|first| if first == b'[' { b'L' } else { first })?;
        b"ZCFDBSIJL".iter().position(|&letter| letter == first).map(|index| Self::ALL[index])
    }

    #[inline]
    pub(crate) fn bytes(self) -> u64 {
        // A table in the order of the variants: a match here becomes a jump for every array traced.
        const BYTES: &[u8; 9] = &[1, 2, 4, 8, 1, 2, 4, 8, 8];
        BYTES[self as usize].into()
    }
}

impl Class {
    /// Whether the oop maps have a reference at `offset`. Maps that are out of order may hide it.
    pub(crate) fn has_reference_at(&self, offset: u64) -> bool {
        let before = self.references.partition_point(|slots| u64::from(slots.offset) <= offset);
        self.references[..before].last().is_some_and(|slots| {
            let within = offset.wrapping_sub(slots.offset.into());
            within.is_multiple_of(REFERENCE_BYTES) && within / REFERENCE_BYTES < slots.count.into()
        })
    }

    /// Whether the reference at `offset` leaves its object free to be collected.
    #[inline]
    pub(crate) fn is_weak_slot(&self, offset: u64) -> bool {
        self.weak_slots.iter().flatten().any(|&slot| u64::from(slot) == offset)
    }

    /// Where the static fields start in its instances, if it is `java.lang.Class`.
    pub(crate) fn statics_start(&self) -> Option<u32> {
        match self.shape {
            Shape::Instance { size, tail: Tail::Statics } => Some(size),
            _ => None,
        }
    }

    pub(crate) fn is_array(&self) -> bool {
        !matches!(self.shape, Shape::Instance { .. })
    }
}

/// Splits the name of what may be a hidden class, or an array of one, where its address begins.
pub(crate) fn split_address(name: &str) -> Option<(&str, u64)> {
    let (stem, digits) = name.trim_end_matches(';').rsplit_once("+0x")?;
    Some((stem, u64::from_str_radix(digits, 16).ok()?))
}

/// Dots for slashes, and a slash again before the address that ends a hidden class's name.
pub(crate) fn external_name(internal: &str, is_hidden: bool) -> String {
    let dotted = internal.replace('/', ".");
    match split_address(&dotted).filter(|_| is_hidden) {
        Some((stem, _)) => format!("{stem}/{}", &dotted[stem.len() + 1..]),
        None => dotted,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_hidden_class_gets_its_slash_back() {
        let hidden = |name| external_name(name, true);
        assert_eq!(hidden("a/B$$Lambda+0x00007f0000001000"), "a.B$$Lambda/0x00007f0000001000");
        assert_eq!(hidden("[La/B+0x00007f0000001000;"), "[La.B/0x00007f0000001000;");
        assert_eq!(hidden("a/B+0x800000027"), "a.B/0x800000027");
        assert_eq!(external_name("a/x+0x0000000012345678", false), "a.x+0x0000000012345678");
    }
}
