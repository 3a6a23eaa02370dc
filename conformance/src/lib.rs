//! Tests any decoder of ZGC core dumps on simulated heaps whose contents are known.
//!
//! A [`Suite`] has `zgc-sim` write a small core for each [`Case`], and hands it to a [`Decoder`].
//! It compares the decoder's [`report`] with the right answers, and shrinks a case that fails. No
//! JVM is needed. Any function from an [`Input`] to a report is a decoder, so one test is enough:
//!
//! ```
//! use zgc_conformance::report::{Report, Section};
//! use zgc_conformance::{Failure, Input, Layout, Suite};
//!
//! fn my_decoder(input: &Input) -> Result<Report, Failure> {
//!     // Read `input.core()` your own way here.
//!     zgc_agent::Jvm::open(input.core())
//!         .and_then(|jvm| jvm.report(input.sections()))
//!         .map_err(|error| Failure::Refusal(error.to_string()))
//! }
//!
//! let mut suite = Suite::default();
//! suite.cases.layouts = vec![Layout::Jdk25];
//! suite.cases.random = 10;
//! suite.sections = vec![Section::Pages, Section::Forwarding];
//! suite.run(my_decoder)?.assert_passed();
//! # Ok::<(), zgc_conformance::Error>(())
//! ```
//!
//! [`CommandDecoder`] runs a decoder that is written in another language, and [`JhsdbDecoder`] runs
//! a JDK's Serviceability Agent. [`Suite::check`] compares a decoder with `zgc-agent` on real
//! cores, and [`Suite::fuzz`] gives it damaged ones.
//!
//! The default feature `cli` builds the `zgc-conformance` command, which a library can do without.

// The layers, lowest first. Each uses only those above it in this list.
mod error;
mod janitor;
mod text;

mod edition;
mod feature;
mod files;

mod cases;

mod decoders;

mod compare;

mod shrink;

mod reports;

mod check;
mod suite;
mod tour;

pub mod fuzz;

pub use zgc_agent::report;
pub use zgc_sim::{Arch, JvmProfile, Layout};

pub use cases::{
    Case, Pattern, Selection, Shard, export_corpus, export_corpus_of, export_corpus_on, scenarios,
    scenarios_of, scenarios_on,
};
pub use compare::Verdict;
pub use decoders::{
    AgentDecoder, CommandDecoder, Decoder, Failure, Input, JhsdbDecoder, Limits, format_report,
    parse_report, report_schema,
};
pub use edition::Edition;
pub use error::Error;
pub use feature::Feature;
pub use reports::{CaseResult, KnownFailures, Reached, Results, Shrunk, Status};
/// The earlier name of [`RunEvent`].
pub use suite::RunEvent as Progress;
pub use suite::{RunEvent, Suite};
pub use tour::{Tour, TourPage};
