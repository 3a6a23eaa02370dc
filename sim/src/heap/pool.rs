//! Constant pools.

use rustc_hash::FxHashMap;

use super::{ClassId, RootId};

/// One slot of a constant pool. Every `u16` is the index of another slot, unless it says otherwise.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Constant {
    /// Slot 0, and the slot after a long or a double.
    Unused,
    Utf8(String),
    /// The bits of an Integer, Float, Long or Double.
    Number {
        tag: u8,
        bits: u64,
    },
    /// A class, resolved or not.
    Class {
        tag: u8,
        name: u16,
        resolved: Option<ClassId>,
    },
    /// The slot holds the Symbol of this text.
    String(String),
    /// A member reference, NameAndType, MethodHandle, Dynamic or InvokeDynamic: the class file's
    /// two numbers, which go in the low and the high half of the slot.
    Pair {
        tag: u8,
        low: u16,
        high: u16,
    },
    /// A MethodType.
    MethodType {
        tag: u8,
        descriptor: u16,
    },
}

/// HotSpot's constant pool tags.
pub(crate) mod tag {
    pub const UTF8: u8 = 1;
    pub const INTEGER: u8 = 3;
    pub const FLOAT: u8 = 4;
    pub const LONG: u8 = 5;
    pub const DOUBLE: u8 = 6;
    pub const CLASS: u8 = 7;
    pub const STRING: u8 = 8;
    pub const FIELD_REF: u8 = 9;
    pub const METHOD_REF: u8 = 10;
    pub const INTERFACE_METHOD_REF: u8 = 11;
    pub const NAME_AND_TYPE: u8 = 12;
    pub const METHOD_HANDLE: u8 = 15;
    pub const METHOD_TYPE: u8 = 16;
    pub const DYNAMIC: u8 = 17;
    pub const INVOKE_DYNAMIC: u8 = 18;
    pub const UNRESOLVED_CLASS: u8 = 100;
    pub const CLASS_IN_ERROR: u8 = 103;
    pub const METHOD_HANDLE_IN_ERROR: u8 = 104;
    pub const METHOD_TYPE_IN_ERROR: u8 = 105;
    pub const DYNAMIC_IN_ERROR: u8 = 106;
}

impl Constant {
    pub fn tag(&self) -> u8 {
        match *self {
            Self::Unused => 0,
            Self::Utf8(_) => tag::UTF8,
            Self::String(_) => tag::STRING,
            Self::Number { tag, .. }
            | Self::Class { tag, .. }
            | Self::Pair { tag, .. }
            | Self::MethodType { tag, .. } => tag,
        }
    }
}

/// A `ConstantPool` with its cache.
#[derive(Clone, Debug)]
pub(crate) struct ConstantPool {
    /// Every slot, from slot 0.
    pub entries: Vec<Constant>,
    /// For each bootstrap specifier, the index of its MethodHandle and those of its arguments.
    pub bootstrap_methods: Vec<(u16, Vec<u16>)>,
    /// The handle of the `Object[]` of resolved references, if the class has any.
    pub resolved_references: Option<RootId>,
    /// The pool index of each leading element of that array.
    pub reference_map: Vec<u16>,
    indexes: FxHashMap<Constant, u16>,
}

impl Default for ConstantPool {
    fn default() -> Self {
        Self {
            entries: vec![Constant::Unused],
            bootstrap_methods: Vec::new(),
            resolved_references: None,
            reference_map: Vec::new(),
            indexes: FxHashMap::default(),
        }
    }
}

impl ConstantPool {
    /// The index of `constant`, which is added unless the pool has it.
    pub fn intern(&mut self, constant: Constant) -> u16 {
        *self.indexes.entry(constant).or_insert_with_key(|constant| {
            let index = self.entries.len() as u16;
            let is_wide = [tag::LONG, tag::DOUBLE].contains(&constant.tag());
            self.entries.push(constant.clone());
            self.entries.extend(is_wide.then_some(Constant::Unused));
            index
        })
    }

    pub fn utf8(&mut self, text: &str) -> u16 {
        self.intern(Constant::Utf8(text.to_owned()))
    }
}
