//! The operations that a scenario is made of.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Interruption, Invocation};
use crate::heap::{Generation, ReferenceKind, Selection, Step, ThreadState};
use crate::mutator::{Graph, Hold};

/// Chooses an object, class, field, root or thread.
///
/// A name must exist. An index counts modulo what exists, and where nothing does the operation is
/// skipped, so operations that use only indexes are valid in any order.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged, expecting = "expected a name in quotes, or an index")]
pub enum Pick {
    /// The candidate at this position, modulo their number.
    Index(u32),
    /// The one with this name.
    Name(String),
}

impl Default for Pick {
    fn default() -> Self {
        Self::Index(0)
    }
}

impl From<u32> for Pick {
    fn from(index: u32) -> Self {
        Self::Index(index)
    }
}

impl From<&str> for Pick {
    fn from(name: &str) -> Self {
        Self::Name(name.to_owned())
    }
}

impl fmt::Display for Pick {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Index(index) => write!(f, "#{index}"),
            Self::Name(name) => f.write_str(name),
        }
    }
}

/// One thing that the program or the collector does.
///
/// A new object can be used until the next collector step. After that it must be strongly
/// reachable. A `seed` is mixed with the scenario's, so an operation makes the same choices
/// whatever comes before it. Single-generation layouts ignore `generation`.
///
/// A variant keeps its fields in every release, so that it can be written out in full.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(
    tag = "op",
    rename_all = "kebab-case",
    rename_all_fields = "kebab-case",
    deny_unknown_fields
)]
#[non_exhaustive]
pub enum Op {
    /// Builds a random graph under new roots.
    Populate {
        /// How many objects to allocate, garbage included.
        objects: u64,
        /// How many in a hundred are garbage, up to 99.
        #[serde(default, skip_serializing_if = "is_default")]
        garbage: u8,
        /// The shape.
        #[serde(default, skip_serializing_if = "is_default")]
        graph: Graph,
        /// Varies the choices.
        #[serde(default, skip_serializing_if = "is_default")]
        seed: u32,
    },
    /// Loads, stores and allocates at random, along paths from the roots.
    Churn {
        /// How many times.
        count: u32,
        /// Varies the choices.
        #[serde(default, skip_serializing_if = "is_default")]
        seed: u32,
    },
    /// Defines a class.
    Class {
        /// Its name, such as `shop.Order`.
        name: String,
        /// Its superclass, if not `Object`.
        #[serde(default, skip_serializing_if = "is_default")]
        extends: Option<String>,
        /// `boot`, `platform`, `app` (the default), or any other name for a loader of its own.
        #[serde(default, skip_serializing_if = "is_default")]
        loader: Option<String>,
        /// Whether it is a hidden class, as a lambda's is.
        #[serde(default, skip_serializing_if = "is_default")]
        hidden: bool,
        /// Declarations such as `int id`, `static Object cache`, or `Object f*70` for `f0` to `f69`.
        #[serde(default, skip_serializing_if = "is_default")]
        fields: Vec<String>,
        /// How many constants to add to its pool. Twelve give one of each kind.
        #[serde(default, skip_serializing_if = "is_default")]
        constants: u32,
    },
    /// Defines a class with a random name, loader, superclass, fields and constants.
    RandomClass {
        /// Varies the choices.
        #[serde(default, skip_serializing_if = "is_default")]
        seed: u32,
    },
    /// Allocates objects.
    New {
        /// A name for the last of them.
        #[serde(default, skip_serializing_if = "is_default")]
        name: Option<String>,
        /// Their class, such as `Node` (the default), `byte[]`, `Object[]` or `Order@plugin`.
        #[serde(default = "node")]
        class: Pick,
        /// Their length, if they are arrays.
        #[serde(default, skip_serializing_if = "is_default")]
        length: u32,
        /// How many.
        #[serde(default = "one", skip_serializing_if = "is_one")]
        count: u32,
        /// Gives each a root there.
        #[serde(default, skip_serializing_if = "is_default")]
        hold: Option<Hold>,
        /// Puts small ones where they hash to the last slot of any table of up to 256 slots.
        #[serde(default, skip_serializing_if = "is_default")]
        collide: bool,
    },
    /// Allocates a string.
    String {
        /// A name for it.
        #[serde(default, skip_serializing_if = "is_default")]
        name: Option<String>,
        /// Its text.
        text: String,
        /// Gives it a root there.
        #[serde(default, skip_serializing_if = "is_default")]
        hold: Option<Hold>,
    },
    /// Allocates a `java.lang.ref.Reference`.
    Reference {
        /// A name for it.
        #[serde(default, skip_serializing_if = "is_default")]
        name: Option<String>,
        /// Its strength.
        kind: ReferenceKind,
        /// The object that it refers to.
        referent: Pick,
        /// Gives it a root there.
        #[serde(default, skip_serializing_if = "is_default")]
        hold: Option<Hold>,
    },
    /// Leaves a dead object whose class has been unloaded.
    Unloaded {},
    /// Makes the next small object start a new page.
    NewPage {},
    /// Fills the current small page to its last byte with byte arrays.
    FillPage {
        /// Gives each a root there. Otherwise they are garbage.
        #[serde(default, skip_serializing_if = "is_default")]
        hold: Option<Hold>,
    },
    /// Stores a reference, through the store barrier.
    Store {
        /// The holder. `Order.class` names a mirror, for its statics.
        object: Pick,
        /// The field, or the index of an element.
        field: Pick,
        /// The new value, or null.
        #[serde(default, skip_serializing_if = "is_default")]
        value: Option<Pick>,
    },
    /// Loads a reference through the load barrier, which heals it.
    Load {
        /// The holder.
        object: Pick,
        /// The field, or the index of an element.
        field: Pick,
    },
    /// Gives an object a root.
    Root {
        /// The object.
        object: Pick,
        /// Where.
        #[serde(default, skip_serializing_if = "is_default")]
        hold: Hold,
    },
    /// Loads a root that the scenario made, which heals it.
    LoadRoot {
        /// The root, or the name of an object for all of its roots.
        root: Pick,
    },
    /// Drops a root that the scenario made.
    Drop {
        /// The root, or the name of an object for all of its roots.
        root: Pick,
    },
    /// Starts a thread.
    Thread {
        /// Its name.
        name: String,
        /// Its state.
        #[serde(default, skip_serializing_if = "is_default")]
        state: ThreadState,
    },
    /// Pushes an interpreted frame of a minimal method. If there is no thread yet, it starts `main`.
    Call {
        /// The thread.
        #[serde(default, skip_serializing_if = "is_default")]
        thread: Pick,
        /// The method's class. An index also reaches boot, platform and reflection classes.
        #[serde(default = "node")]
        class: Pick,
        /// The method's name.
        #[serde(default = "run")]
        method: String,
        /// The source line. Without one the method has no line table.
        #[serde(default, skip_serializing_if = "is_default")]
        line: Option<u16>,
        /// Objects in locals.
        #[serde(default, skip_serializing_if = "is_default")]
        locals: Vec<Pick>,
        /// Objects whose pointers are left in dead locals, which are no roots.
        #[serde(default, skip_serializing_if = "is_default")]
        dead: Vec<Pick>,
        /// Objects whose pointers' bits are in primitive locals.
        #[serde(default, skip_serializing_if = "is_default")]
        ints: Vec<Pick>,
        /// Objects on the expression stack.
        #[serde(default, skip_serializing_if = "is_default")]
        operands: Vec<Pick>,
        /// Objects that it locks.
        #[serde(default, skip_serializing_if = "is_default")]
        monitors: Vec<Pick>,
    },
    /// Pushes a frame of any kind, whose method has real bytecode.
    Invoke(Box<Invocation>),
    /// Stops the top frame at a call that the VM must link first, if it is a Java frame of `invoke`.
    Link {
        /// The thread.
        #[serde(default, skip_serializing_if = "is_default")]
        thread: Pick,
        /// Up to eight objects that it passes.
        #[serde(default, skip_serializing_if = "is_default")]
        arguments: Vec<Pick>,
    },
    /// Throws away the code of a compiled frame. It is freed once its frames have returned.
    Deoptimise {
        /// The thread.
        #[serde(default, skip_serializing_if = "is_default")]
        thread: Pick,
        /// Which of its compiled frames, from the top.
        #[serde(default, skip_serializing_if = "is_default")]
        frame: u32,
    },
    /// Redefines a class, which makes its methods obsolete and deoptimises their frames.
    Redefine {
        /// The class.
        #[serde(default = "node")]
        class: Pick,
    },
    /// Has a thread wait at an object's monitor until it next calls or returns: in `Object.wait`
    /// if a frame of `invoke` has locked the object for it, and else to enter.
    Block {
        /// The thread.
        #[serde(default, skip_serializing_if = "is_default")]
        thread: Pick,
        /// The object.
        object: Pick,
    },
    /// Has a thread take a `ReentrantLock` for good. If another thread has it, this one is parked
    /// until it next calls or returns.
    Acquire {
        /// The thread.
        #[serde(default, skip_serializing_if = "is_default")]
        thread: Pick,
        /// The lock's name. The first use of a name makes the lock, under a root of its own.
        lock: String,
    },
    /// Starts a virtual thread under a new root, and mounts it. It needs JDK 21.
    VirtualThread {
        /// Its name, which is also that of its object unless another has it.
        name: String,
        /// The carrier, which must hold no lock and carry no other.
        #[serde(default, skip_serializing_if = "is_default")]
        thread: Pick,
    },
    /// Parks a virtual thread, and moves its frames to a new stack chunk, unless it is pinned.
    Park {
        /// The carrier.
        #[serde(default, skip_serializing_if = "is_default")]
        thread: Pick,
    },
    /// Mounts a parked virtual thread again.
    Resume {
        /// The virtual thread.
        #[serde(default, skip_serializing_if = "is_default")]
        parked: Pick,
        /// The carrier.
        #[serde(default, skip_serializing_if = "is_default")]
        thread: Pick,
        /// How many frames of its newest chunk to thaw. The rest stay behind a return barrier.
        #[serde(default = "one", skip_serializing_if = "is_one")]
        frames: u32,
    },
    /// Leaves a thread running or crashed. Any later operation of another kind undoes that.
    Interrupt(Interruption),
    /// Leaves a class loader that nothing leads to, with a class and an instance.
    AbandonLoader {},
    /// Stops inside the pause of a relocate start, if that is the next step. Any later operation
    /// ends the pause.
    Pause {
        /// The generation.
        #[serde(default = "young", skip_serializing_if = "is_young")]
        generation: Generation,
    },
    /// Pops a frame.
    Return {
        /// The thread.
        #[serde(default, skip_serializing_if = "is_default")]
        thread: Pick,
    },
    /// Lets a thread run, which brings the top of its stack up to date.
    Wake {
        /// The thread.
        #[serde(default, skip_serializing_if = "is_default")]
        thread: Pick,
        /// How many frames.
        #[serde(default = "one", skip_serializing_if = "is_one")]
        frames: u32,
    },
    /// Changes the collector's settings of the same names in [`HeapConfig`](crate::HeapConfig).
    Tune {
        /// Which pages a cycle relocates.
        #[serde(default, skip_serializing_if = "is_default")]
        relocate: Option<Selection>,
        /// Whether workers get no target page.
        #[serde(default, skip_serializing_if = "is_default")]
        in_place: Option<bool>,
        /// How many young cycles an object survives before the next promotes it.
        #[serde(default, skip_serializing_if = "is_default")]
        tenuring_threshold: Option<u8>,
    },
    /// Takes the next step of a cycle, or starts one.
    Step {
        /// The generation. Where the old one must wait for a young cycle, that finishes first.
        #[serde(default = "young", skip_serializing_if = "is_young")]
        generation: Generation,
        /// How many objects to mark or relocate. By default a part, and the next time the rest.
        #[serde(default, skip_serializing_if = "is_default")]
        work: Option<u32>,
    },
    /// Takes steps until it has taken `step`.
    RunTo {
        /// The generation.
        #[serde(default = "young", skip_serializing_if = "is_young")]
        generation: Generation,
        /// The last step to take.
        step: Step,
    },
    /// Finishes the cycle that is under way, or else runs a whole one.
    Collect {
        /// The generation. An old cycle starts with a young one.
        #[serde(default = "young", skip_serializing_if = "is_young")]
        generation: Generation,
    },
    /// Defines a value class, on a layout that [has them](crate::Layout::has_value_classes).
    ///
    /// Fields and arrays of it are flat wherever a JVM makes them so. `Point! p` declares a field
    /// that is never null, and `Point![]` names the class of such arrays.
    ValueClass {
        /// Its name, such as `geo.Point`.
        name: String,
        /// As for [`Self::Class`].
        #[serde(default, skip_serializing_if = "is_default")]
        loader: Option<String>,
        /// As for [`Self::Class`]. At least one is no static.
        fields: Vec<String>,
        /// Whether its fields may be stored one by one, so that it can be flat at any size.
        #[serde(default, skip_serializing_if = "is_default")]
        loosely_consistent: bool,
    },
    /// Defines random value classes and a class that holds them, and allocates some of each and
    /// arrays of them under new roots.
    RandomValues {
        /// How many, not counting the nodes that they refer to.
        count: u32,
        /// Varies the choices.
        #[serde(default, skip_serializing_if = "is_default")]
        seed: u32,
    },
}

pub(super) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

fn one() -> u32 {
    1
}

fn is_one(count: &u32) -> bool {
    *count == 1
}

fn young() -> Generation {
    Generation::Young
}

fn is_young(generation: &Generation) -> bool {
    *generation == Generation::Young
}

fn node() -> Pick {
    "Node".into()
}

fn run() -> String {
    "run".to_owned()
}
