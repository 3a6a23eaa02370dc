//! The `zgc-conformance` command.

fn main() {}
