//! A JVM that runs only in short bursts, so that it takes no processor time from the checks.

use std::path::PathBuf;
use std::time::{Duration, Instant};
use std::{fs, thread};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::programs::Run;
use crate::support::{Jvm, scratch};

/// Processor time that a JVM gets between two snapshots, in the kernel's ticks of 10 ms.
const BURST_TICKS: u64 = 3;
/// The longest wait for that, since a JVM may be asleep.
const BURST_LIMIT: Duration = Duration::from_secs(1);
const POLL_INTERVAL: Duration = Duration::from_millis(2);

const STOPPED: char = 'T';
const DEAD: char = 'Z';

pub struct Subject<'a> {
    run: &'a Run,
    jvm: Jvm,
    folder: PathBuf,
}

impl<'a> Subject<'a> {
    pub fn start(run: &'a Run) -> Self {
        let folder = scratch(&format!("soak-{}", run.name.replace('/', "-")));
        Self { run, jvm: run.start(&folder), folder }
    }

    pub fn next_snapshot(&mut self) -> PathBuf {
        self.burst();
        // A file that replaces another is written to the disk at once. There is none at first.
        let _ = fs::remove_file(self.folder.join("core"));
        self.jvm.snapshot("core")
    }

    /// Lets the JVM run a little. One that has run out of its small heap is started again.
    pub fn burst(&mut self) {
        let (started, goal) = (Instant::now(), self.state_and_ticks().1 + BURST_TICKS);
        self.jvm.signal(Signal::SIGCONT);
        while self.state_and_ticks().1 < goal && started.elapsed() < BURST_LIMIT {
            thread::sleep(POLL_INTERVAL);
        }
        self.jvm.signal(Signal::SIGSTOP);
        while ![STOPPED, DEAD].contains(&self.state_and_ticks().0) {
            thread::sleep(POLL_INTERVAL);
        }
        if self.state_and_ticks().0 == DEAD {
            self.jvm.await_line("Terminating due to java.lang.OutOfMemoryError: Java heap space");
            println!("{}: the JVM ran out of memory, and is started again", self.run.name);
            self.jvm = self.run.start(&self.folder);
            self.burst();
        }
    }

    /// Ends the JVM and removes its files. After a panic they stay, with its messages.
    pub fn finish(self) {
        drop(self.jvm);
        fs::remove_dir_all(self.folder).unwrap();
    }

    /// Sends a fatal signal to the last activity's thread, and gives the core that the kernel writes.
    pub fn crash(self) -> PathBuf {
        let name = self.run.activities().pop().unwrap();
        let mut tasks = fs::read_dir(format!("/proc/{}/task", self.jvm.id())).unwrap().flatten();
        let is_named = |task: &fs::DirEntry| {
            fs::read_to_string(task.path().join("comm")).is_ok_and(|comm| comm.trim_end() == name)
        };
        let id = tasks.find(is_named).unwrap().file_name().to_str().unwrap().parse().unwrap();
        self.jvm.signal(Signal::SIGCONT);
        // A signal for the process goes first to the thread by whose id it was sent.
        kill(Pid::from_raw(id), Signal::SIGILL).unwrap();
        self.jvm.await_core()
    }

    fn state_and_ticks(&self) -> (char, u64) {
        /// The places of `utime` and `stime` after the program's name.
        const TIMES: [usize; 2] = [11, 12];
        let stat = fs::read_to_string(format!("/proc/{}/stat", self.jvm.id())).unwrap();
        let fields: Vec<&str> = stat.rsplit_once(") ").unwrap().1.split(' ').collect();
        let ticks = TIMES.iter().map(|&place| fields[place].parse::<u64>().unwrap()).sum();
        (fields[0].parse().unwrap(), ticks)
    }
}
