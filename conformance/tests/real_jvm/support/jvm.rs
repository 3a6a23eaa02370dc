//! A running JVM, which ends with the value that stands for it.

use std::fs;
use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use super::{Config, Histogram, Jdk, agent_program, classes, gdb, run};

/// Far longer than any step takes on a busy machine. It only turns a hang into a failure.
const PATIENCE: Duration = Duration::from_secs(180);

/// Threads are looked at one by one, so a single look can miss one waking another.
const QUIET_LOOKS: u32 = 3;

const COMMON_FLAGS: &[&str] = &[
    "-XX:+UnlockExperimentalVMOptions",
    "-XX:+UnlockDiagnosticVMOptions",
    "-Xmx256m",
    // Nothing may touch the heap between a snapshot and the histogram that it is compared with.
    "-Xbatch",
    "-XX:-UseDynamicNumberOfCompilerThreads",
    "-XX:-ZProactive",
    "-XX:+StartAttachListener",
    "--add-opens=java.base/java.nio=ALL-UNNAMED",
];

/// How to start a JVM.
pub struct Launch {
    pub jdk: Jdk,
    pub collector: &'static str,
    pub flags: Vec<String>,
    /// The main class and its arguments.
    pub program: Vec<String>,
}

impl Launch {
    /// `workload.Main`, with a list of `nodes`.
    pub fn new(config: Config, nodes: u64) -> Self {
        Self {
            jdk: config.jdk(),
            collector: "-XX:+UseZGC",
            flags: config.flags.iter().map(|&flag| flag.into()).collect(),
            program: vec!["workload.Main".into(), nodes.to_string()],
        }
    }

    pub fn flags(mut self, flags: &[&str]) -> Self {
        self.flags.extend(flags.iter().map(|&flag| flag.into()));
        self
    }

    /// Starts it in `folder`, and waits until the program is ready.
    pub fn start(&self, folder: &Path) -> Jvm {
        let jvm = self.spawn(folder);
        jvm.await_line("ready");
        jvm.await_rest();
        jvm
    }

    /// Runs it under gdb, which carries out `script`. The program gets `input`, and then its end.
    pub fn debug(&self, folder: &Path, script: &[&str], input: &str) -> String {
        fs::write(folder.join("input"), input).unwrap();
        let mut gdb = gdb(script);
        gdb.arg("--args").arg(self.jdk.home.join("bin/java")).args(self.arguments());
        let input = fs::File::open(folder.join("input")).unwrap();
        run(with_cores(&gdb).current_dir(folder).stdin(input))
    }

    fn arguments(&self) -> Vec<&str> {
        let mut arguments = [COMMON_FLAGS, &[self.collector]].concat();
        arguments.extend(self.flags.iter().map(String::as_str));
        arguments.extend(["-cp", classes().to_str().unwrap()]);
        arguments.extend(self.program.iter().map(String::as_str));
        arguments
    }

    /// Starts it in `folder`, and does not wait.
    pub fn spawn(&self, folder: &Path) -> Jvm {
        self.spawn_with(folder, None)
    }

    /// As [`Self::spawn`], with a library for `LD_PRELOAD`.
    pub fn spawn_with(&self, folder: &Path, preload: Option<&Path>) -> Jvm {
        let mut java = Command::new(self.jdk.home.join("bin/java"));
        let mut child = with_cores(java.args(self.arguments()))
            .envs(preload.map(|library| ("LD_PRELOAD", library)))
            .current_dir(folder)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(fs::File::create(folder.join("stderr")).unwrap())
            .spawn()
            .unwrap();
        let output = BufReader::new(child.stdout.take().unwrap());
        let (sender, lines) = mpsc::channel();
        thread::spawn(move || {
            output.lines().map_while(Result::ok).try_for_each(|l| sender.send(l))
        });
        Jvm { child, lines, jdk: self.jdk.clone(), folder: folder.to_owned() }
    }
}

