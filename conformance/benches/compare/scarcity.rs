//! The row about a core that is larger than memory.
//!
//! A cgroup would need rights over the machine. Instead the benchmark plays the kernel's part for
//! one file: whenever more of the core is cached than the limit allows, it evicts the next stretch.

#![allow(unsafe_code, reason = "counts and evicts the pages of another process")]

use std::fs::{self, File};
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{io, thread};

use nix::fcntl::{PosixFadviseAdvice, posix_fadvise};
use nix::libc;

use crate::Bench;
use crate::measure::{make_cold, remove, time_command, time_plain_read, time_plain_write};
use crate::reading::{Walk, totals};
use crate::table::{Figure::Bytes, Target, row};

const PAGE: u64 = 4096;
const STRETCH: u64 = 8 << 20;
const CHECK_INTERVAL: Duration = Duration::from_millis(5);
const TIME_LIMIT: Duration = Duration::from_secs(300);
/// The number of `cachestat` on x86-64, which Linux has had since 6.5.
const SYS_CACHESTAT: libc::c_long = 451;

pub fn cold_core(bench: &Bench) {
    let core = bench.core("random", bench.objects * 10);
    let (plain, used) = (bench.folder.join("plain"), totals(&core).used.0);
    time_plain_write(&plain, &vec![1; used as usize]);

    for walk in Walk::BOTH {
        let what = format!("`{}`, large heap, cold cache", walk.name());
        let dump = matches!(walk, Walk::Hprof).then(|| {
            time_command(&mut walk.command(bench, &core));
            fs::read(bench.dump()).unwrap()
        });
        let mut which = format!("one cold read of {}, the used heap", Bytes(used));
        which.extend(dump.iter().map(|it| format!(", and a write of {}", Bytes(it.len() as u64))));
        let mut ours = || {
            remove(&bench.dump());
            make_cold(&core);
            walk.time(bench, &core)
        };
        let mut floor = || {
            make_cold(&plain);
            let write = dump.iter().map(|dump| time_plain_write(&bench.dump(), dump));
            time_plain_read(&plain) + write.sum::<Duration>()
        };
        let [ours, floor] = bench.medians([&mut ours, &mut floor]);
        row(&what, ours, floor, &which, Target::AtMostTimes(2.0));
        remove(&bench.dump());

        make_cold(&core);
        let limit = used / 2;
        let (time, peak) = run_within(&mut walk.command(bench, &core), &core, limit);
        let ending = if time < TIME_LIMIT { "" } else { ", **unfinished**" };
        let what = format!("{what} limited to {} (peak {}){ending}", Bytes(limit), Bytes(peak));
        row(&what, time, floor, &which, Target::None);
        remove(&bench.dump());
    }
    remove(&plain);
}

/// Returns the time that `command` took, and the most of `core` that was seen cached.
fn run_within(command: &mut Command, core: &Path, limit: u64) -> (Duration, u64) {
    let file = File::open(core).unwrap();
    let stretches = (0..file.metadata().unwrap().len()).step_by(STRETCH as usize);
    let mut hand = stretches.clone().cycle();
    let (started, mut peak) = (Instant::now(), 0);
    let mut child = command.stdout(Stdio::null()).spawn().unwrap();
    while child.try_wait().unwrap().is_none() && started.elapsed() < TIME_LIMIT {
        peak = peak.max(cached_bytes(&file));
        if let Some(base) = mapping_of(child.id(), core) {
            let mut one_turn = hand.by_ref().take(stretches.size_hint().0);
            while cached_bytes(&file) > limit
                && let Some(offset) = one_turn.next()
            {
                evict(child.id(), &file, base, offset);
            }
        }
        thread::sleep(CHECK_INTERVAL);
    }
    let time = started.elapsed();
    child.kill().unwrap();
    assert!(child.wait().unwrap().success() || time >= TIME_LIMIT, "{command:?}");
    (time, peak)
}

/// The address at which a process has mapped the start of `core`.
fn mapping_of(pid: u32, core: &Path) -> Option<u64> {
    let maps = fs::read_to_string(format!("/proc/{pid}/maps")).ok()?;
    let line = maps.lines().find(|line| line.ends_with(core.to_str().unwrap()))?;
    u64::from_str_radix(line.split_once('-')?.0, 16).ok()
}

fn cached_bytes(file: &File) -> u64 {
    let (whole_file, mut counts) = ([0u64; 2], [0u64; 5]);
    // SAFETY: the arrays have the sizes of `struct cachestat_range` and `struct cachestat`.
    let status = unsafe {
        libc::syscall(SYS_CACHESTAT, file.as_raw_fd(), whole_file.as_ptr(), counts.as_mut_ptr(), 0)
    };
    assert_eq!(status, 0, "this row needs Linux 6.5: {}", io::Error::last_os_error());
    counts[0] * PAGE
}

/// Takes one stretch of the file away from the process, and then out of the cache.
fn evict(pid: u32, file: &File, base: u64, offset: u64) {
    let length = STRETCH.min(file.metadata().unwrap().len() - offset);
    let range = libc::iovec { iov_base: (base + offset) as _, iov_len: length as usize };
    // SAFETY: the descriptor is new, and paging out changes no contents in the other process.
    let status = unsafe {
        let process = libc::syscall(libc::SYS_pidfd_open, pid, 0);
        assert!(process >= 0, "{}", io::Error::last_os_error());
        let process = OwnedFd::from_raw_fd(process as i32);
        let advice = libc::MADV_PAGEOUT;
        libc::syscall(libc::SYS_process_madvise, process.as_raw_fd(), &range, 1usize, advice, 0)
    };
    let refused = status < 0 && io::Error::last_os_error().raw_os_error() == Some(libc::EPERM);
    assert!(!refused, "this row needs CAP_SYS_NICE");
    let unwanted = PosixFadviseAdvice::POSIX_FADV_DONTNEED;
    posix_fadvise(file, offset.cast_signed(), length.cast_signed(), unwanted).unwrap();
}
