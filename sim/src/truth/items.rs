//! The items of the truth. Addresses and offsets mean what they do in a decoder's report.

use serde::{Deserialize, Serialize};

use crate::heap::{Generation, PageKind, Phase, RootKind, Stale, Step};

/// Totals and collector state.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Totals {
    /// The address of offset 0.
    pub base: u64,
    /// The sum of the sizes of all pages.
    pub used: u64,
    /// That, and the freed pages that are still committed.
    pub capacity: u64,
    /// `-Xmx`.
    pub max_capacity: u64,
    /// The colour that a store writes now.
    pub good_mask: u64,
    /// The single generation, or young and old.
    pub generations: Vec<Cycle>,
    /// How many objects were ever allocated. Those that are not reachable are or were garbage.
    pub allocated_objects: u64,
}

/// Where one generation stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Cycle {
    /// Which one.
    pub generation: Generation,
    /// The last step that it took.
    pub step: Step,
    /// The phase that ZGC records for that step.
    pub phase: Phase,
    /// One more than the cycles that it has started.
    pub seqnum: u32,
}

/// A page in use.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Page {
    /// Its offset.
    pub start: u64,
    /// Its length.
    pub size: u64,
    /// The offset up to which it has been handed out.
    pub top: u64,
    /// Small, medium or large.
    pub kind: PageKind,
    /// Its owner.
    pub generation: Generation,
    /// From 0 for eden to 15 for old, in generational ZGC.
    pub age: Option<u8>,
    /// Its owner's sequence number when it was allocated or last reset.
    pub seqnum: u32,
    /// How many objects its live map has, if that is valid.
    pub live_objects: Option<u32>,
}

/// A forwarding table.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Forwarding {
    /// Its owner.
    pub generation: Generation,
    /// The offset of the page that it was made for.
    pub start: u64,
    /// The length of that page.
    pub size: u64,
    /// The objects relocated so far, in the order in which they were.
    pub entries: Vec<Move>,
}

/// One entry of a forwarding table.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Move {
    /// The [`Object::id`] of the object, which may have died since.
    pub id: u32,
    /// The offset that it left.
    pub from: u64,
    /// The offset that it went to.
    pub to: u64,
}

/// What a slot holds, and what that stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Link {
    /// The [`Object::id`] of the object.
    pub id: u32,
    /// The address of the object's current copy.
    pub object: u64,
    /// The bits in the slot: a coloured pointer, or a plain address on a generational stack.
    pub raw: u64,
    /// The address in those bits. It differs from `object` if the object has moved since.
    pub points_at: u64,
    /// Which relocations have started since the slot was written.
    pub stale: Stale,
}

/// A root slot that is not null.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Root {
    /// Its address.
    pub slot: u64,
    /// What it is part of.
    pub kind: RootKind,
    /// The position in [`Truth::threads`](super::Truth::threads) of the thread that owns it.
    pub thread: Option<u32>,
    /// What it holds.
    pub link: Link,
}

/// A reachable object.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Object {
    /// Its number in order of allocation, which is also the identity hash in its mark word.
    pub id: u32,
    /// The address of its current copy.
    pub address: u64,
    /// The position of its class in [`Truth::types`](super::Truth::types).
    pub class: u32,
    /// For a mirror, the position there of the class that it stands for.
    pub mirror_of: Option<u32>,
    /// Its size in bytes.
    pub size: u64,
    /// Its fields, elements and statics that are not null.
    pub references: Vec<Reference>,
}

/// A reference in an object.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Reference {
    /// Where it lies in its holder.
    pub offset: u64,
    /// What it holds.
    pub link: Link,
}

/// A class, array classes too, and its row of the histogram.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Type {
    /// The address of its Klass.
    pub address: u64,
    /// Its name as `jcmd` prints it.
    pub name: String,
    /// How many instances are reachable. The histogram has no row for 0.
    pub instances: u64,
    /// The sum of their sizes.
    pub bytes: u64,
    /// For an array class, the offset of the first element.
    pub array_base: Option<u32>,
    /// For any other, its shape, unless it has been unloaded.
    pub class: Option<Class>,
    /// For the class of flat arrays, the shape of an element.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub flat: Option<FlatElement>,
}

