//! Scenarios: a heap's settings and what happens to it, as plain data.
//!
//! ```
//! use zgc_sim::{HardState, Layout, Scenario, Step};
//!
//! let heap = Scenario::new(Layout::Jdk25)
//!     .object("a", "Node")
//!     .object("b", "Node")
//!     .link("a", "next", "b")
//!     .root("a")
//!     .run_to(Step::Idle)
//!     .run()?;
//! assert!(heap.hard_states().contains(&HardState::StaleField));
//! # Ok::<(), zgc_sim::scenario::Error>(())
//! ```

mod error;
mod interpreter;
mod invocation;
mod named;
mod op;
mod picks;
mod run;
mod text;
mod threads;
mod trace;
mod validate;
mod value;

use serde::{Deserialize, Serialize};

pub use error::{Error, Problem};
pub use invocation::{Interruption, Invocation, Via};
pub use named::{Named, find, named};
pub use op::{Op, Pick};
pub use run::{Moment, StopAt};
pub use trace::TraceStep;

pub use crate::collector::Event;
use crate::fixture;
pub use crate::heap::Point;
use crate::heap::{Generation, HeapConfig, Step};
use crate::layout::{Arch, JvmProfile, Layout};
pub use crate::mutator::{Graph, Hold, Refusal, Task, Tier};
use crate::truth::HardState;
use op::is_default;

/// The version of the scenario format that this release writes.
const VERSION: u32 = 1;

/// How to make a heap. Within a release, it gives the same bytes on every machine.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "kebab-case", deny_unknown_fields)]
#[non_exhaustive]
pub struct Scenario {
    /// One line on what it shows.
    #[serde(skip_serializing_if = "is_default")]
    pub description: String,
    /// The era of ZGC.
    pub layout: Layout,
    /// The build whose tables and flags it has. That must be of the same layout and
    /// architecture. It is no part of a scenario's text.
    #[serde(skip)]
    pub like: Option<JvmProfile>,
    /// The processor. The layout must [run on](Layout::runs_on) it.
    #[serde(skip_serializing_if = "is_default")]
    pub arch: Arch,
    /// The layouts that it makes sense for. None means all. A file may give ranges of them.
    #[serde(deserialize_with = "text::layouts", skip_serializing_if = "is_default")]
    pub layouts: Vec<Layout>,
    /// The hard states that it is meant to end in, on the layouts that have them.
    #[serde(skip_serializing_if = "is_default")]
    pub reaches: Vec<HardState>,
    /// The seed of every random choice.
    #[serde(with = "text::seed", skip_serializing_if = "is_default")]
    pub seed: u64,
    /// Where to stop. If the operations never get there, the collector runs on until it does.
    #[serde(skip_serializing_if = "is_default")]
    pub stop_at: Option<StopAt>,
    /// What happens, in order.
    #[serde(skip_serializing_if = "is_default")]
    pub ops: Vec<Op>,
    /// The JVM's flags.
    #[serde(skip_serializing_if = "is_default")]
    pub heap: HeapConfig,
    /// How the heap is written.
    #[serde(skip_serializing_if = "is_default")]
    pub fixture: fixture::Options,
}

impl Scenario {
    /// A scenario in which nothing happens.
    pub fn new(layout: Layout) -> Self {
        Self { layout, ..Self::default() }
    }

    /// Whether it makes sense for `layout`.
    pub fn suits(&self, layout: Layout) -> bool {
        self.layouts.is_empty() || self.layouts.contains(&layout)
    }

    /// Moves it to `arch`. A width of addresses that is not to be had there becomes the default.
    pub fn on(mut self, arch: Arch) -> Self {
        if arch != self.arch {
            self.heap.address_bits.take_if(|bits| !arch.address_bits().contains(bits));
        }
        Self { arch, ..self }
    }

    /// Appends any operation.
    pub fn op(mut self, op: Op) -> Self {
        self.ops.push(op);
        self
    }

    /// Builds a mixed random graph, of which `garbage` in a hundred objects are garbage.
    pub fn populate(self, objects: u64, garbage: u8) -> Self {
        self.op(Op::Populate { objects, garbage, graph: Graph::Mixed, seed: 0 })
    }

    /// Allocates an instance of `class`, and calls it `name`.
    pub fn object(self, name: &str, class: &str) -> Self {
        self.array(name, class, 0)
    }

    /// Allocates an array of a class such as `byte[]`, and calls it `name`.
    pub fn array(self, name: &str, class: &str, length: u32) -> Self {
        let (name, class) = (Some(name.to_owned()), class.into());
        self.op(Op::New { name, class, length, count: 1, hold: None, collide: false })
    }

    /// Stores `value` in a field or element of `object`.
    pub fn link(self, object: &str, field: impl Into<Pick>, value: &str) -> Self {
        self.op(Op::Store { object: object.into(), field: field.into(), value: Some(value.into()) })
    }

    /// Holds `object` by a JNI global reference.
    pub fn root(self, object: &str) -> Self {
        self.op(Op::Root { object: object.into(), hold: Hold::JniGlobal })
    }

    /// Runs the young or only generation until it has taken `step`.
    pub fn run_to(self, step: Step) -> Self {
        self.op(Op::RunTo { generation: Generation::Young, step })
    }

    /// Finishes the cycle of `generation` that is under way, or else runs a whole one.
    pub fn collect(self, generation: Generation) -> Self {
        self.op(Op::Collect { generation })
    }

    /// Sets the size of its first random graph. If it has none, it gets one before all else.
    pub fn set_objects(&mut self, count: u64) {
        match self.ops.iter_mut().find(|op| matches!(op, Op::Populate { .. })) {
            Some(Op::Populate { objects, .. }) => *objects = count,
            _ => self.ops.insert(
                0,
                Op::Populate { objects: count, garbage: 0, graph: Graph::Mixed, seed: 0 },
            ),
        }
    }
}
