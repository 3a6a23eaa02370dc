//! The bytes of an object: its header, its size, and where its references lie.

use std::num::NonZeroU32;

use super::{
    Class, ClassId, Field, Heap, KLASS_ALIGNMENT, ObjectId, Offset, Pointer, ReferenceKind, Shape,
    ValueLayout,
};
use crate::layout::Header;
use crate::layout::profile::Locking;

const UNLOCKED: u64 = 0b01;
const INFLATED: u64 = 0b10;
const LOCK_BITS: u64 = 0b11;
/// Bits of a mark word that say what kind of object it is.
const VALUE_BIT: u64 = 0x080;
const NULL_FREE_ARRAY_BIT: u64 = 0x100;
const FLAT_ARRAY_BIT: u64 = 0x200;
const HASH_MASK: u64 = (1 << 31) - 1;
pub(crate) const COMPACT_KLASS_SHIFT: u32 = 42;
/// Where inflated mark words point, and how far apart. No monitor is stored there.
const MONITORS: (u64, u64) = (0x7d00_0000_0000, 256);

/// The reference slots of one object: its fields, then its elements, statics or frames.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Slots {
    pub class: ClassId,
    /// How many are fields.
    pub fields: usize,
    pub len: usize,
    tail_start: u32,
    /// A position in [`Heap::chunks`], if it is a stack chunk.
    chunk: Option<u32>,
}

impl Heap {
    /// How far a narrow class pointer is shifted.
    pub(crate) fn narrow_klass_shift(&self) -> u32 {
        if self.header == Header::Compact { KLASS_ALIGNMENT.ilog2() } else { 0 }
    }

    pub(crate) fn class(&self, id: ClassId) -> &Class {
        &self.classes[id.0 as usize]
    }

    /// The classes that declare the fields of an instance of `class`, the nearest first.
    pub(crate) fn field_holders(&self, class: ClassId) -> impl Iterator<Item = ClassId> {
        let parent = |&id: &ClassId| self.class(id).instance()?.inherits_from;
        let declares = |&id: &ClassId| self.class(id).own_instance_fields().next().is_some();
        std::iter::successors(Some(class), parent).filter(declares)
    }

    /// The fields of an instance of `class`, each with the class that declares it, its own first.
    pub(crate) fn instance_fields(&self, class: ClassId) -> impl Iterator<Item = (&Class, &Field)> {
        let holders = self.field_holders(class).map(|id| self.class(id));
        holders.flat_map(|class| class.own_instance_fields().map(move |field| (class, field)))
    }

    /// The layout of a value class, and the offsets of the references in a buffered instance.
    pub(crate) fn value_class(&self, class: ClassId) -> (&ValueLayout, &[u32]) {
        let instance = self.class(class).instance();
        let value = instance.and_then(|it| Some((it.value.as_ref()?, &it.references[..])));
        value.expect("only a value class is flat")
    }

    pub(crate) fn has_identity(&self, object: ObjectId) -> bool {
        self.class(self.graph.node(object).class).value().is_none()
    }

    /// The bits that every mark word of the Klass at `klass` has.
    fn prototype_mark(&self, klass: u64) -> u64 {
        let class = self.profile.has_value_classes().then(|| self.class_of_klass(klass)).flatten();
        let Some(class) = class.map(|id| self.class(id)) else { return UNLOCKED };
        match class.array().and_then(|array| array.flat()) {
            Some(flat) if flat.kind.is_null_free() => {
                UNLOCKED | FLAT_ARRAY_BIT | NULL_FREE_ARRAY_BIT
            }
            Some(_) => UNLOCKED | FLAT_ARRAY_BIT,
            None if class.value().is_some() => UNLOCKED | VALUE_BIT,
            None => UNLOCKED,
        }
    }

