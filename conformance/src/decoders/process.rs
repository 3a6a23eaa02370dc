//! Running a program under limits, and leaving nothing of it behind.

use std::ffi::OsStr;
use std::io::{self, Read};
use std::os::fd::AsFd;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, poll};
use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;

use super::{Failure, Input, Limits, parse, stderr};
use crate::janitor::Janitor;
use crate::text::printable;

/// Bytes kept from the end of stderr, where the cause of a crash can precede long stack traces.
const STDERR_KEPT: usize = 1 << 20;
/// Bytes of that which are shown.
const STDERR_SHOWN: usize = 2048;
/// Milliseconds between looks at the clock while the program is silent.
const TICK: u8 = 20;
/// The pause between looks at a program that has closed its output.
const EXIT_TICK: Duration = Duration::from_micros(200);
const CHUNK: usize = 64 << 10;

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

/// A command for `program`, with the limit on memory in force and nothing on stdin.
pub(super) fn command(program: impl AsRef<OsStr>, limits: &Limits) -> Command {
    let mut command = match limits.memory {
        // The data limit, unlike that on address space, spares mapped cores and the reservations
        // of runtimes such as Java's and Go's. The shell sets it without any unsafe code here.
        Some(bytes) => {
            let mut shell = Command::new("/bin/sh");
            let (kib, refusal) = (bytes >> 10, stderr::CANNOT_CAP);
            let script = format!(
                r#"ulimit -c 0; ulimit -d {kib} 2>&- && exec "$@"; echo '{refusal}' >&2; exit 126"#
            );
            shell.args(["-c", &script, "sh"]).arg(program);
            shell
        }
        None => Command::new(program),
    };
    command.stdin(Stdio::null());
    command
}

/// Runs the command to its end, or to a limit. Its whole process group is killed either way.
pub(super) fn run(command: &mut Command, input: &Input) -> Result<Output, Failure> {
    let child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).process_group(0).spawn();
    let output = child.and_then(|child| {
        let mut group = Group(child);
        let _janitor = Janitor::of_group(&group.0)?;
        watch(&mut group, input)
    });
    let program = command.get_program().display();
    let output = output.map_err(|error| Failure::NotStarted(format!("{program}: {error}")))??;
    let never_started = |status| stderr::never_started(status, &output.stderr);
    if output.stdout.is_empty() && output.status.code().is_some_and(never_started) {
        return Err(Failure::NotStarted(printable(output.last_words())));
    }
    Ok(output)
}

/// A child that leads a process group.
struct Group(Child);

impl Drop for Group {
    fn drop(&mut self) {
        // Both fail only if there is nothing left to end.
        let _ = killpg(Pid::from_raw(self.0.id().cast_signed()), Signal::SIGKILL);
        let _ = self.0.wait();
    }
}

fn watch(Group(child): &mut Group, input: &Input) -> io::Result<Result<Output, Failure>> {
    let started = Instant::now();
    let limits = input.limits();
    let (mut out, mut err) = (child.stdout.take(), child.stderr.take());
    let (mut stdout, mut stderr) = (Vec::new(), Vec::new());
    loop {
        // Asked before reading: all that a finished program wrote is in the pipes by now. Waiting
        // for their end instead would hang on a background child that still holds them.
        let status = child.try_wait()?;
        let wait = if status.is_some() { 0 } else { TICK };
        let [out_ready, err_ready] =
            ready([out.as_ref().map(AsFd::as_fd), err.as_ref().map(AsFd::as_fd)], wait)?;
        if out_ready {
            read_some(&mut out, &mut stdout)?;
        }
        if err_ready {
            read_some(&mut err, &mut stderr)?;
            if stderr.len() > 2 * STDERR_KEPT {
                stderr.drain(..STDERR_KEPT);
            }
        }
        if stdout.len() as u64 > limits.output {
            return Ok(Err(parse::too_long(limits.output)));
        }
        if let Some(status) = status.filter(|_| !out_ready && !err_ready) {
            let stderr = String::from_utf8_lossy(&stderr).trim().to_owned();
            return Ok(Ok(Output { status, stdout, stderr }));
        }
        if started.elapsed() > limits.time || input.stop.load(Ordering::Relaxed) {
            return Ok(Err(Failure::Timeout(limits.time)));
        }
    }
}

/// Waits until one of the open pipes can be read, and says which.
fn ready(pipes: [Option<std::os::fd::BorrowedFd<'_>>; 2], millis: u8) -> io::Result<[bool; 2]> {
    let mut open: Vec<_> =
        pipes.iter().flatten().map(|fd| PollFd::new(*fd, PollFlags::POLLIN)).collect();
    if open.is_empty() {
        std::thread::sleep(EXIT_TICK.min(Duration::from_millis(millis.into())));
        return Ok([false; 2]);
    }
    while let Err(errno) = poll(&mut open, millis) {
        if errno != Errno::EINTR {
            return Err(errno.into());
        }
    }
    let mut answers = open.iter().map(|fd| fd.any().unwrap_or(true));
    Ok(pipes.map(|pipe| pipe.is_some() && answers.next() == Some(true)))
}

/// Reads once, and closes the pipe at its end.
fn read_some(pipe: &mut Option<impl Read>, into: &mut Vec<u8>) -> io::Result<()> {
    let mut chunk = [0; CHUNK];
    match pipe.as_mut().map_or(Ok(0), |pipe| pipe.read(&mut chunk))? {
        0 => *pipe = None,
        n => into.extend_from_slice(&chunk[..n]),
    }
    Ok(())
}
