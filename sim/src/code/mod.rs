//! Code: the bytecode of methods, and what the compilers make of it.
//!
//! This layer knows no heap and no address. It decides where a frame keeps each value, and encodes
//! the tables from which the JVM learns that.

mod bytecode;
mod compilation;
mod machine;
mod oop_map;
mod registers;
mod relocations;
mod scopes;
mod signature;
mod unsigned5;

pub(crate) use bytecode::{Body, Linker, LocalKind, Member, Plan};
pub(crate) use compilation::{Compilation, Compiler, Role, Site, Value};
pub(crate) use machine::MachineCode;
pub(crate) use oop_map::OopMap;
pub(crate) use registers::{Location, Register, Stub};
pub(crate) use scopes::{DebugInfo, Scope};
pub(crate) use signature::{ARGUMENT_REGISTERS, Parameter, Signature};
pub(crate) use unsigned5::Unsigned5;
