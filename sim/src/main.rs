//! The `zgc-sim` command.

fn main() {}
