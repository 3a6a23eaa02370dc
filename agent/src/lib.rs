//! Decodes the ZGC heap in a HotSpot core dump.
//!
//! [`Jvm::open`] opens a Linux core of a JVM that ran with ZGC, even one that was taken in the
//! middle of a collection. [`Jvm::live_set`] finds the reachable [`Object`]s, [`Jvm::threads`]
//! walks the stacks, and [`Jvm::heap_dump`] gives an HPROF dump.
//!
//! The decoder works around damage, and lists what was lost in a [`DamageLog`]. So check that log
//! before you take an answer for complete. Damage gives an [`Error`] only if it leaves nothing to
//! decode.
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
//!
//! | Feature | What it adds |
//! |---|---|
//! | `cli` (default) | The `zgc-agent` command, and `snapshot` |
//! | `snapshot` | The module `snapshot`, which takes a core of a running process on Linux |
//! | `schema` | A JSON Schema for the types of [`report`] |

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
pub use output::frames::{FrameSlot, SlotRole, StackFrame, StackWatermark, ThreadFrames};
pub use output::growth::{Amount, Census, Change, Growth};
pub use output::histogram::ClassCount;
pub use output::hprof::{DumpSummary, HeapDump, TruncatedArray};
pub use output::inspect::Inspection;
pub use output::path::{Link, PathStep, RootPath};
pub use output::pools::{Constant, PoolListing};
pub use output::query::QueryError;
pub use output::referrers::{Referrer, Referrers, RootReferrer};
pub use output::remembered::{
    BufferedStore, FieldPlace, Remembered, RememberedField, RememberedPage, StoreBarrierBuffer,
};
pub use output::retained::{DominatorTree, Pile, RetainedClass, RetainedObject, Retention};
pub use output::value::{FieldShape, FieldValue, Mention, Value};
pub use profile::{Architecture, JvmProfile, Layout, UnknownArchitecture, UnknownLayout};
pub use text::Printable;
pub use vmstructs::{VmConstant, VmField, VmTables, VmType};
/// Another name for [`RelocationState`].
pub use zgc::RelocationState as Progress;
pub use zgc::{
    Forwarding, Heap, LiveMap, Mark, Offset, Page, Partition, Pointer, Relocation, RelocationState,
    Standing, Totals,
};
