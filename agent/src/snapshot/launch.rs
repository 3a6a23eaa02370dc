//! Starts a JVM only to take its core.

use std::ffi::OsString;
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use super::{Snapshot, SnapshotError};

const OPTIONS: [&str; 3] = ["-XX:+UnlockExperimentalVMOptions", "-XX:+UseZGC", "-Xmx64m"];
/// Every JDK has keytool, which here does nothing but wait for its input to close.
const PROGRAM: [&str; 3] = ["-showversion", "sun.security.tools.keytool.Main", "-printcert"];
/// The version is printed once the JVM has started.
const VERSION_LINE: &str = " version \"";
const TIME_LIMIT: Duration = Duration::from_secs(120);
/// Of what a JVM says, only so many lines are kept.
const LINES_KEPT: usize = 10;

/// Why [`write_new_jvm`] wrote no core.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum LaunchError {
    /// The program did not start.
    #[error("cannot run {}: {source}; name the folder that has bin/java", java.display())]
    #[non_exhaustive]
    NoJava {
        /// The program.
        java: PathBuf,
        /// What went wrong.
        source: io::Error,
    },
    /// The JVM refused its options. It has no ZGC, for example.
    #[error("the JVM did not start with ZGC; it said:\n{0}")]
    Refused(String),
    /// The JVM hung.
    #[error("the JVM did not start within {} s; give a core of it", TIME_LIMIT.as_secs())]
    TimedOut,
    /// The JVM ran, but its core could not be taken.
    #[error(transparent)]
    Snapshot(#[from] SnapshotError),
}

/// Starts the JDK at `home` with ZGC and `options`, writes its core to `path`, and ends it.
pub fn write_new_jvm(
    home: &Path,
    options: &[OsString],
    path: &Path,
) -> Result<Snapshot, LaunchError> {
    let java = home.join("bin/java");
    let no_java = |source| LaunchError::NoJava { java: java.clone(), source };
    let (output, input) = io::pipe().map_err(no_java)?;
    let mut jvm = Command::new(&java)
        .args(OPTIONS)
        .args(options)
        .args(PROGRAM)
        .stdin(Stdio::piped())
        .stdout(input.try_clone().map_err(no_java)?)
        .stderr(input)
        .spawn()
        .map_err(no_java)?;
    let (sender, receiver) = mpsc::channel();
    thread::spawn(move || sender.send(await_start(BufReader::new(output))));
    let snapshot = match receiver.recv_timeout(TIME_LIMIT) {
        Ok(Ok(())) => super::write(jvm.id(), path, |_, _| {}).map_err(LaunchError::from),
        Ok(Err(said)) => Err(LaunchError::Refused(said)),
        Err(RecvTimeoutError::Timeout | RecvTimeoutError::Disconnected) => {
            Err(LaunchError::TimedOut)
        }
    };
    // With its input closed it ends by itself, and removes its files in /tmp.
    if matches!(snapshot, Err(LaunchError::TimedOut)) {
        _ = jvm.kill();
    }
    _ = jvm.wait();
    snapshot
}

/// Reads until the JVM has started. If it ends instead, the error is what it said.
fn await_start(output: impl BufRead) -> Result<(), String> {
    let mut said = Vec::new();
    for line in output.split(b'\n').map_while(Result::ok) {
        let line = String::from_utf8_lossy(&line).into_owned();
        if line.contains(VERSION_LINE) {
            return Ok(());
        }
        said.extend((said.len() < LINES_KEPT).then_some(line));
    }
    Err(said.join("\n"))
}
