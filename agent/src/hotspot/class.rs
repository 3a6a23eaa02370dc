//! One loaded class, and what it takes to size and trace its instances.

use super::encoding::Symbols;
use crate::damage::{DamageKind, Decoded};
use crate::space::{Address, Budget};
use crate::vmstructs::Vm;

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
    /// The offset of `referent`, in a subclass of `java.lang.ref.Reference`.
    pub referent: Option<u32>,
}

/// How instances are laid out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Shape {
    /// Fields, `size` bytes with the header, and then what `tail` says.
    Instance { size: u32, tail: Tail },
    /// Elements from offset `base` on.
    Array { base: u32, element: Element },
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
pub(crate) enum Element {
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

/// ZGC never compresses references.
pub(crate) const REFERENCE_BYTES: u64 = 8;

impl Element {
    /// In the order of HotSpot's `BasicType`, from 4 on.
    const ALL: [Self; 9] = [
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
        [1, 2, 4, 8, 1, 2, 4, 8, 8][self as usize]
    }
}

impl Shape {
    /// Unpacks `Klass::_layout_helper`.
    fn unpack(helper: i32) -> Option<Self> {
        const PRIMITIVE_ARRAY: u8 = 0xc0;
        const OBJECT_ARRAY: u8 = 0x80;
        if helper >= 8 {
            // The low bits are flags.
            return Some(Self::Instance { size: helper as u32 & !7, tail: Tail::Nothing });
        }
        let [log2_bytes, basic_type, base, tag] = helper.to_le_bytes();
        let element = *Element::ALL.get(usize::from(basic_type).checked_sub(4)?)?;
        let expected_tag =
            if element == Element::Reference { OBJECT_ARRAY } else { PRIMITIVE_ARRAY };
        let agrees = tag == expected_tag && u32::from(log2_bytes) == element.bytes().ilog2();
        (agrees && base >= 12 && u64::from(base).is_multiple_of(element.bytes()))
            .then_some(Self::Array { base: base.into(), element })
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

    pub(crate) fn is_array(&self) -> bool {
        matches!(self.shape, Shape::Array { .. })
    }
}

/// Where a `Klass` keeps what.
pub(super) struct ClassReader<'a> {
    vm: &'a Vm,
    symbols: Symbols,
    budget: Budget,
    name: u64,
    layout_helper: u64,
    superclass: u64,
    mirror: u64,
    vtable_words: u64,
    itable_words: u64,
    oop_map_words: u64,
    reference_type: u64,
    instance_klass_bytes: u64,
    /// In the loader data, before JDK 15: it is of a class that has no name of its own.
    is_anonymous: Option<u64>,
}

/// A class as read, before it is linked to the others.
pub(super) struct RawClass {
    pub class: Class,
    pub superclass: Address,
    pub is_reference: bool,
}

impl<'a> ClassReader<'a> {
    pub(super) fn new(vm: &'a Vm) -> Decoded<Self> {
        let is_anonymous =
            vm.either(&["ClassLoaderData::_is_anonymous", "ClassLoaderData::_is_unsafe_anonymous"]);
        Ok(Self {
            vm,
            symbols: Symbols::new(vm)?,
            budget: vm.space.budget("class metadata", crate::limits::METADATA_ALLOWANCE),
            name: vm.offset("Klass::_name")?,
            layout_helper: vm.offset("Klass::_layout_helper")?,
            superclass: vm.offset("Klass::_super")?,
            mirror: vm.offset("Klass::_java_mirror")?,
            vtable_words: vm.offset("Klass::_vtable_len")?,
            itable_words: vm.offset("InstanceKlass::_itable_len")?,
            oop_map_words: vm.offset("InstanceKlass::_nonstatic_oop_map_size")?,
            reference_type: vm.offset("InstanceKlass::_reference_type")?,
            instance_klass_bytes: vm.size_of("InstanceKlass")?,
            is_anonymous: vm
                .has_field(is_anonymous)
                .then(|| vm.offset(is_anonymous))
                .transpose()?,
        })
    }

