//! Scenarios: a heap's settings and what happens to it, as plain data.

mod op;

pub use op::{Graph, Hold, Op, Pick};
