//! The command line: one module for each command.

mod outcome;
mod snapshot;
mod source;
mod vmstructs;

use std::io::{self, BufWriter, Write};
use std::process::ExitCode;

use clap::{Parser, Subcommand};
use outcome::Outcome;

/// Decodes the ZGC heap in a HotSpot core dump.
#[derive(Parser)]
#[command(version, after_help = EXIT_STATUS)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

const EXIT_STATUS: &str = "Exit status: 0 complete and clean, 1 damage or a partial result, \
                           2 bad usage or unusable input.";

#[derive(Subcommand)]
enum Command {
    Vmstructs(vmstructs::Args),
    Snapshot(snapshot::Args),
}

impl Command {
    fn run(self, out: &mut dyn Write) -> Outcome {
        match self {
            Self::Vmstructs(args) => args.run(out),
            Self::Snapshot(args) => args.run(out),
        }
    }
}

pub fn main() -> ExitCode {
    let command = Cli::parse().command;
    let mut out = BufWriter::new(io::stdout().lock());
    let outcome = command.run(&mut out).and_then(|status| Ok(out.flush().map(|()| status)?));
    outcome::exit_code(outcome)
}