    pub(super) fn read(
        &self,
        id: ClassId,
        address: Address,
        loader_data: Address,
    ) -> Decoded<RawClass> {
        let space = &self.vm.space;
        let symbol = space.pointer(address + self.name)?;
        self.budget.spend(self.symbols.bytes(space, symbol)?.len() as u64)?;
        let mut name = external_name(&self.symbols.text(space, symbol)?);
        let helper = space.i32(address + self.layout_helper)?;
        let shape = Shape::unpack(helper).ok_or_else(|| {
            DamageKind::BadClass
                .because(format!("{name} has the impossible layout helper {helper:#x}"))
        })?;
        let (mut references, mut is_reference) = (Vec::new(), false);
        if let Shape::Instance { size, .. } = shape {
            references = self.oop_maps(address, size)?;
            is_reference = space.u8(address + self.reference_type)? != 0;
            if self.is_anonymous.is_some_and(|flag| space.u8(loader_data + flag) == Ok(1)) {
                name += &format!("/{:#018x}", address.0);
            }
        }
        let mirror_slot = space.pointer(address + self.mirror)?;
        let class = Class {
            id,
            address,
            name,
            superclass: None,
            loader_data,
            mirror_slot,
            shape,
            references,
            referent: None,
        };
        Ok(RawClass { class, superclass: space.pointer(address + self.superclass)?, is_reference })
    }

    /// The oop maps follow the `InstanceKlass`, its vtable and its itable.
    fn oop_maps(&self, klass: Address, instance_size: u32) -> Decoded<Vec<Slots>> {
        let space = &self.vm.space;
        let count = |field| space.u32(klass + field).map(u64::from);
        let maps = (klass + self.instance_klass_bytes)
            .word(count(self.vtable_words)? + count(self.itable_words)?);
        let bytes = count(self.oop_map_words)? * 8;
        self.budget.spend(bytes)?;
        let mut free_from = 8;
        let mut blocks: Vec<_> = crate::space::words(&space.bytes(maps, bytes)?)
            .map(|word| Slots { offset: word as u32, count: (word >> 32) as u32 })
            .filter(|slots| slots.count > 0)
            .collect();
        blocks.sort_unstable();
        for &Slots { offset, count } in &blocks {
            let end = u64::from(offset) + u64::from(count) * REFERENCE_BYTES;
            if u64::from(offset) < free_from || offset % 8 != 0 || end > instance_size.into() {
                let message = format!(
                    "its oop map puts {count} references at offset {offset} of {instance_size} bytes"
                );
                return Err(DamageKind::BadClass.because(message));
            }
            free_from = end;
        }
        Ok(blocks)
    }
}

/// Dots for slashes, and a slash again before the address that ends a hidden class's name. The
/// shared archive's classes have a shorter address than the rest.
pub(crate) fn external_name(internal: &str) -> String {
    let dotted = internal.replace('/', ".");
    let is_address = |text: &str| {
        (8..=16).contains(&text.len()) && text.bytes().all(|digit| digit.is_ascii_hexdigit())
    };
    match dotted.rsplit_once("+0x") {
        Some((name, suffix)) if is_address(suffix.trim_end_matches(';')) => {
            format!("{name}/0x{suffix}")
        }
        _ => dotted,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_hidden_class_gets_its_slash_back() {
        assert_eq!(
            external_name("a/B$$Lambda+0x00007f0000001000"),
            "a.B$$Lambda/0x00007f0000001000"
        );
        assert_eq!(external_name("[La/B+0x00007f0000001000;"), "[La.B/0x00007f0000001000;");
        assert_eq!(external_name("a/B+0x800000027"), "a.B/0x800000027");
        assert_eq!(external_name("a/B+0x1"), "a.B+0x1");
    }

    #[test]
    fn a_layout_helper_must_agree_with_itself() {
        assert_eq!(Shape::unpack(25), Some(Shape::Instance { size: 24, tail: Tail::Nothing }));
        assert_eq!(
            Shape::unpack(0xc010_0a02_u32 as i32),
            Some(Shape::Array { base: 16, element: Element::Int })
        );
        for bad in [0, 0xc010_0a03_u32, 0x8010_0a02, 0xc000_0a02, 0xc010_0f02] {
            assert_eq!(Shape::unpack(bad as i32), None, "{bad:#x}");
        }
    }
}
