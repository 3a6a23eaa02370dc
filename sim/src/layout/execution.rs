//! How a release runs code: what its interpreter, compilers and threads do differently.

/// The part of a [`Profile`](super::Profile) that is about code and stacks.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Execution {
    /// Whether an nmethod checks on entry that its oops are up to date. If not, pauses heal every
    /// nmethod, and none is unloaded by the collector.
    pub has_entry_barriers: bool,
    pub deopt_handler: DeoptHandler,
    pub relocation_bits: RelocationBits,
    pub virtual_threads: VirtualThreads,
    /// Whether a lock that one thread alone takes is biased to it.
    pub biases_locks: bool,
    /// Whether the list of free JNI local handles has the lowest bit set in each link.
    pub tags_free_handles: bool,
    /// Whether the interpreter has bytecodes for flat fields, which renumber the later ones.
    pub has_flat_bytecodes: bool,
}

/// The address that a deoptimised frame returns to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum DeoptHandler {
    AtCall,
    AfterCall,
}

/// How the 16 bits of a `relocInfo` are shared out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum RelocationBits {
    FourForType,
    FiveForType,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum VirtualThreads {
    None,
    /// One that holds a lock cannot leave its carrier.
    PinnedByLocks,
    /// It takes the lock stack along in its stack chunk. Monitors name their owner by its id.
    CarryingLocks,
}

impl Execution {
    pub const JDK11: Self = Self {
        has_entry_barriers: false,
        deopt_handler: DeoptHandler::AtCall,
        relocation_bits: RelocationBits::FourForType,
        virtual_threads: VirtualThreads::None,
        biases_locks: true,
        tags_free_handles: false,
        has_flat_bytecodes: false,
    };

    pub const JDK13: Self = Self { has_entry_barriers: true, ..Self::JDK11 };

    pub const JDK17: Self = Self { biases_locks: false, tags_free_handles: true, ..Self::JDK13 };

    pub const JDK21: Self = Self {
        relocation_bits: RelocationBits::FiveForType,
        virtual_threads: VirtualThreads::PinnedByLocks,
        ..Self::JDK17
    };

    pub const JDK25: Self = Self { virtual_threads: VirtualThreads::CarryingLocks, ..Self::JDK21 };

    pub const JDK26: Self = Self { deopt_handler: DeoptHandler::AfterCall, ..Self::JDK25 };

    pub const JDK28: Self = Self { has_flat_bytecodes: true, ..Self::JDK26 };

    /// Whether it has virtual threads. Calls from foreign code came with them.
    pub fn has_virtual_threads(&self) -> bool {
        self.virtual_threads != VirtualThreads::None
    }

    /// Whether an nmethod that no stack has is a root.
    pub fn keeps_idle_code(&self) -> bool {
        !self.has_entry_barriers
    }
}
