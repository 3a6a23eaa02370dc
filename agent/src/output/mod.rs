//! Answers: what the lower layers found, in the forms that people and programs ask for.

mod classes;
mod explain;
mod histogram;
mod inspect;
mod pools;
mod query;
mod report;
mod threads;
mod value;
mod verify;

pub use classes::ClassShape;
pub use explain::Explanation;
pub use histogram::ClassCount;
pub use inspect::Inspection;
pub use pools::{Constant, PoolListing};
pub use query::QueryError;
pub use threads::Threads;
pub use value::{FieldShape, FieldValue, Mention, Value};
