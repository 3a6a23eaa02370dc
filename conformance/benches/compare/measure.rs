//! Clocks and gauges.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::path::Path;
use std::process::{Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use nix::fcntl::{PosixFadviseAdvice, posix_fadvise};

use crate::Bench;

const BLOCK: usize = 1 << 20;

pub fn time<T>(work: impl FnOnce() -> T) -> Duration {
    let started = Instant::now();
    let _kept_until_timed = work();
    started.elapsed()
}

/// The time of a whole process, which must succeed.
pub fn time_command(command: &mut Command) -> Duration {
    time(|| crate::support::run(command))
}

/// The processor time of a whole process and its threads, which other work disturbs less.
pub fn processor_time(command: &mut Command) -> Duration {
    const TICK: Duration = Duration::from_millis(10);
    let of_children = || -> u32 {
        let stat = fs::read_to_string("/proc/self/stat").unwrap();
        // `cutime` and `cstime`, counted from the end of the program's name.
        let fields = stat.rsplit_once(')').unwrap().1.split_whitespace();
        fields.skip(13).take(2).map(|ticks| ticks.parse::<u32>().unwrap()).sum()
    };
    let before = of_children();
    crate::support::run(command);
    TICK * (of_children() - before)
}

/// The time of a command that writes `output`, which is removed afterwards.
pub fn time_writing(command: &mut Command, output: &Path) -> Duration {
    let time = time_command(command);
    remove(output);
    time
}

impl Bench {
    pub fn median(&self, mut run: impl FnMut() -> Duration) -> Duration {
        self.medians([&mut run])[0]
    }

    /// The runs take turns, so that a slow spell of the machine falls on both sides of a ratio.
    pub fn medians<const N: usize>(
        &self,
        mut runs: [&mut dyn FnMut() -> Duration; N],
    ) -> [Duration; N] {
        let rounds: Vec<_> = (0..self.runs).map(|_| runs.each_mut().map(|run| run())).collect();
        std::array::from_fn(|side| {
            let mut times: Vec<_> = rounds.iter().map(|round| round[side]).collect();
            times.sort();
            times[times.len() / 2]
        })
    }
}

/// Removes a file or a folder, if there is one.
pub fn remove(path: &Path) {
    if path.is_dir() {
        fs::remove_dir_all(path).unwrap();
    } else if path.exists() {
        fs::remove_file(path).unwrap();
    }
}

/// A size from `/proc/PID/status`, such as `VmRSS`.
pub fn memory_of(pid: u32, gauge: &str) -> Option<u64> {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    let line = status.lines().find(|line| line.starts_with(gauge))?;
    Some(line.split_whitespace().nth(1)?.parse::<u64>().ok()? << 10)
}

/// The most anonymous memory that a command had resident, sampled every millisecond.
pub fn peak_own_memory(command: &mut Command) -> u64 {
    let mut child = command.stdout(Stdio::null()).spawn().unwrap();
    let mut peak = 0;
    while child.try_wait().unwrap().is_none() {
        peak = peak.max(memory_of(child.id(), "RssAnon").unwrap_or(0));
        thread::sleep(Duration::from_millis(1));
    }
    assert!(child.wait().unwrap().success(), "{command:?}");
    peak
}

/// The time to copy `memory` into a new file.
pub fn time_plain_write(path: &Path, memory: &[u8]) -> Duration {
    remove(path);
    time(|| {
        let mut file = File::create(path).unwrap();
        memory.chunks(BLOCK).for_each(|block| file.write_all(block).unwrap());
    })
}

/// As [`time_plain_write`], and removes the file.
pub fn time_passing_write(path: &Path, memory: &[u8]) -> Duration {
    let time = time_plain_write(path, memory);
    remove(path);
    time
}

pub fn time_plain_read(path: &Path) -> Duration {
    let mut block = vec![0; BLOCK];
    let mut file = File::open(path).unwrap();
    time(|| while file.read(&mut block).unwrap() > 0 {})
}

/// Drops one file from the page cache.
pub fn make_cold(path: &Path) {
    let file = File::open(path).unwrap();
    file.sync_all().unwrap();
    posix_fadvise(&file, 0, 0, PosixFadviseAdvice::POSIX_FADV_DONTNEED).unwrap();
}
