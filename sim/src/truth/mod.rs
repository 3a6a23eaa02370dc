//! The ground truth: what a decoder should find, told from the model.

mod items;

pub use items::*;
