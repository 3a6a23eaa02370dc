//! A JVM that puts questions to its Serviceability Agent, case after case.

use std::fs;
use std::io::{self, BufRead, BufReader, Write};
#[cfg(unix)]
use std::os::unix::fs::symlink;
#[cfg(windows)]
use std::os::windows::fs::symlink_file as symlink;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::atomic::Ordering;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use tempfile::TempDir;

use crate::decoders::process::{self, Running};
use crate::decoders::{Failure, Input};
use crate::text::{printable, shorten};

pub(super) const MODULE: &str = "jdk.hotspot.agent";
const SOURCES: [(&str, &str); 2] =
    [("Server.java", include_str!("Server.java")), ("Probe.java", include_str!("Probe.java"))];
const PACKAGES: [&str; 8] =
    ["", ".classfile", ".debugger", ".gc.shared", ".memory", ".oops", ".runtime", ".utilities"];
/// These only shorten the start.
const QUICK: [&str; 2] = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"];
/// The files that a core names by a relative path, and the core.
const FILES: [&str; 4] = ["core", "java", "libjvm.so", "ld.so"];
/// SA leaves a thread behind for each core, and with it all its classes.
const CASES: usize = 24;
const TICK: Duration = Duration::from_millis(20);
/// Characters of what a JVM or its compiler says as it fails.
const SHOWN: usize = 2048;

/// Compiles the Java side into `classes`, with the JDK at `home`.
pub(super) fn compile(home: &Path, classes: &Path) -> Result<(), String> {
    let mut javac = Command::new(home.join("bin/javac"));
    javac.args(QUICK.map(|option| format!("-J{option}"))).args(["--add-modules", MODULE]);
    for package in PACKAGES {
        javac.arg(format!("--add-exports={MODULE}/sun.jvm.hotspot{package}=ALL-UNNAMED"));
    }
    for (name, text) in SOURCES {
        fs::write(classes.join(name), text).map_err(|error| format!("{name}: {error}"))?;
        javac.arg(name);
    }
    let output = javac.current_dir(classes).output().map_err(|it| format!("bin/javac: {it}"))?;
    let errors = printable(&shorten(&String::from_utf8_lossy(&output.stderr), SHOWN));
    let unknown = || format!("its Serviceability Agent has an API that is not known:\n{errors}");
    output.status.success().then_some(()).ok_or_else(unknown)
}

pub(super) struct Server {
    jvm: Running,
    lines: Receiver<Vec<u8>>,
    /// Its working directory, since a JVM cannot move to a fixture's.
    dir: TempDir,
    asked: usize,
}

impl Server {
    /// Starts one with the compiled `classes`, and perhaps a `patch` of SA's module.
    pub fn start(
        home: &Path,
        classes: &Path,
        patch: Option<&Path>,
        input: &Input,
    ) -> io::Result<Self> {
        let dir = TempDir::new_in(classes)?;
        // SA checks the header of the CDS archive that a fixture names, and reads none of the rest.
        symlink(home.join("lib/server/classes.jsa"), dir.path().join("classes.jsa"))?;
        let mut java = process::command(home.join("bin/java"), input.limits());
        java.args(QUICK).args(["-Xmx512m", "--add-modules", MODULE]);
        java.args(patch.map(|it| format!("--patch-module={MODULE}={}", it.display())));
        // Older releases neither need this option nor know it.
        java.args(["-XX:+IgnoreUnrecognizedVMOptions", "--enable-native-access=ALL-UNNAMED"]);
        java.arg("-Dsun.jvm.hotspot.runtime.VM.disableVersionCheck=true");
        java.arg("-cp").arg(classes).arg("Server").current_dir(&dir).env_remove("SA_ALTROOT");
        let (output, pipe) = io::pipe()?;
        java.stdin(Stdio::piped()).stdout(pipe.try_clone()?).stderr(pipe);
        let jvm = Running::start(&mut java)?;
        let (sender, lines) = mpsc::sync_channel(1);
        thread::Builder::new().spawn(move || {
            let mut lines = BufReader::new(output).split(b'\n').map_while(Result::ok);
            lines.try_for_each(|line| sender.send(line))
        })?;
        Ok(Self { jvm, lines, dir, asked: 0 })
    }

    pub fn is_spent(&self) -> bool {
        self.asked >= CASES
    }

    /// Gives the JSON that answers `question` about the input's fixture. After a failure the server
    /// is of no more use.
    pub fn ask(&mut self, input: &Input, question: &str) -> Result<Vec<u8>, Failure> {
        self.link(input.dir()).map_err(|error| Failure::NotStarted(format!("jhsdb: {error}")))?;
        self.asked += 1;
        // If it has died, that shows below.
        let _ = self.jvm.0.stdin.as_ref().map(|mut stdin| writeln!(stdin, "{question}"));
        let (started, time) = (Instant::now(), input.limits().time);
        let mut said = String::new();
        while started.elapsed() < time && !input.stop.load(Ordering::Relaxed) {
            match self.lines.recv_timeout(TICK) {
                Ok(line) => match line.strip_prefix(b"answer ") {
                    Some(answer) => return Ok(answer.to_vec()),
                    None if said.len() < SHOWN => {
                        said.extend([&String::from_utf8_lossy(&line), "\n"])
                    }
                    None => {}
                },
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => return Err(self.death(&said)),
            }
        }
        Err(Failure::Timeout(time))
    }

    fn link(&self, fixture: &Path) -> io::Result<()> {
        FILES.iter().try_for_each(|name| {
            let link = self.dir.path().join(name);
            if self.asked > 0 {
                fs::remove_file(&link)?;
            }
            symlink(fixture.join(name), link)
        })
    }

    fn death(&mut self, said: &str) -> Failure {
        let status = self.jvm.0.wait().map_or_else(|it| it.to_string(), |it| it.to_string());
        Failure::Crash(format!("{status}\n{}", said.trim()))
    }
}
