//! The objects that the roots reach, and what holds what. Nothing here formats anything.

pub(crate) mod edges;
mod live;
mod loaders;
mod object;
pub(crate) mod path;
pub(crate) mod shortest;
mod threads;
mod trace;

pub(crate) use live::Graph;
pub use object::{Contents, Object, Reference, Root};
pub use threads::Threads;
