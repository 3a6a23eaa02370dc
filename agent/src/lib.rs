//! Decodes the ZGC heap in a HotSpot core dump.

mod damage;
mod error;
mod limits;
mod open;
pub mod report;
#[cfg(all(feature = "snapshot", target_os = "linux", target_arch = "x86_64"))]
pub mod snapshot;
mod space;
mod text;
mod vmstructs;

pub use damage::{Damage, DamageKind, DamageLog};
pub use error::Error;
pub use open::Options;
pub use space::Address;
pub use text::Printable;
pub use vmstructs::{VmConstant, VmField, VmTables, VmType};
