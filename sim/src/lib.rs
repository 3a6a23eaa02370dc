//! Simulates ZGC heaps and writes them as ELF cores with ground truth.

pub mod layout;
