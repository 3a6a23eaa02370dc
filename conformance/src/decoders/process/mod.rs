//! Running a program under limits, and leaving nothing of it behind.

#[cfg(any(not(unix), test))]
mod portable;
#[cfg(unix)]
mod unix;

use std::process::{Command, ExitStatus};

#[cfg(not(unix))]
use portable as system;
pub(super) use system::{Running, command};
#[cfg(unix)]
use unix as system;

use super::{Failure, Input, stderr};
use crate::text::printable;

/// Bytes kept from the end of stderr, where the cause of a crash can precede long stack traces.
const STDERR_KEPT: usize = 1 << 20;
/// Bytes of that which are shown.
const STDERR_SHOWN: usize = 2048;

/// What a program left.
pub(super) struct Output {
    pub status: ExitStatus,
    pub stdout: Vec<u8>,
    /// The end of stderr.
    pub stderr: String,
}

impl Output {
    /// As much of the end of stderr as a message can hold.
    pub fn last_words(&self) -> &str {
        let start = self.stderr.len().saturating_sub(STDERR_SHOWN);
        &self.stderr[self.stderr.ceil_char_boundary(start)..]
    }
}

/// Runs the command to its end, or to a limit. On Unix its whole process group is killed either way.
pub(super) fn run(command: &mut Command, input: &Input) -> Result<Output, Failure> {
    let output = system::run(command, &input.limits, &input.stop);
    let program = command.get_program().display();
    let output = output.map_err(|error| Failure::NotStarted(format!("{program}: {error}")))??;
    let never_started = |status| stderr::never_started(status, &output.stderr);
    if output.stdout.is_empty() && output.status.code().is_some_and(never_started) {
        return Err(Failure::NotStarted(printable(output.last_words())));
    }
    Ok(output)
}
