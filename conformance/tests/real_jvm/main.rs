//! The agent and the simulator, held to real JVMs. `docs/support.md` says how to run this.

#![cfg(all(target_os = "linux", target_arch = "x86_64"))]

mod aarch64;
mod arriving;
mod barriers;
mod collecting;
mod constant_pools;
mod core_file;
mod example;
mod fidelity;
mod guide;
mod heap_dumps;
mod hiding;
mod idle;
mod interrupted;
mod jhsdb;
mod jhsdb_faults;
mod ladder;
mod like;
mod loaders;
mod locks;
mod objects;
mod reducing;
mod releases;
mod retained;
mod stepping;
mod support;
mod threads;
mod values;
mod zeroed;
