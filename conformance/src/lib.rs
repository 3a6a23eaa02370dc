//! Holds any decoder of ZGC cores to the ground truth.
//!
//! A [`Suite`] has `zgc-sim` write small cores with known contents, hands each to a [`Decoder`],
//! compares the answer with the truth, and shrinks what fails. So one test covers a decoder:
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
