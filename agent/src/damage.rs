//! Damage is data: what is wrong with a core, and where.

use std::collections::BTreeSet;
use std::fmt;

use crate::address::{Absent, Address};
use crate::limits::MAX_DAMAGE_LISTED;
use crate::report::{Hex, Problem};

/// The result of reading something that a damaged core may not hold.
pub(crate) type Decoded<T> = Result<T, Damage>;

macro_rules! damage_kinds {
    ($($(#[$doc:meta])* $variant:ident = $name:literal,)*) => {
        /// A kind of damage.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[non_exhaustive]
        pub enum DamageKind {
            $($(#[$doc])* $variant,)*
        }

        impl DamageKind {
            #[cfg(test)]
            pub(crate) const ALL: &[Self] = &[$(Self::$variant,)*];

            /// The name that `verify` and reports use.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }
        }
    };
}

damage_kinds! {
    /// The file is shorter than its headers say.
    Truncated = "truncated",
    /// The ELF header or a program header is impossible.
    BadElfHeader = "bad-elf-header",
    /// Two segments claim one address.
    OverlappingSegments = "overlapping-segments",
    /// An ELF note cannot be parsed.
    BadNote = "bad-note",
    /// The core does not hold memory that the JVM had.
    AbsentMemory = "absent-memory",
    /// A vmStructs table has no usable layout or no end.
    BadVmStructs = "bad-vmstructs",
    /// vmStructs lacks a type, field or constant that this JVM must have.
    MissingField = "missing-field",
    /// vmStructs puts a field outside its type.
    BadFieldOffset = "bad-field-offset",
    /// ZGC's masks, phases or tables contradict each other.
    BadCollectorState = "bad-collector-state",
    /// The partition count or the heap's totals are impossible.
    BadTotals = "bad-totals",
    /// A page table slot leads to no page, or to an impossible one.
    BadPage = "bad-page",
    /// Two pages claim one granule.
    OverlappingPages = "overlapping-pages",
    /// A page's live map is impossible.
    BadLiveMap = "bad-live-map",
    /// A forwarding table has an impossible range or length, or is full.
    BadForwarding = "bad-forwarding",
    /// A forwarding entry leads outside the heap, or lies where no lookup finds it.
    BadForwardingEntry = "bad-forwarding-entry",
    /// A pointer has a colour that ZGC never writes.
    BadColour = "bad-colour",
    /// A pointer leads to no object.
    DanglingPointer = "dangling-pointer",
    /// An object's header names no loaded class.
    BadClassPointer = "bad-class-pointer",
    /// An object's length or size is negative, or does not fit its page.
    BadObjectSize = "bad-object-size",
    /// A class's name, size, fields or oop map is impossible.
    BadClass = "bad-class",
    /// A list or hierarchy leads back into itself.
    Cycle = "cycle",
    /// An OopStorage or a block of handles is impossible.
    BadRoots = "bad-roots",
    /// A constant pool is impossible.
    BadConstantPool = "bad-constant-pool",
    /// A thread or the thread list is impossible.
    BadThread = "bad-thread",
    /// A stack frame cannot be read.
    BadFrame = "bad-frame",
    /// The core asks for more work than a file of its size can justify.
    LimitExceeded = "limit-exceeded",
    /// The collector was halfway through copying an object over itself, and neither copy is whole.
HalfCopied = "half-copied",
    /// The JDK is newer than any that this release knows, so a wrong answer may go unnoticed.
    UnverifiedRelease = "unverified-release",
}

impl DamageKind {
    /// Damage of this kind at an address of the JVM.
    #[cold]
    pub(crate) fn at(self, address: Address, message: impl Into<String>) -> Damage {
        Damage(Box::new(Details { kind: self, address: Some(address), message: message.into() }))
    }

    /// Damage of this kind that has no address.
    #[cold]
    pub(crate) fn because(self, message: impl Into<String>) -> Damage {
        Damage(Box::new(Details { kind: self, address: None, message: message.into() }))
    }
}

impl fmt::Display for DamageKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// One thing that is wrong with a core.
// Boxed, so that a `Result` on a hot path stays in registers.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Damage(Box<Details>);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Details {
    kind: DamageKind,
    address: Option<Address>,
    message: String,
}

impl Damage {
    /// What kind of damage it is.
    pub fn kind(&self) -> DamageKind {
        self.0.kind
    }

    /// Where it is in the JVM's memory. Damage to the file itself may have no address.
    pub fn address(&self) -> Option<Address> {
        self.0.address
    }

    /// What is wrong, for people. It may quote text from the core.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// Says what was being read, or what is lost.
    #[cold]
    pub(crate) fn context(mut self, context: impl fmt::Display) -> Self {
        self.0.message = format!("{context}: {}", self.0.message);
        self
    }

    /// Places damage to a pointer, which has no address of its own, at the slot that holds it.
    #[cold]
    pub(crate) fn in_slot(mut self, slot: Address) -> Self {
        self.0.address.get_or_insert(slot);
        self
    }

    /// Blames the structure at `address`, for when a wild pointer in it led to this damage.
    #[cold]
    pub(crate) fn blame(mut self, kind: DamageKind, address: Address) -> Self {
        self.0.kind = kind;
        self.0.address = Some(address);
        self
    }
}

impl fmt::Display for Damage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Problem::from(self).fmt(f)
    }
}

impl std::error::Error for Damage {}

impl From<Absent> for Damage {
    #[cold]
    fn from(Absent(address): Absent) -> Self {
        DamageKind::AbsentMemory.at(address, format!("the core holds no memory at {address}"))
    }
}

impl From<&Damage> for Problem {
    fn from(damage: &Damage) -> Self {
        Self {
            kind: damage.kind().name().to_owned(),
            address: damage.address().map(|address| Hex(address.0)),
            message: damage.message().to_owned(),
        }
    }
}

/// The damage met while reading something, sorted by kind and address, each piece once.
///
/// Only so many pieces of each kind are kept: those with the lowest addresses, so that the list
/// does not depend on the order of discovery.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct DamageLog {
    by_kind: std::collections::BTreeMap<DamageKind, BTreeSet<Damage>>,
    overflowed: bool,
}

impl DamageLog {
    /// Whether there was no damage.
    pub fn is_empty(&self) -> bool {
        self.by_kind.is_empty()
    }

    /// The damage that was kept.
    pub fn iter(&self) -> impl Iterator<Item = &Damage> {
        self.by_kind.values().flatten()
    }

    /// Whether there was more damage than was kept.
    pub fn is_abridged(&self) -> bool {
        self.overflowed
    }

    /// Adds everything in `other`.
    pub fn merge(&mut self, other: &Self) {
        self.overflowed |= other.overflowed;
        other.iter().for_each(|damage| self.record(damage.clone()));
    }

    #[cold]
    pub(crate) fn record(&mut self, damage: Damage) {
        let of_kind = self.by_kind.entry(damage.kind()).or_default();
        of_kind.insert(damage);
        if of_kind.len() > MAX_DAMAGE_LISTED {
            of_kind.pop_last();
            self.overflowed = true;
        }
    }

    /// Gives the value, or records why there is none, so that a walk can go on.
    pub(crate) fn salvage<T>(&mut self, result: Result<T, impl Into<Damage>>) -> Option<T> {
        result.map_err(|damage| self.record(damage.into())).ok()
    }
}

impl From<Damage> for DamageLog {
    fn from(damage: Damage) -> Self {
        let mut log = Self::default();
        log.record(damage);
        log
    }
}
