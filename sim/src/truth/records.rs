//! The records of `truth.bin`, which are apart from the public items so that those can grow.
//!
//! Files store a record field by field, and a variant by its position here. So a record never
//! changes, and an enum only gains variants at its end. Anything else new goes into a new section.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::{heap, truth as items};

/// A value that `truth.bin` stores as a record.
pub(crate) trait Stored {
    type Record: Serialize + DeserializeOwned;

    fn store(self) -> Self::Record;
    fn load(record: Self::Record) -> Self;
}

/// Declares that values of these types are their own records.
macro_rules! stored_as_is {
    ($($ty:ty),*) => {$(
        impl $crate::truth::Stored for $ty {
            type Record = Self;

            fn store(self) -> Self {
                self
            }

            fn load(record: Self) -> Self {
                record
            }
        }
    )*};
}
pub(crate) use stored_as_is;

stored_as_is!(bool, u8, u16, u32, u64, String);

impl<T: Stored> Stored for Option<T> {
    type Record = Option<T::Record>;

    fn store(self) -> Self::Record {
        self.map(T::store)
    }

    fn load(record: Self::Record) -> Self {
        record.map(T::load)
    }
}

impl<T: Stored> Stored for Vec<T> {
    type Record = Vec<T::Record>;

    fn store(self) -> Self::Record {
        self.into_iter().map(T::store).collect()
    }

    fn load(record: Self::Record) -> Self {
        record.into_iter().map(T::load).collect()
    }
}

impl<A: Stored, B: Stored> Stored for (A, B) {
    type Record = (A::Record, B::Record);

    fn store(self) -> Self::Record {
        (self.0.store(), self.1.store())
    }

    fn load((first, second): Self::Record) -> Self {
        (A::load(first), B::load(second))
    }
}

/// Declares the record of each enum of a module.
macro_rules! enums {
    ($($module:ident::$name:ident: $($variant:ident)*;)*) => {$(
        #[derive(Serialize, Deserialize)]
        pub(crate) enum $name { $($variant),* }

        impl Stored for $module::$name {
            type Record = $name;

            fn store(self) -> $name {
                match self { $(Self::$variant => $name::$variant),* }
            }

            fn load(record: $name) -> Self {
                match record { $($name::$variant => Self::$variant),* }
            }
        }
    )*};
}

/// Declares the record of each item. The fields after `without` are stored elsewhere.
macro_rules! records {
    ($($name:ident { $($field:ident: $ty:ty),* $(,)? } $(without $($other:ident),+)?;)*) => {$(
        #[derive(Serialize, Deserialize)]
        pub(crate) struct $name { $($field: <$ty as Stored>::Record),* }

        impl Stored for items::$name {
            type Record = $name;

            fn store(self) -> $name {
                $name { $($field: self.$field.store()),* }
            }

            fn load(record: $name) -> Self {
                Self { $($field: Stored::load(record.$field),)* $($($other: Default::default(),)+)? }
            }
        }
    )*};
}

enums! {
    heap::Generation: Single Young Old;
    heap::Step: MarkStart Mark MarkEnd References Select RelocateStart Relocate Idle;
    heap::Phase: Mark MarkComplete Relocate;
    heap::PageKind: Small Medium Large;
    heap::Stale: No Single Young Old Both;
    heap::RootKind: JniGlobal VmGlobal Weak ClassLoader Frame JniLocal Thread Code;
    items::WaitKind: Entering Waiting Parked;
}

records! {
    Totals {
        base: u64, used: u64, capacity: u64, max_capacity: u64, good_mask: u64,
        generations: Vec<items::Cycle>, allocated_objects: u64,
    };
    Cycle { generation: heap::Generation, step: heap::Step, phase: heap::Phase, seqnum: u32 };
    Page {
        start: u64, size: u64, top: u64, kind: heap::PageKind, generation: heap::Generation,
        age: Option<u8>, seqnum: u32, live_objects: Option<u32>,
    };
    Forwarding { generation: heap::Generation, start: u64, size: u64, entries: Vec<items::Move> };
    Move { id: u32, from: u64, to: u64 };
    Link { id: u32, object: u64, raw: u64, points_at: u64, stale: heap::Stale };
    Root { slot: u64, kind: heap::RootKind, thread: Option<u32>, link: items::Link };
    Object { id: u32, address: u64, class: u32, mirror_of: Option<u32>, size: u64 }
        without references;
    Type {
        address: u64, name: String, instances: u64, bytes: u64, array_base: Option<u32>,
        class: Option<items::Class>,
    } without flat;
    FlatElement { class: u32, size: u32, payload_offset: u32 };
    Class {
        superclass: Option<String>, loader: Option<u64>, header_size: u32, instance_size: u32,
        fields: Vec<items::Field>, statics: Vec<(items::Field, u64)>, reference_bitmap: Vec<u64>,
        pool: items::ConstantPool,
    };
    Field { offset: u32, name: String, descriptor: String, holder: String, injected: bool };
    ConstantPool {
        length: u32, entries: Vec<items::PoolEntry>, bootstrap_methods: Vec<(u16, Vec<u16>)>,
        resolved_references: Vec<u64>, reference_map: Vec<u16>,
    };
    PoolEntry { index: u16, tag: u8, text: Option<String>, bits: Option<u64>, operands: Vec<u16> };
    Thread {
        object: u64, name: String, state: String, frames: Vec<items::Frame>,
        user_loader: Option<u64>,
    };
    Frame { class: String, method: String, line: Option<u32> };
    Locks {
        thread: u64, monitors: Vec<items::Monitor>, synchronizers: Vec<u64>,
        wait: Option<items::Wait>, is_deadlocked: bool,
    };
    Monitor { frame: u32, object: u64 };
    Wait { kind: items::WaitKind, object: u64, owner: Option<u64> };
    Running { thread: u32, loose_frames: u32 };
    Unfinished { address: u64, class: u32, size: u64 };
}

/// A reference without the address of its object, which is stored once, with the object.
#[derive(Serialize, Deserialize)]
pub(crate) struct Reference {
    offset: u64,
    id: u32,
    raw: u64,
    stale: Stale,
    /// `points_at ^ object`, which is mostly 0 and so takes a byte.
    difference: u64,
}

impl Stored for items::Reference {
    type Record = Reference;

    fn store(self) -> Reference {
        let items::Link { id, raw, stale, points_at, object } = self.link;
        let difference = points_at ^ object;
        Reference { offset: self.offset, id, raw, stale: stale.store(), difference }
    }

    /// The reference as if its object were at 0, until the reader has all objects.
    fn load(Reference { offset, id, raw, stale, difference }: Reference) -> Self {
        let stale = Stored::load(stale);
        Self { offset, link: items::Link { id, object: 0, raw, points_at: difference, stale } }
    }
}
