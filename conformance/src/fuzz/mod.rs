//! Campaigns of damaged cores.
//!
//! [`Suite::fuzz`](crate::Suite::fuzz) runs one on any decoder. A fuzzer of your own can take its
//! damage from an [`Anatomy`], and check undamaged answers with [`mismatches`].

mod campaign;
mod cause;
mod draw;
mod findings;
mod in_memory;

pub use campaign::{Campaign, Event};
pub use cause::Symptom;
pub use findings::{Finding, Findings};
pub use in_memory::mismatches;

pub use crate::cases::{Anatomy, Wound};
