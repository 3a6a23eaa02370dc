//! The command line: one module for each command.

mod class;
mod constant_pool;
mod crash;
mod diff;
#[path = "../snapshot/draft.rs"]
mod draft;
mod explain;
mod explore;
mod fields;
mod forwarding;
mod frames;
mod histo;
mod hprof;
mod inspect;
mod json;
mod locks;
mod outcome;
mod output_file;
mod page_map;
mod pages;
mod pasted;
mod path;
mod profile;
mod progress;
mod query;
mod reduce;
mod reduce_while;
mod referrers;
mod remembered;
mod report;
mod retained;
mod snapshot;
mod source;
mod summary;
mod threads;
mod verify;
mod vmstructs;

use std::io::{BufWriter, Write};
use std::process::ExitCode;

use clap::{Parser, Subcommand};
use outcome::{Outcome, Stdout};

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
    Summary(summary::Args),
    Pages(pages::Args),
    Forwarding(forwarding::Args),
    Remembered(remembered::Args),
    Histo(histo::Args),
    Retained(retained::Args),
    Diff(diff::Args),
    Inspect(inspect::Args),
    Path(path::Args),
    Referrers(referrers::Args),
    Hprof(hprof::Args),
    Class(class::Args),
    ConstantPool(constant_pool::Args),
    Threads(threads::Args),
    Frames(frames::Args),
    Explain(explain::Args),
    Explore(explore::Args),
    Verify(verify::Args),
    Report(report::Args),
    Vmstructs(vmstructs::Args),
    Profile(profile::Args),
    Snapshot(snapshot::Args),
    Reduce(reduce::Args),
}

impl Command {
    fn run(self, out: &mut dyn Write) -> Outcome {
        match self {
            Self::Summary(args) => args.run(out),
            Self::Pages(args) => args.run(out),
            Self::Forwarding(args) => args.run(out),
            Self::Remembered(args) => args.run(out),
            Self::Histo(args) => args.run(out),
            Self::Retained(args) => args.run(out),
            Self::Diff(args) => args.run(out),
            Self::Inspect(args) => args.run(out),
            Self::Path(args) => args.run(out),
            Self::Referrers(args) => args.run(out),
            Self::Hprof(args) => args.run(out),
            Self::Class(args) => args.run(out),
            Self::ConstantPool(args) => args.run(out),
            Self::Threads(args) => args.run(out),
            Self::Frames(args) => args.run(out),
            Self::Explain(args) => args.run(out),
            Self::Explore(args) => args.run(out),
            Self::Verify(args) => args.run(out),
            Self::Report(args) => args.run(out),
            Self::Vmstructs(args) => args.run(out),
            Self::Profile(args) => args.run(out),
            Self::Snapshot(args) => args.run(out),
            Self::Reduce(args) => args.run(out),
        }
    }
}

pub fn main() -> ExitCode {
    let command = Cli::parse().command;
    let mut out = BufWriter::new(Stdout::lock());
    let outcome = command.run(&mut out).and_then(|status| Ok(out.flush().map(|()| status)?));
    outcome::exit_code(outcome)
}
