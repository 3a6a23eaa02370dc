//! The `zgc-agent` command.

fn main() {}
