//! Answers: what the lower layers found, in the forms that people and programs ask for.

mod histogram;
mod report;
mod verify;

pub use histogram::ClassCount;
