//! Java threads: what each is doing, and the references that only it holds.

pub(crate) mod barrier_state;
mod conservative;
mod contexts;
mod continuations;
mod crash;
mod describe;
mod handles;
mod java_thread;
mod outline;
pub(crate) mod parked;
mod scan;
mod thread;
mod vm_error;
mod watermark;

pub use crash::{Crash, Signal};
pub use thread::{Frame, FrameKind, Thread, ThreadState};

pub use super::code::Method;
use super::roots::Root;
use crate::damage::DamageLog;
pub(crate) use describe::Describer;
pub(crate) use outline::Outline;
pub(super) use scan::all as scan_all;
pub(crate) use watermark::watermark_member;

/// What the stacks of the JVM's own threads hold.
#[derive(Debug, Default)]
pub(crate) struct Stacks {
    /// The platform threads, each followed by the virtual thread that it carries.
    pub threads: Vec<Thread>,
    pub roots: Vec<Root>,
    pub damage: DamageLog,
}
