//! Writes an ELF core of a running process, which then runs on.
//!
//! ```no_run
//! let snapshot = zgc_agent::snapshot::write(4242, "service.core".as_ref(), |_, _| {})?;
//! println!("the process stood still for {:?}", snapshot.pause);
//! # Ok::<(), zgc_agent::snapshot::SnapshotError>(())
//! ```

mod copy;
mod draft;
mod elf;
mod error;
mod freeze;
mod launch;
mod libraries;
mod maps;
mod notes;
mod output;
mod plan;
mod process;

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::LazyLock;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};
use std::{panic, thread};

use nix::unistd::{SysconfVar, sysconf};

use copy::Progress;
pub use error::SnapshotError;
use freeze::{Frozen, NoSuspend};
pub use launch::{LaunchError, write_new_jvm};
use libraries::Libraries;
use output::Output;
use plan::Plan;
use process::Process;

/// The kernel's page size.
static PAGE: LazyLock<u64> = LazyLock::new(|| {
    sysconf(SysconfVar::PAGE_SIZE).ok().flatten().map_or(4096, i64::cast_unsigned)
});
const PROGRESS_INTERVAL: Duration = Duration::from_millis(100);

/// What [`write()`] did.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Snapshot {
    /// How long the process stood still.
    pub pause: Duration,
    /// The number of threads in the core.
    pub threads: usize,
    /// The length of the file, holes included.
    pub file_bytes: u64,
    /// The bytes of memory written. Pages of zeros are holes, and do not count.
    pub stored_bytes: u64,
    /// The bytes that the kernel would not read, such as those mapped past the end of a file. The
    /// core records them as absent.
    pub unreadable_bytes: u64,
}

/// Stops every thread of process `pid`, writes its core to `path`, and lets it run on.
///
/// The process runs on whatever becomes of the caller, since the kernel releases the threads of a
/// tracer that dies. The file appears whole or not at all, readable by its owner alone.
///
/// `progress` is called now and then with the bytes done and the bytes in all. The process does
/// not wait for it.
pub fn write(
    pid: u32,
    path: &Path,
    mut progress: impl FnMut(u64, u64),
) -> Result<Snapshot, SnapshotError> {
    let process = Process::find(pid)?;
    let output = Output::create(path, &process)?;
    let counters = Progress::default();
    let no_suspend = NoSuspend::new();
    let snapshot = thread::scope(|scope| {
        let (running, finished) = mpsc::channel::<()>();
        // The tracer is a thread of its own, as its exit releases even threads that never stopped.
        let tracer = scope.spawn(|| {
            let _running = running;
            dump(&process, &output, &counters)
        });
        while finished.recv_timeout(PROGRESS_INTERVAL) == Err(RecvTimeoutError::Timeout) {
            let (done, total) = counters.get();
            progress(done, total);
        }
        tracer.join().unwrap_or_else(|payload| panic::resume_unwind(payload))
    })?;
    drop(no_suspend);
    output.publish()?;
    Ok(snapshot)
}

fn dump(
    process: &Process,
    output: &Output,
    progress: &Progress,
) -> Result<Snapshot, SnapshotError> {
    let libraries = Libraries::open(process);
    let started = Instant::now();
    let frozen = Frozen::stop(process)?;
    let threads = frozen.registers()?;
    // The main thread may have exited, and then only the others lead to the memory.
    let process = &process.through(threads.first().ok_or(process.exited())?.id);
    let mappings = maps::parse(&process.read("smaps")?);
    let notes = notes::encode(process, &threads, &mappings)?;
    let head_size = elf::head_size(mappings.len(), notes.len());
    let mut plan = Plan::new(process, &mappings, &libraries, head_size)?;
    progress.expect(&plan.pieces);
    progress.expect(&plan.later);
    let mut copied = copy::run(process, &plan.pieces, output, progress)?;
    // A process that was killed meanwhile reads as empty in places, rather than failing.
    frozen.registers()?;
    drop(frozen);
    let pause = started.elapsed();

    copied.add(copy::run(process, &plan.later, output, progress)?);
    let unreadable_bytes = plan.cut_at(&copied.unreadable);
    write_head(output.file(), &plan, &notes).map_err(|source| output.error(source))?;
    Ok(Snapshot {
        pause,
        threads: threads.len(),
        file_bytes: plan.file_size,
        stored_bytes: copied.stored,
        unreadable_bytes,
    })
}

fn write_head(file: &File, plan: &Plan, notes: &[u8]) -> std::io::Result<()> {
    file.write_all_at(&elf::head(&plan.segments, notes), 0)?;
    file.set_len(plan.file_size)
}
