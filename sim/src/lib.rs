//! Simulates ZGC heaps and writes them as ELF cores with ground truth.
#![allow(dead_code, unused_imports)]

pub mod fixture;
mod heap;
mod image;
pub mod layout;
pub mod scenario;
pub mod truth;

pub use heap::{
    BadSize, Generation, Heap, HeapConfig, PageKind, Phase, ReferenceKind, RootKind, Selection,
    Size, Stale, Step, ThreadState,
};
pub use layout::{Header, Layout};