/// An element of a flat array: the fields of a value, without a header.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct FlatElement {
    /// The position of the value class in [`Truth::types`](super::Truth::types).
    pub class: u32,
    /// The distance from one element to the next.
    pub size: u32,
    /// The offset in an instance of that class at which an element starts.
    pub payload_offset: u32,
}

/// The shape of a class that is no array class.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Class {
    /// The name of the class that it extends.
    pub superclass: Option<String>,
    /// The address of its loader, unless that is the boot loader.
    pub loader: Option<u64>,
    /// The length of an instance's header.
    pub header_size: u32,
    /// The length of an instance.
    pub instance_size: u32,
    /// An instance's fields by offset, inherited and injected ones too. A flat field is there as
    /// the primitives and references within it, each named `outer.inner`.
    pub fields: Vec<Field>,
    /// Its own statics, each with a primitive's bits or an object's address.
    pub statics: Vec<(Field, u64)>,
    /// A bit for each word of an instance, set where that is a reference.
    pub reference_bitmap: Vec<u64>,
    /// Its constant pool.
    pub pool: ConstantPool,
}

/// A field, static or not.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Field {
    /// Where it lies in an instance, or in the mirror.
    pub offset: u32,
    /// What it is called.
    pub name: String,
    /// The descriptor of its type.
    pub descriptor: String,
    /// The name of the declaring class.
    pub holder: String,
    /// Whether it is the VM's, and in no class file.
    pub injected: bool,
}

/// A constant pool.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ConstantPool {
    /// How many slots it has.
    pub length: u32,
    /// The slots that are used.
    pub entries: Vec<PoolEntry>,
    /// For each bootstrap specifier, the index of its MethodHandle and those of its arguments.
    pub bootstrap_methods: Vec<(u16, Vec<u16>)>,
    /// The address in each element of the resolved references, or 0.
    pub resolved_references: Vec<u64>,
    /// The pool index that each leading element belongs to.
    pub reference_map: Vec<u16>,
}

/// A slot of a constant pool.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct PoolEntry {
    /// Its position.
    pub index: u16,
    /// Its tag in HotSpot.
    pub tag: u8,
    /// What a Utf8 or a String says.
    pub text: Option<String>,
    /// The bits of a number.
    pub bits: Option<u64>,
    /// The class file's numbers for any other entry.
    pub operands: Vec<u16>,
}

/// A Java thread.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Thread {
    /// The address of its `java.lang.Thread`.
    pub object: u64,
    /// What it is called.
    pub name: String,
    /// Its `java.lang.Thread.State`, as Java spells it.
    pub state: String,
    /// Its frames, the latest first.
    pub frames: Vec<Frame>,
    /// The address of its latest user-defined class loader.
    pub user_loader: Option<u64>,
}

/// A frame of a thread.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Frame {
    /// The class that declares the method.
    pub class: String,
    /// The method.
    pub method: String,
    /// The line that it stands at, if the method has a line table.
    pub line: Option<u32>,
}

/// What no decoder can be sure of: what running threads hold, loaders that are about to go, and a
/// static of the VM that holds offset 0.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Leeway {
    /// The kind and the object's address of each root that may be listed, in any slot.
    pub roots: Vec<(RootKind, u64)>,
    /// The objects that only such roots lead to.
    pub objects: Vec<Object>,
    /// The objects that are half made. Their references mean nothing.
    pub unfinished: Vec<Unfinished>,
    /// The threads that run Java code.
    pub threads: Vec<Running>,
}

/// A new object that is not yet cleared, or a copy that is not yet complete.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Unfinished {
    /// Where it is.
    pub address: u64,
    /// The position of its class in [`Truth::types`](super::Truth::types).
    pub class: u32,
    /// Its size in bytes.
    pub size: u64,
}

/// A thread that is between two safepoints.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Running {
    /// Its position in [`Truth::threads`](super::Truth::threads).
    pub thread: u32,
    /// How many of its newest frames may be missing, or stand at another line.
    pub loose_frames: u32,
}
