//! Answers: what the lower layers found, in the forms that people and programs ask for.

mod classes;
mod explain;
mod explore;
mod histogram;
mod holding;
mod hprof;
mod inspect;
mod path;
mod pools;
mod query;
mod report;
mod threads;
mod value;
mod verify;

pub use classes::ClassShape;
pub use explain::Explanation;
pub use explore::{Caption, Explorer};
pub use histogram::ClassCount;
pub use hprof::{DumpSummary, HeapDump, TruncatedArray};
pub use inspect::Inspection;
pub use path::{Link, PathStep, RootPath};
pub use pools::{Constant, PoolListing};
pub use query::QueryError;
pub use threads::Threads;
pub use value::{FieldShape, FieldValue, Mention, Value};
