//! The objects that the roots reach, and what holds what. Nothing here formats anything.

pub(crate) mod dominators;
pub(crate) mod edges;
pub(crate) mod holders;
mod index;
mod live;
mod loaders;
mod object;
pub(crate) mod path;
pub(crate) mod piles;
pub(crate) mod referrers;
pub(crate) mod shortest;
pub(crate) mod spanning;
pub(crate) mod stencil;
mod threads;
mod trace;

pub use dominators::Referents;
pub use edges::Strength;
pub(crate) use live::Graph;
pub use object::{Contents, Object, Reference, Root};
pub use threads::Threads;
