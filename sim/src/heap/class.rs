//! Classes, their fields and methods, and the loaders that define them.

use serde::{Deserialize, Serialize};

use super::{ConstantPool, Flat, Method, NullMarker, RootId, ValueLayout};

/// The alignment of a Klass, and the room that each has besides its oop maps.
pub(crate) const KLASS_ALIGNMENT: u64 = 1024;
/// The room that each `ClassLoaderData` has.
pub(crate) const LOADER_BYTES: u64 = 512;
/// The part of the class space that a shared archive is mapped over.
pub(crate) const ARCHIVE_BYTES: u64 = 16 << 10;

/// A position in [`Heap::classes`](super::Heap::classes).
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct ClassId(pub u32);

/// A position in [`Heap::loaders`](super::Heap::loaders).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct LoaderId(pub u32);

impl LoaderId {
    pub const BOOT: Self = Self(0);
}

/// The type of a field or of an array's elements, numbered as HotSpot's `BasicType`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum BasicType {
    Boolean = 4,
    Char,
    Float,
    Double,
    Byte,
    Short,
    Int,
    Long,
    Object,
}

impl BasicType {
    /// Each primitive type with its name in Java and its descriptor.
    pub const PRIMITIVES: [(Self, &str, &str); 8] = [
        (Self::Boolean, "boolean", "Z"),
        (Self::Char, "char", "C"),
        (Self::Float, "float", "F"),
        (Self::Double, "double", "D"),
        (Self::Byte, "byte", "B"),
        (Self::Short, "short", "S"),
        (Self::Int, "int", "I"),
        (Self::Long, "long", "J"),
    ];

    pub fn of_descriptor(descriptor: &str) -> Self {
        Self::PRIMITIVES.iter().find(|row| row.2 == descriptor).map_or(Self::Object, |row| row.0)
    }

    pub fn size(self) -> u32 {
        match self {
            Self::Boolean | Self::Byte => 1,
            Self::Char | Self::Short => 2,
            Self::Float | Self::Int => 4,
            Self::Double | Self::Long | Self::Object => 8,
        }
    }
}

/// The strength of a `java.lang.ref.Reference`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ReferenceKind {
    /// Never cleared here, as in a JVM with memory to spare.
    Soft,
    /// Cleared once the referent is not strongly reachable.
    Weak,
    /// Keeps the referent for its finalizer, by finalizable marking.
    Final,
    /// Cleared once not even a finalizer can reach the referent.
    Phantom,
}

/// A Klass.
#[derive(Clone, Debug)]
pub(crate) struct Class {
    /// Its address. [`KLASS_ALIGNMENT`] bytes are free from there, and more for oop maps and
    /// the members of a `ValueKlass`.
    pub address: u64,
    /// The text of its name's Symbol, such as `java/lang/String` or `[B`.
    pub symbol: String,
    /// Its name as `jcmd` prints it.
    pub name: String,
    pub superclass: Option<ClassId>,
    pub loader: LoaderId,
    /// The handle of its mirror. Like a JVM that is starting, an empty heap has no mirrors.
    pub mirror: Option<RootId>,
    /// The class of arrays of it, if that is loaded.
    pub array_class: Option<ClassId>,
    pub shape: Shape,
}

impl Class {
    pub fn instance(&self) -> Option<&Instance> {
        match &self.shape {
            Shape::Instance(instance) => Some(instance),
            Shape::Array(_) => None,
        }
    }

    pub fn value(&self) -> Option<&ValueLayout> {
        self.instance()?.value.as_ref()
    }

    pub fn own_instance_fields(&self) -> impl Iterator<Item = &Field> {
        self.instance().into_iter().flat_map(|it| &it.fields).filter(|field| !field.is_static)
    }

    pub fn array(&self) -> Option<&Array> {
        match &self.shape {
            Shape::Instance(_) => None,
            Shape::Array(array) => Some(array),
        }
    }

    /// For a refined array class, the one that it refines, whose name and mirror it shares.
    pub fn unrefined(&self) -> Option<ClassId> {
        self.superclass.filter(|_| self.array().is_some_and(|array| array.refinement.is_some()))
    }
}

#[derive(Clone, Debug)]
pub(crate) enum Shape {
    Instance(Box<Instance>),
    Array(Array),
}

/// What an `ArrayKlass` adds.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Array {
    pub element: BasicType,
    /// The class of the elements, if they are references.
    pub element_class: Option<ClassId>,
    /// The offset of the first element.
    pub base: u32,
    pub refinement: Option<Refinement>,
    /// The next refined class of the same array type.
    pub next_refined: Option<ClassId>,
}

