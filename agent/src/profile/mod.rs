//! What differs between releases and architectures, worked out once from a core.
//!
//! No other layer sees the release number or the ELF machine, or asks what the JVM exports. It
//! asks the [`Process`] for a member by its newest name, and the [`Profile`] for one small enum
//! where releases really differ.

pub(crate) mod arch;
mod build;
mod collector;
mod layout;
mod locking;
mod names;
mod process;
mod release;
mod renamed;
mod runtime;
mod unexported;

use arch::Arch;
pub use arch::{Architecture, UnknownArchitecture};
pub use build::JvmProfile;
pub(crate) use collector::{Accounting, Extent, ForwardingHome, OffsetMask, Seqnum, Zgc};
pub use layout::{Layout, UnknownLayout};
pub(crate) use locking::{Locking, MonitorOwner, Monitors};
pub(crate) use process::Process;
pub(crate) use release::Unverified;
pub(crate) use runtime::*;

/// How one JVM differs from the others that the agent reads.
#[derive(Debug)]
pub(crate) struct Profile {
    pub layout: Layout,
    pub arch: &'static Arch,
    pub zgc: Zgc,
    pub hotspot: HotSpot,
    pub locking: Locking,
    /// Present if the JVM is newer than the profile by which it is read.
    pub unverified: Option<Unverified>,
}
