//! What the fuzz targets share.

mod damage;
mod exercise;
mod operations;

pub use damage::Damage;
pub use exercise::exercise;
pub use operations::Operations;
