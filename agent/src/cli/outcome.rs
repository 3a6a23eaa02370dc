//! How a command ends: its diagnostics and its exit status.

use std::fmt::Display;
use std::io::{self, ErrorKind, Write};
use std::process::ExitCode;

use serde::Serialize;
use zgc_agent::report::Report;
use zgc_agent::{DamageLog, Printable};

/// Pieces of damage that a command other than `verify` shows.
const DAMAGE_SHOWN: usize = 10;

pub type Outcome = Result<Status, Failure>;

/// A command ran to its end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    /// Exit status 0.
    Clean,
    /// Exit status 1: damage, or a partial result.
    Finding,
}

/// A command could not do its work: exit status 2.
#[derive(Debug)]
pub enum Failure {
    /// Writing to stdout failed.
    Stdout(io::Error),
    /// Anything else, with its cause and the next step.
    Message(String),
}

impl Failure {
    pub fn new(message: impl Display) -> Self {
        Self::Message(message.to_string())
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::Stdout(error)
    }
}

impl From<zgc_agent::Damage> for Failure {
    fn from(damage: zgc_agent::Damage) -> Self {
        Self::new(damage)
    }
}

/// Writes a line to stderr. There is nowhere to report that this failed.
pub fn note(message: impl Display) {
    for line in message.to_string().lines() {
        let _ = writeln!(io::stderr(), "{}", Printable(line));
    }
}

/// Says on stderr what was lost, and gives the status that goes with it.
pub fn conclude(damage: &DamageLog) -> Status {
    warn_of(damage.iter())
}

/// As [`conclude`], for the damage that a report lists.
pub fn conclude_report(report: &Report) -> Status {
    warn_of(report.problems.iter())
}

fn warn_of(damage: impl Iterator<Item = impl Display>) -> Status {
    let mut damage = damage.peekable();
    if damage.peek().is_none() {
        return Status::Clean;
    }
    note("warning: the core is damaged, so this result may be partial");
    for piece in damage.by_ref().take(DAMAGE_SHOWN) {
        note(format_args!("  {}", Printable(&piece.to_string())));
    }
    if damage.next().is_some() {
        note("  and more, which `zgc-agent verify` lists");
    }
    Status::Finding
}

pub fn write_json(out: &mut dyn Write, value: &impl Serialize) -> io::Result<()> {
    serde_json::to_writer_pretty(&mut *out, value)?;
    writeln!(out)
}

pub fn exit_code(outcome: Outcome) -> ExitCode {
    let message = match outcome {
        Ok(Status::Clean) => return ExitCode::SUCCESS,
        Ok(Status::Finding) => return ExitCode::from(1),
        Err(Failure::Stdout(error)) if error.kind() == ErrorKind::BrokenPipe => {
            return ExitCode::SUCCESS;
        }
        Err(Failure::Stdout(error)) => format!("cannot write the output: {error}"),
        Err(Failure::Message(message)) => message,
    };
    note(format_args!("error: {message}"));
    ExitCode::from(2)
}
