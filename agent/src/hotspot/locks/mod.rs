//! Locks: which a frame holds, which a thread waits for, and who owns that one.
//!
//! A frame lists its monitors in the same way under every locking mode, so the frames come first.
//! Mark words and `ObjectMonitor`s are asked only what frames cannot tell.

mod deadlock;
mod frames;
mod lock;
mod monitors;
mod owners;
mod synchronizers;
mod waits;

pub use deadlock::Deadlock;
pub(crate) use frames::{FrameLocks, SlotReader, receiver};
pub use lock::{Lock, LockState, Wait};
pub(crate) use owners::{Runner, name_owners};
pub(crate) use synchronizers::Synchronizers;
pub(crate) use waits::Waits;
