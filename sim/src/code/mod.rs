//! Code: the bytecode of methods, and what the compilers make of it.
//!
//! This layer knows no heap and no address. It decides where a frame keeps each value, and encodes
//! the tables from which the JVM learns that.

mod bytecode;
mod compilation;
mod machine;
mod oop_map;
mod relocations;
mod scopes;
mod signature;
mod unsigned5;

pub(crate) use bytecode::{Body, Linker, LocalKind, Member, Plan};
pub(crate) use compilation::{Compilation, Location, Role, Site, Value};
pub(crate) use machine::MachineCode;
pub(crate) use oop_map::OopMap;
pub(crate) use scopes::{DebugInfo, Scope, scope_of_monitor};
pub(crate) use signature::{Parameter, Signature};
pub(crate) use unsigned5::Unsigned5;

pub(crate) use crate::layout::arch::{Compiler, Register, Stub};
