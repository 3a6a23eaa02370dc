//! HotSpot around the collector: classes, objects, code, threads and roots.

pub(crate) mod class;
mod classes;
pub(crate) mod code;
pub(crate) mod encoding;
pub(crate) mod fields;
pub(crate) mod flat;
pub(crate) mod frames;
mod header;
pub(crate) mod inheritance;
mod klass;
pub(crate) mod lists;
pub(crate) mod locks;
pub(crate) mod oop;
pub(crate) mod pool;
pub(crate) mod pool_cache;
pub(crate) mod roots;
mod slides;
pub(crate) mod statics;
pub(crate) mod threads;
mod universe;

pub(crate) use classes::{Classes, Guesses};
pub(crate) use header::Header;
pub(crate) use universe::Universe;