    /// Writes an unlocked header into zeroed memory.
    pub(crate) fn write_header(&mut self, object: Offset, klass: u64, hash: u32) {
        let mark = u64::from(hash) << self.profile.hash_shift | self.prototype_mark(klass);
        let narrow = (klass - self.bases.class_space) >> self.narrow_klass_shift();
        match self.header {
            Header::Compact => self.memory.set_word(object, narrow << COMPACT_KLASS_SHIFT | mark),
            header => {
                self.memory.set_word(object, mark);
                self.memory.set_word(
                    object + 8,
                    if header == Header::Compressed { narrow } else { klass },
                );
            }
        }
    }

    /// Whether an inflated mark word points to its monitor. Otherwise a table finds that.
    pub(crate) fn monitors_displace_marks(&self) -> bool {
        self.header != Header::Compact && self.profile.locking != Locking::MonitorTable
    }

    /// Gives an object the mark word of a locked one.
    pub(crate) fn lock_header(&mut self, object: Offset) {
        let id = self.id_at(object);
        let unlocked = self.memory.word(object) & !LOCK_BITS;
        let is_inflated = self.profile.locking == Locking::Displacing || id.get().is_multiple_of(2);
        let mark = match is_inflated {
            false => unlocked,
            true if self.monitors_displace_marks() => {
                (MONITORS.0 + u64::from(id.get()) * MONITORS.1) | INFLATED
            }
            true => unlocked | INFLATED,
        };
        self.memory.set_word(object, mark);
    }

    /// Whether [`Self::lock_header`] has been at an object, whose lock the model then knows nothing of.
    pub(crate) fn has_locked_header(&self, id: ObjectId) -> bool {
        self.memory.word(self.graph.offset(id)) & 1 == 0
    }

    /// The identity of the object at `object`, by its mark word.
    pub(crate) fn id_at(&self, object: Offset) -> ObjectId {
        self.read_id(object).expect("every object has an identity hash")
    }

    pub(crate) fn read_id(&self, object: Offset) -> Option<ObjectId> {
        let mark = self.memory.word(object);
        let number = if mark & LOCK_BITS == INFLATED && self.monitors_displace_marks() {
            mark.checked_sub(MONITORS.0)? / MONITORS.1
        } else {
            mark >> self.profile.hash_shift & HASH_MASK
        };
        NonZeroU32::new(number as u32).map(ObjectId)
    }

    /// Whether the class space starts with a shared archive. Before JDK 15, ZGC has none.
    pub(crate) fn has_archive(&self) -> bool {
        self.config.shared_archive && self.profile.has_storage_set()
    }

    /// The address behind the last Klass.
    pub(crate) fn class_space_end(&self) -> u64 {
        self.bases.class_space + self.class_space.len() as u64 * KLASS_ALIGNMENT
    }

    /// The class of the Klass at `address`.
    pub(crate) fn class_of_klass(&self, address: u64) -> Option<ClassId> {
        *self
            .class_space
            .get((address.checked_sub(self.bases.class_space)? / KLASS_ALIGNMENT) as usize)?
    }

    /// The class and the [`Node::length`](super::Node::length) of an object, by its bytes.
    pub(crate) fn read_type(&self, object: Offset) -> Option<(ClassId, u32)> {
        let wide = |narrow: u64| self.bases.class_space + (narrow << self.narrow_klass_shift());
        let class = self.class_of_klass(match self.header {
            Header::Compact => wide(self.memory.word(object) >> COMPACT_KLASS_SHIFT),
            Header::Compressed => wide(self.memory.value(object + 8, 4)),
            Header::Uncompressed => self.memory.word(object + 8),
        })?;
        let length = match self.class(class).shape {
            Shape::Array(_) => self.memory.value(object + self.header.size().into(), 4) as u32,
            Shape::Instance(_) if class == ClassId::CLASS => {
                self.class_of_klass(self.memory.word(object + self.mirror.klass.into()))?.0
            }
            // The model keeps a chunk's frames, so the bytes need only say which chunk it is.
            Shape::Instance(_) if Some(class) == self.chunk_class => {
                self.graph.node(self.read_id(object)?).length
            }
            Shape::Instance(_) => 0,
        };
        Some((class, length))
    }

    pub(crate) fn type_at(&self, object: Offset) -> (ClassId, u32) {
        self.read_type(object).expect("every object has a loaded class")
    }

