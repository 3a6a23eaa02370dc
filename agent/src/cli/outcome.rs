//! How a command ends: its diagnostics and its exit status.

use std::fmt::Display;
use std::io::{self, ErrorKind, StdoutLock, Write};
use std::process::ExitCode;

use zgc_agent::report::Report;
use zgc_agent::{DamageKind, DamageLog, Printable};

pub use super::json::write_json;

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
    warn_of(damage.iter().map(|piece| (piece.kind().name(), piece)))
}

/// As [`conclude`], for the damage that a report lists.
pub fn conclude_report(report: &Report) -> Status {
    warn_of(report.problems.iter().map(|problem| (problem.kind.as_str(), problem)))
}

/// Takes each piece of damage with the name of its kind.
fn warn_of<'a>(pieces: impl Iterator<Item = (&'a str, impl Display)>) -> Status {
    let (label, damage): (Vec<_>, Vec<_>) =
        pieces.partition(|(kind, _)| *kind == DamageKind::UnverifiedRelease.name());
    // In an unknown release, a failed check is no evidence of damage.
    note(match (label.is_empty(), damage.is_empty()) {
        (true, true) => return Status::Clean,
        (true, false) if damage.iter().all(|(kind, _)| *kind == DamageKind::HalfCopied.name()) => {
            "warning: the core was taken in the middle of a copy, so this result may be partial"
        }
        (true, false) => "warning: the core is damaged, so this result may be partial",
        (false, true) => "warning: this result is unverified",
        (false, false) => "warning: this result is unverified, and may be partial",
    });
    for (_, piece) in label.iter().chain(damage.iter().take(DAMAGE_SHOWN)) {
        note(format_args!("  {}", Printable(&piece.to_string())));
    }
    if damage.len() > DAMAGE_SHOWN {
        note("  and more, which `zgc-agent verify` lists");
    }
    Status::Finding
}

/// Standard output, which drops what is written after its reader has gone. The command then runs
/// to its end, so `| head` changes neither its warnings nor its exit status.
pub struct Stdout(Option<StdoutLock<'static>>);

impl Stdout {
    pub fn lock() -> Self {
        Self(Some(io::stdout().lock()))
    }

    fn while_open(&mut self, act: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
        match self.0.as_mut().map_or(Ok(()), |stdout| act(stdout)) {
            Err(error) if error.kind() == ErrorKind::BrokenPipe => self.0 = None,
            outcome => outcome?,
        }
        Ok(())
    }
}

impl Write for Stdout {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.while_open(|stdout| stdout.write_all(bytes)).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.while_open(|stdout| stdout.flush())
    }
}

pub fn exit_code(outcome: Outcome) -> ExitCode {
    let message = match outcome {
        Ok(Status::Clean) => return ExitCode::SUCCESS,
        Ok(Status::Finding) => return ExitCode::from(1),
        Err(Failure::Stdout(error)) => format!("cannot write the output: {error}"),
        Err(Failure::Message(message)) => message,
    };
    note(format_args!("error: {message}"));
    ExitCode::from(2)
}
