//! Cores of AArch64 JVMs, written by an emulated kernel.
