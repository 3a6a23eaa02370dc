//! Decodes the ZGC heap in a HotSpot core dump.
//!
//! [`Jvm`] is the way in. Damage does not stop it: each answer comes with a [`DamageLog`] of what
//! was lost, and only a core that leaves nothing to decode gives an [`Error`].
//!
//! ```no_run
//! let jvm = zgc_agent::Jvm::open("core")?;
//! println!("{} pages", jvm.heap().pages().len());
//!
//! let live = jvm.live_set()?;
//! for row in live.histogram().iter().take(10) {
//!     println!("{:>12} {}", row.bytes, row.class);
//! }
//! assert!(live.damage().is_empty());
//! # Ok::<(), zgc_agent::Error>(())
//! ```

mod address;
mod damage;
mod error;
mod explorer;
mod graph;
mod hotspot;
mod jvm;
mod limits;
mod live_set;
mod open;
mod output;
mod profile;
pub mod reduce;
pub mod report;
#[cfg(all(
    feature = "snapshot",
    target_os = "linux",
    any(target_arch = "x86_64", target_arch = "aarch64")
))]
pub mod snapshot;
mod space;
mod text;
mod vmstructs;
mod zgc;

pub use address::Address;
pub use damage::{Damage, DamageKind, DamageLog};
pub use error::Error;
pub use explorer::{Caption, Explorer};
pub use graph::{Contents, Object, Reference, Referents, Root, Strength, Threads};
pub use hotspot::locks::{Deadlock, Lock, LockState, Wait};
pub use hotspot::pool_cache::CacheTable;
pub use hotspot::threads::{Crash, Frame, FrameKind, Method, Signal, Thread, ThreadState};
pub use jvm::Jvm;
pub use live_set::LiveSet;
pub use open::Options;
pub use output::classes::ClassShape;
pub use output::explain::Explanation;
pub use output::growth::{Amount, Census, Change, Growth};
pub use output::histogram::ClassCount;
pub use output::hprof::{DumpSummary, HeapDump, TruncatedArray};
pub use output::inspect::Inspection;
pub use output::path::{Link, PathStep, RootPath};
pub use output::pools::{Constant, PoolListing};
pub use output::query::QueryError;
pub use output::referrers::{Referrer, Referrers, RootReferrer};
pub use output::retained::{DominatorTree, Pile, RetainedClass, RetainedObject, Retention};
pub use output::value::{FieldShape, FieldValue, Mention, Value};
pub use profile::{Architecture, JvmProfile, Layout, UnknownArchitecture, UnknownLayout};
pub use text::Printable;
pub use vmstructs::{VmConstant, VmField, VmTables, VmType};
/// Another name for [`RelocationState`].
pub use zgc::RelocationState as Progress;
pub use zgc::{
    Forwarding, Heap, LiveMap, Mark, Offset, Page, Partition, Pointer, Relocation, RelocationState,
    Totals,
};