/// How the instances of a refined array class store their elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Refinement {
    References,
    Flat(Flat),
}

impl Array {
    pub fn flat(&self) -> Option<Flat> {
        match self.refinement? {
            Refinement::References => None,
            Refinement::Flat(flat) => Some(flat),
        }
    }

    pub fn element_size(&self) -> u32 {
        self.flat().map_or(self.element.size(), |flat| flat.size.next_power_of_two())
    }
}

/// What an `InstanceKlass` adds.
#[derive(Clone, Debug, Default)]
pub(crate) struct Instance {
    /// Bytes in an instance, aligned.
    pub size: u32,
    /// Its own fields, statics too, with the injected ones last.
    pub fields: Vec<Field>,
    /// The nearest superclass that declares instance fields.
    pub inherits_from: Option<ClassId>,
    /// The offset of every reference in an instance, inherited and flat ones too, in order.
    pub references: Vec<u32>,
    /// Runs of references, as offset and count. `referent` and `discovered` are left out.
    pub oop_maps: Vec<(u32, u32)>,
    /// Bytes of statics in the mirror, aligned. The references among them come first.
    pub static_size: u32,
    pub static_references: u32,
    /// Set for the subclasses of `java.lang.ref.Reference`.
    pub reference_kind: Option<ReferenceKind>,
    /// Whether it is a hidden class, or an anonymous one before JDK 15.
    pub hidden: bool,
    /// Set for a value class.
    pub value: Option<ValueLayout>,
    /// The null markers of all flat values in an instance.
    pub null_markers: Vec<NullMarker>,
    pub pool: ConstantPool,
    pub methods: Vec<Method>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Field {
    pub name: String,
    pub descriptor: String,
    /// Pool indexes of the two. They are 0 for an injected field, whose names are VM symbols.
    pub name_index: u16,
    pub descriptor_index: u16,
    /// From the start of the object, or of the mirror for a static.
    pub offset: u32,
    pub is_static: bool,
    pub injected: bool,
    /// The bits of a static primitive.
    pub value: u64,
    /// Its type, if that is a value class and this is an instance field.
    pub value_class: Option<ClassId>,
    /// Set if the value itself lies here, and no reference to it.
    pub flat: Option<Flat>,
    /// The primitives and references within a flat value, each named `outer.inner`.
    pub parts: Vec<Field>,
}

impl Field {
    pub fn basic_type(&self) -> BasicType {
        BasicType::of_descriptor(&self.descriptor)
    }

    pub fn is_reference(&self) -> bool {
        self.flat.is_none() && self.basic_type() == BasicType::Object
    }

    pub fn size(&self) -> u32 {
        self.flat.map_or(self.basic_type().size(), |flat| flat.size)
    }

    pub fn alignment(&self) -> u32 {
        self.flat.map_or(self.size(), |flat| flat.alignment)
    }

    /// The field itself, or the parts of a flat one.
    pub fn leaves(&self) -> &[Self] {
        if self.flat.is_some() { &self.parts } else { std::slice::from_ref(self) }
    }
}

/// A `ClassLoaderData`.
#[derive(Clone, Debug)]
pub(crate) struct Loader {
    pub address: u64,
    /// The scenario's name for it.
    pub name: String,
    /// The handle of the `ClassLoader` object. The boot loader has none.
    pub object: Option<RootId>,
    /// Whether it exists only to hold one hidden class of that loader.
    pub holds_hidden_class: bool,
    /// Every handle: `object`, mirrors, and arrays of resolved references.
    pub handles: Vec<RootId>,
    pub classes: Vec<ClassId>,
    pub state: LoaderState,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum LoaderState {
    Live,
    /// Only its own handles lead to it, and no old cycle has found that out yet.
    Dying,
    /// It has left the list of loaders. Its Klasses keep their bytes.
    Unlinked,
}

impl Loader {
    /// Whether it is neither the boot or platform loader, nor one that reflection has made.
    pub fn is_user_defined(&self) -> bool {
        !["boot", "platform", "reflection"].contains(&self.name.as_str())
    }
}

/// Where the fields that HotSpot injects lie in a `java.lang.Class`.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct MirrorOffsets {
    pub klass: u32,
    pub array_klass: u32,
    pub oop_size: u32,
    pub static_oop_field_count: u32,
    /// The start of the statics, which is the size of a mirror without any.
    pub statics: u32,
}
