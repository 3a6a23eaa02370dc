//! What frames execute: methods and their bytecode, and the compiled code in the code cache.

mod blob;
mod bytecode;
mod cache;
mod call_site;
mod lines;
mod liveness;
mod memo;
mod method;
mod methods;
pub(crate) mod monitors;
mod oop_map;
mod scopes;
mod skeleton;
mod sorted;
mod subroutines;

pub(crate) use blob::{Blob, BlobKind};
pub(crate) use cache::{CodeCache, FixedCode};
pub(crate) use call_site::Call;
pub(crate) use liveness::Locals;
pub use method::Method;
pub(crate) use methods::Methods;
pub(crate) use oop_map::{Location, OopMap};
pub(crate) use scopes::Scope;
pub(crate) use skeleton::skeleton;
