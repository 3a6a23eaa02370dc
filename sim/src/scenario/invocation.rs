//! The operations on threads that have too many keys to be written out in full.

use serde::{Deserialize, Serialize};

use super::Pick;
use super::op::is_default;
use crate::heap::Point;
use crate::mutator::{Task, Tier};

/// A frame of any kind, for [`Op::Invoke`](super::Op::Invoke).
///
/// What a tier has no place for goes to its locals, or else is left out.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "kebab-case", deny_unknown_fields)]
#[non_exhaustive]
pub struct Invocation {
    /// The thread. If there is none yet, it starts `main`.
    #[serde(skip_serializing_if = "is_default")]
    pub thread: Pick,
    /// The method's class. An index also reaches boot, platform and reflection classes.
    pub class: Pick,
    /// The method's name.
    pub method: String,
    /// The source line. Without one the method has no line table.
    #[serde(skip_serializing_if = "is_default")]
    pub line: Option<u16>,
    /// What runs the method.
    #[serde(skip_serializing_if = "is_default")]
    pub tier: Tier,
    /// What calls it.
    #[serde(skip_serializing_if = "is_default")]
    pub via: Via,
    /// How many references it takes: 0 to 4, or 8 for any more. From 4 on, compiled code passes
    /// some on the stack. A native method takes at least its `locals`, and the callee of a minimal
    /// method nothing.
    #[serde(skip_serializing_if = "is_default")]
    pub parameters: u8,
    /// Objects in locals, or in a compiled frame's slots and registers.
    #[serde(skip_serializing_if = "is_default")]
    pub locals: Vec<Pick>,
    /// Objects whose pointers are left in dead slots, which are no roots.
    #[serde(skip_serializing_if = "is_default")]
    pub dead: Vec<Pick>,
    /// Objects whose pointers' bits are in primitive slots.
    #[serde(skip_serializing_if = "is_default")]
    pub ints: Vec<Pick>,
    /// Objects on the expression stack.
    #[serde(skip_serializing_if = "is_default")]
    pub operands: Vec<Pick>,
    /// Objects that it locks, unless another thread has. With any, a native method is
    /// `synchronized` instead, and locks its receiver or its class.
    #[serde(skip_serializing_if = "is_default")]
    pub monitors: Vec<Pick>,
    /// An object that it locks last. If another thread has, it is blocked until it next calls or
    /// returns.
    #[serde(skip_serializing_if = "is_default")]
    pub enters: Option<Pick>,
    /// Objects that compiled code holds along with a pointer into them.
    #[serde(skip_serializing_if = "is_default")]
    pub derived: Vec<Pick>,
    /// Objects that C2 keeps in vector registers, if it stops at a `poll`.
    #[serde(skip_serializing_if = "is_default")]
    pub spilled: Vec<Pick>,
    /// Objects in the nmethod's table of oops.
    #[serde(skip_serializing_if = "is_default")]
    pub constants: Vec<Pick>,
    /// Objects that are operands of the nmethod's instructions, and in no table.
    #[serde(skip_serializing_if = "is_default")]
    pub embedded: Vec<Pick>,
    /// The class of each method that is inlined, from the outermost.
    #[serde(skip_serializing_if = "is_default")]
    pub inlined: Vec<Pick>,
    /// Whether compiled code stops at a safepoint poll while it has no callee, and not in a call
    /// of the VM.
    #[serde(skip_serializing_if = "is_default")]
    pub poll: bool,
    /// Whether the method has over 256 locals and every bytecode, or over 32 KiB of machine code.
    #[serde(skip_serializing_if = "is_default")]
    pub large: bool,
    /// Whether its bytecode uses `jsr` and `ret`, as that of old class files does.
    #[serde(skip_serializing_if = "is_default")]
    pub subroutines: bool,
    /// How many times the method calls itself after that.
    #[serde(skip_serializing_if = "is_default")]
    pub recursions: u16,
    /// Varies the bytecode, and where each value lies.
    #[serde(skip_serializing_if = "is_default")]
    pub seed: u32,
}

impl Default for Invocation {
    fn default() -> Self {
        Self {
            thread: Pick::default(),
            class: "Node".into(),
            method: "run".to_owned(),
            line: None,
            tier: Tier::default(),
            via: Via::default(),
            parameters: 0,
            locals: Vec::new(),
            dead: Vec::new(),
            ints: Vec::new(),
            operands: Vec::new(),
            monitors: Vec::new(),
            enters: None,
            derived: Vec::new(),
            spilled: Vec::new(),
            constants: Vec::new(),
            embedded: Vec::new(),
            inlined: Vec::new(),
            poll: false,
            large: false,
            subroutines: false,
            recursions: 0,
            seed: 0,
        }
    }
}

/// What calls a method. Where that cannot be, the VM does.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Via {
    /// The top frame, unless that is a native method's.
    #[default]
    Java,
    /// The VM or JNI, with an entry frame that puts the thread's JNI locals aside.
    Vm,
    /// Foreign code below a native frame, through an upcall stub. It needs JDK 21.
    Upcall,
}

/// How the core catches a thread, for [`Op::Interrupt`](super::Op::Interrupt).
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "kebab-case", deny_unknown_fields)]
#[non_exhaustive]
pub struct Interruption {
    /// The thread.
    #[serde(skip_serializing_if = "is_default")]
    pub thread: Pick,
    /// Where its top frame is. One that is interpreted, has locks or inlines is never half built.
    #[serde(skip_serializing_if = "is_default")]
    pub at: Point,
    /// What it is doing there.
    #[serde(skip_serializing_if = "is_default")]
    pub task: Task,
    /// Objects whose addresses linger in its registers and below its frames.
    #[serde(skip_serializing_if = "is_default")]
    pub dead: Vec<Pick>,
    /// Whether it has crashed there, so that its registers are in a signal frame.
    #[serde(skip_serializing_if = "is_default")]
    pub crash: bool,
    /// Whether the handler of that crash runs on an alternate stack.
    #[serde(skip_serializing_if = "is_default")]
    pub alternate_stack: bool,
}
