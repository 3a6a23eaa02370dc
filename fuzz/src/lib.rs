//! What the fuzz targets share.

mod damage;
mod exercise;
mod operations;
mod victim;

pub use damage::Damage;
pub use exercise::{Outcome, exercise};
pub use operations::Operations;
pub use victim::{Victim, scenarios};

/// Each run makes thousands of small allocations and one large one, which glibc would map anew.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;