/// The same command, with the size limit on cores lifted.
fn with_cores(command: &Command) -> Command {
    let mut shell = Command::new("sh");
    shell.args(["-c", r#"ulimit -c "$(ulimit -H -c)"; exec "$@""#, "sh"]);
    shell.arg(command.get_program()).args(command.get_args());
    shell
}

/// The core that the kernel left in `folder`.
pub fn kernel_core(folder: &Path) -> PathBuf {
    let is_core = |path: &PathBuf| path.file_stem().is_some_and(|stem| stem == "core");
    let core = fs::read_dir(folder).unwrap().map(|file| file.unwrap().path()).find(is_core);
    core.expect("the kernel wrote no core; this needs `sysctl kernel.core_pattern=core`")
}

pub struct Jvm {
    child: Child,
    lines: Receiver<String>,
    jdk: Jdk,
    folder: PathBuf,
}

impl Jvm {
    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// Gives the program a command, without waiting for it.
    pub fn send(&self, command: &str) {
        writeln!(self.child.stdin.as_ref().unwrap(), "{command}").unwrap();
    }

    pub fn perform(&self, command: &str) {
        self.send(command);
        self.await_line("done");
        self.await_rest();
    }

    /// Waits until no thread runs or wants to. After its answer the program has yet to reach its
    /// next read, and the JVM may have references to process.
    fn await_rest(&self) {
        let is_asleep = |task: io::Result<fs::DirEntry>| {
            let stat = fs::read_to_string(task.unwrap().path().join("stat")).unwrap_or_default();
            stat.rsplit_once(") ").is_some_and(|(_, fields)| fields.starts_with('S'))
        };
        let (started, mut quiet_looks) = (Instant::now(), 0);
        while quiet_looks < QUIET_LOOKS {
            assert!(started.elapsed() < PATIENCE, "{} never rests", self.folder.display());
            thread::sleep(Duration::from_millis(1));
            let quiet = fs::read_dir(format!("/proc/{}/task", self.id())).unwrap().all(is_asleep);
            quiet_looks = if quiet { quiet_looks + 1 } else { 0 };
        }
    }

    pub fn next_line(&self) -> String {
        self.lines.recv_timeout(PATIENCE).unwrap_or_else(|error| {
            if error == RecvTimeoutError::Timeout {
                self.snapshot("hung.core");
            }
            let stderr = fs::read_to_string(self.folder.join("stderr")).unwrap_or_default();
            panic!("the JVM in {} fell silent ({error}):\n{stderr}", self.folder.display())
        })
    }

    pub fn await_line(&self, wanted: &str) {
        while self.next_line() != wanted {}
    }

    pub fn jcmd(&self, arguments: &[&str]) -> String {
        run(self.jdk.tool("jcmd").arg(self.id().to_string()).args(arguments))
    }

    /// The JVM's own histogram. Taking it heals every pointer.
    pub fn histogram(&self) -> Histogram {
        let text = self.jcmd(&["GC.class_histogram", "-all"]);
        fs::write(self.folder.join("histo"), &text).unwrap();
        Histogram::parse(&text)
    }

    pub fn signal(&self, signal: Signal) {
        kill(Pid::from_raw(self.id().cast_signed()), signal).unwrap();
    }

    /// Runs `zgc-agent snapshot`, and returns the core.
    pub fn snapshot(&self, name: &str) -> PathBuf {
        let core = self.folder.join(name);
        let pid = self.id().to_string();
        run(Command::new(agent_program()).args(["snapshot", &pid, "-o"]).arg(&core));
        core
    }

    /// Kills the JVM, and returns the core that the kernel wrote.
    pub fn abort(self) -> PathBuf {
        self.signal(Signal::SIGABRT);
        self.await_core()
    }

    /// Waits for the JVM to die, and returns the core that the kernel wrote.
    pub fn await_core(mut self) -> PathBuf {
        while self.lines.recv_timeout(PATIENCE).is_ok() {}
        // A JVM that has not died ends with its input, which this closes.
        let status = self.child.wait().unwrap();
        assert!(status.core_dumped(), "the JVM ended with {status}, and without a core");
        kernel_core(&self.folder)
    }
}

impl Drop for Jvm {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
