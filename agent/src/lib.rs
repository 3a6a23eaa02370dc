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

mod damage;
mod error;
mod hotspot;
mod jvm;
mod limits;
mod open;
mod output;
pub mod report;
#[cfg(all(feature = "snapshot", target_os = "linux", target_arch = "x86_64"))]
pub mod snapshot;
mod space;
mod text;
mod trace;
mod vmstructs;
mod zgc;

pub use damage::{Damage, DamageKind, DamageLog};
pub use error::Error;
pub use hotspot::pool_cache::CacheTable;
pub use hotspot::threads::{Frame, FrameKind, Method, Thread, ThreadState};
pub use jvm::Jvm;
pub use open::Options;
pub use output::{
    Caption, ClassCount, ClassShape, Constant, DumpSummary, Explanation, Explorer, FieldShape,
    FieldValue, HeapDump, Inspection, Link, Mention, PathStep, PoolListing, QueryError, RootPath,
    Threads, TruncatedArray, Value,
};
pub use space::Address;
pub use text::Printable;
pub use trace::LiveSet;
pub use vmstructs::{VmConstant, VmField, VmTables, VmType};
pub use zgc::{
    Forwarding, Heap, Layout, LiveMap, Mark, Offset, Page, Partition, Pointer, Progress,
    Relocation, Totals, UnknownLayout,
};
