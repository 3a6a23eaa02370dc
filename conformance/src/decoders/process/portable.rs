//! With the standard library alone, for Windows. Memory is not capped, and a program's own children
//! are not ended.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use super::{Output, STDERR_KEPT};
use crate::decoders::{Failure, Limits, parse};

const TICK: Duration = Duration::from_millis(2);

/// A command for `program`, with nothing on stdin.
pub(crate) fn command(program: impl AsRef<OsStr>, _: &Limits) -> Command {
    let mut command = Command::new(program);
    command.stdin(Stdio::null());
    command
}

/// A child that ends with this value.
pub(crate) struct Running(pub Child);

impl Running {
    pub fn start(command: &mut Command) -> io::Result<Self> {
        command.spawn().map(Self)
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        // Both fail only if it has ended already.
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// The output goes to files, which unlike pipes need no reader meanwhile.
pub(super) fn run(
    command: &mut Command,
    limits: &Limits,
    stop: &AtomicBool,
) -> io::Result<Result<Output, Failure>> {
    let (out, err) = (tempfile::tempfile()?, tempfile::tempfile()?);
    let mut child = Running::start(command.stdout(out.try_clone()?).stderr(err.try_clone()?))?;
    let started = Instant::now();
    loop {
        let status = child.0.try_wait()?;
        if out.metadata()?.len() > limits.output {
            return Ok(Err(parse::too_long(limits.output)));
        }
        if let Some(status) = status {
            let stderr = String::from_utf8_lossy(&tail(err, STDERR_KEPT as u64)?).trim().to_owned();
            return Ok(Ok(Output { status, stdout: tail(out, limits.output)?, stderr }));
        }
        if started.elapsed() > limits.time || stop.load(Ordering::Relaxed) {
            return Ok(Err(Failure::Timeout(limits.time)));
        }
        thread::sleep(TICK);
    }
}

fn tail(mut file: File, most: u64) -> io::Result<Vec<u8>> {
    file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(most)))?;
    let mut bytes = Vec::new();
    file.take(most).read_to_end(&mut bytes)?;
    Ok(bytes)
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    fn outcome(script: &str, time: Duration) -> Result<Output, Failure> {
        let limits = Limits { time, output: 100, ..Limits::default() };
        run(command("sh", &limits).args(["-c", script]), &limits, &AtomicBool::new(false)).unwrap()
    }

    #[test]
    fn it_gives_what_a_program_left_or_the_limit_that_it_broke() {
        let output = outcome("echo out; echo err >&2; exit 2", Limits::TIME).unwrap();
        assert_eq!((output.status.code(), &output.stdout[..]), (Some(2), &b"out\n"[..]));
        assert_eq!(output.stderr, "err");
        assert_eq!(outcome("printf %101s", Limits::TIME).err(), Some(parse::too_long(100)));
        assert_eq!(outcome("exec sleep 600", TICK).err(), Some(Failure::Timeout(TICK)));
    }
}
