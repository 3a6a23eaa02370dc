//! Answers: what the lower layers found, in the forms that people and programs ask for.

pub(crate) mod classes;
pub(crate) mod explain;
pub(crate) mod frames;
pub(crate) mod growth;
pub(crate) mod histogram;
pub(crate) mod hprof;
pub(crate) mod inspect;
pub(crate) mod path;
pub(crate) mod pools;
pub(crate) mod query;
pub(crate) mod referrers;
pub(crate) mod remembered;
pub(crate) mod report;
pub(crate) mod retained;
pub(crate) mod value;
pub(crate) mod verify;
