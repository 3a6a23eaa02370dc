//! Simulates ZGC heaps and writes them as ELF cores with ground truth.
//!
//! A [`Scenario`] says what a program and the collector do. Running it gives a [`Heap`], which
//! [`fixture`] writes as a core with the data structures of a real JVM, in the [`Layout`] of one
//! JDK release. The [`Truth`] is stored beside the core, and has the answers that a decoder should
//! give. [`fault`] damages a core on purpose.
//!
//! This example stops 200 random objects, 30% of them garbage, halfway through a relocation:
//!
//! ```
//! use zgc_sim::{Layout, Scenario, Step, Truth};
//!
//! let dir = tempfile::tempdir()?;
//! Scenario::new(Layout::Jdk17).populate(200, 30).run_to(Step::Relocate).generate(&dir)?;
//!
//! let truth = Truth::read(&dir)?;
//! assert!(truth.states.contains(&zgc_sim::HardState::HalfEvacuated));
//! assert!(dir.path().join("core").exists());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! The default feature `cli` builds the `zgc-sim` command, which a library can do without.

mod code;
mod collector;
mod escape;
pub mod fault;
pub mod fixture;
mod heap;
mod image;
mod invariants;
pub mod layout;
mod limits;
mod mutator;
pub mod scenario;
mod shortcuts;
pub mod truth;

pub use heap::{
    BadSize, Generation, Heap, HeapConfig, PageKind, Phase, ReferenceKind, RootKind, Selection,
    Size, Stale, Step, ThreadState,
};
pub use invariants::Violation;
pub use layout::{Arch, Header, JvmProfile, Layout};
pub use scenario::{Op, Pick, Scenario};
pub use truth::{HardState, Truth};