    /// Bytes in an object of that class and [`Node::length`](super::Node::length).
    pub(crate) fn size_of(&self, (class, length): (ClassId, u32)) -> u64 {
        let size = match &self.class(class).shape {
            Shape::Array(array) => {
                u64::from(array.base) + u64::from(length) * u64::from(array.element_size())
            }
            Shape::Instance(instance) if class == ClassId::CLASS => {
                let statics = self.class(ClassId(length)).instance().map_or(0, |i| i.static_size);
                u64::from(instance.size + statics)
            }
            Shape::Instance(instance) if let Some(chunk) = self.chunk((class, length)) => {
                u64::from(instance.size) + chunk.tail_bytes()
            }
            Shape::Instance(instance) => return instance.size.into(),
        };
        let mask = u64::from(self.config.alignment) - 1;
        (size + mask) & !mask
    }

    /// The reference slots of an object of that class and [`Node::length`](super::Node::length).
    pub(crate) fn slots_of(&self, (class, length): (ClassId, u32)) -> Slots {
        let (fields, tail, tail_start) = match &self.class(class).shape {
            Shape::Array(array) => {
                let each = match array.flat() {
                    Some(flat) => self.value_class(flat.class).1.len(),
                    None => array.element_class.is_some().into(),
                };
                (0, each * length as usize, array.base)
            }
            Shape::Instance(instance) if class == ClassId::CLASS => {
                let mirrored = self.class(ClassId(length)).instance();
                (
                    instance.references.len(),
                    mirrored.map_or(0, |i| i.static_references as usize),
                    instance.size,
                )
            }
            Shape::Instance(instance) if let Some(chunk) = self.chunk((class, length)) => {
                let fields = instance.references.len();
                let len = fields + chunk.references.len();
                return Slots { class, fields, len, tail_start: 0, chunk: Some(length) };
            }
            Shape::Instance(instance) => (instance.references.len(), 0, 0),
        };
        Slots { class, fields, len: fields + tail, tail_start, chunk: None }
    }

    /// Bytes from the start of an object to one of its `slots`.
    pub(crate) fn slot_offset(&self, slots: Slots, slot: usize) -> u64 {
        match &self.class(slots.class).shape {
            Shape::Instance(instance) if slot < slots.fields => instance.references[slot].into(),
            Shape::Array(array) if let Some(flat) = array.flat() => {
                let (value, references) = self.value_class(flat.class);
                let element = (slot / references.len()) as u64 * u64::from(array.element_size());
                let within = references[slot % references.len()] - value.payload_offset;
                element + u64::from(array.base + within)
            }
            _ if let Some(chunk) = slots.chunk => {
                self.chunks[chunk as usize].references[slot - slots.fields].into()
            }
            _ => u64::from(slots.tail_start) + 8 * (slot - slots.fields) as u64,
        }
    }

    pub(crate) fn pointer_at(&self, field: Offset) -> Pointer {
        Pointer(self.memory.word(field))
    }

    pub(crate) fn reference_kind(&self, class: ClassId) -> Option<ReferenceKind> {
        self.class(class).instance()?.reference_kind
    }

    pub(crate) fn is_referent(&self, object: ObjectId, slot: usize) -> bool {
        slot == reference_slot::REFERENT
            && self.reference_kind(self.graph.node(object).class).is_some()
    }

    /// The class and length of an object, by the graph.
    pub(crate) fn type_of(&self, id: ObjectId) -> (ClassId, u32) {
        let node = self.graph.node(id);
        (node.class, node.length)
    }
}

impl ClassId {
    /// `java.lang.Object`, the first class loaded.
    pub const OBJECT: Self = Self(0);
    /// `java.lang.Class`, the second.
    pub const CLASS: Self = Self(1);
}

/// The reference slots that every `java.lang.ref.Reference` starts with.
pub(crate) mod reference_slot {
    pub const REFERENT: usize = 0;
    pub const NEXT: usize = 2;
    pub const DISCOVERED: usize = 3;
}
