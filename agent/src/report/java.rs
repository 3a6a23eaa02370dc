//! The sections that describe classes, constant pools and threads.

use serde::{Deserialize, Serialize};

use super::Hex;

/// The shape of a class.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Class {
    /// Address of its `InstanceKlass`.
    pub address: Hex,
    /// Its name.
    pub name: String,
    /// The name of its superclass.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub superclass: Option<String>,
    /// Address of its loader object. Absent for the boot loader.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub loader: Option<Hex>,
    /// Bytes in an instance's header.
    pub header_size: u32,
    /// Bytes in an instance, without a mirror's statics or a stack chunk's frames.
    pub instance_size: u32,
    /// Instance fields, with inherited and injected ones.
    pub fields: Vec<Field>,
    /// The class's own static fields.
    pub statics: Vec<StaticField>,
    /// In order, one bit for each 8-byte slot of an instance, header included, lowest bit first.
    /// A bit is set where the slot holds a reference.
    pub reference_bitmap: Vec<Hex>,
}

/// An instance field.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Field {
    /// Bytes from the start of the object.
    pub offset: u32,
    /// Its name.
    pub name: String,
    /// Its type, as a descriptor such as `I` or `Ljava/lang/String;`.
    pub descriptor: String,
    /// The name of the class that declares it.
    pub holder: String,
    /// Whether the VM added it.
    #[serde(default)]
    pub injected: bool,
}

/// A static field and its value.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct StaticField {
    /// Bytes from the start of the mirror.
    pub offset: u32,
    /// Its name.
    pub name: String,
    /// Its type, as a descriptor.
    pub descriptor: String,
    /// A primitive's bits, zero-extended, or an object's address, or 0 for null.
    pub value: Hex,
}

/// The constant pool of a class.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct ConstantPool {
    /// Address of the holder's `InstanceKlass`.
    pub class: Hex,
    /// The name of the holder.
    pub holder: String,
    /// Number of slots, slot 0 included.
    pub length: u32,
    /// Every slot whose tag is not 0.
    pub entries: Vec<PoolEntry>,
    /// The bootstrap specifiers, in order.
    #[serde(default)]
    pub bootstrap_methods: Vec<BootstrapMethod>,
    /// The objects in the resolved references array, in order, with 0 for null.
    #[serde(default)]
    pub resolved_references: Vec<Hex>,
    /// The pool index of each leading element of `resolved_references`, in order.
    #[serde(default)]
    pub reference_map: Vec<u16>,
}

/// One slot of a constant pool.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct PoolEntry {
    /// Its index.
    pub index: u16,
    /// HotSpot's tag: the class file's, or 100 for an unresolved class, or 103 to 106 after a
    /// failed resolution.
    pub tag: u8,
    /// The text of a Utf8 or String entry.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
    /// The bits of an Integer, Float, Long or Double entry, zero-extended.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub bits: Option<Hex>,
    /// For any other entry, the numbers that the class file holds for it, in order.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub operands: Vec<u16>,
}

/// The bootstrap method of a dynamic call site or constant.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct BootstrapMethod {
    /// Pool index of its MethodHandle.
    pub method: u16,
    /// Pool indexes of its static arguments, in order.
    pub arguments: Vec<u16>,
}

/// A Java thread.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Thread {
    /// Address of its `java.lang.Thread`.
    pub object: Hex,
    /// Its name.
    pub name: String,
    /// The name of its `java.lang.Thread.State`, such as `TIMED_WAITING`.
    pub state: String,
    /// Its Java frames, in order from the top.
    pub frames: Vec<Frame>,
    /// The loader of the first frame whose class is neither the boot or platform loader's nor
    /// reflection plumbing.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub user_loader: Option<Hex>,
}

/// One activation of a Java method.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Frame {
    /// The name of the method's class.
    pub class: String,
    /// The name of the method.
    pub method: String,
    /// The source line, if the method has a line table.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub line: Option<u32>,
}
