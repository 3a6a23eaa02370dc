//! With a process group for each program, and a cap on its memory.

use std::ffi::OsStr;
use std::io::{self, Read};
use std::os::fd::AsFd;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, poll};
use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;

use super::{Output, STDERR_KEPT};
use crate::decoders::{Failure, Limits, parse, stderr};
use crate::janitor::Janitor;

/// Milliseconds between looks at the clock while the program is silent.
const TICK: u8 = 20;
/// The pause between looks at a program that has closed its output.
const EXIT_TICK: Duration = Duration::from_micros(200);
const CHUNK: usize = 64 << 10;

/// A command for `program`, with the limit on memory in force and nothing on stdin.
pub(crate) fn command(program: impl AsRef<OsStr>, limits: &Limits) -> Command {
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

pub(super) fn run(
    command: &mut Command,
    limits: &Limits,
    stop: &AtomicBool,
) -> io::Result<Result<Output, Failure>> {
    watch(&mut Running::start(command.stdout(Stdio::piped()).stderr(Stdio::piped()))?, limits, stop)
}

/// A child that leads a process group, which ends with this value or with this process.
pub(crate) struct Running(pub Child, Option<Janitor>);

impl Running {
    pub fn start(command: &mut Command) -> io::Result<Self> {
        let mut running = Self(command.process_group(0).spawn()?, None);
        running.1 = Some(Janitor::of_group(&running.0)?);
        Ok(running)
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        // Both fail only if there is nothing left to end.
        let _ = killpg(Pid::from_raw(self.0.id().cast_signed()), Signal::SIGKILL);
        let _ = self.0.wait();
    }
}

fn watch(
    Running(child, _): &mut Running,
    limits: &Limits,
    stop: &AtomicBool,
) -> io::Result<Result<Output, Failure>> {
    let started = Instant::now();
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
        if started.elapsed() > limits.time || stop.load(Ordering::Relaxed) {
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
