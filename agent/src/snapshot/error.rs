//! Why a snapshot failed.

use std::io;
use std::path::PathBuf;

/// Why no core was written. In every case the process is left as it was found.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum SnapshotError {
    /// No process has this id.
    #[error("there is no process {0}; `jcmd -l` lists the running JVMs")]
    NoSuchProcess(u32),
    /// The process ended before its core was complete.
    #[error("process {0} has exited, so there is no core to take")]
    Exited(u32),
    /// The kernel does not let the caller trace the process.
    #[error("cannot trace process {pid}: {advice}")]
    #[non_exhaustive]
    NotPermitted {
        /// The process.
        pid: u32,
        /// The likely cause, and the setting to change.
        advice: String,
    },
    /// A thread is stuck in the kernel.
    #[error(
        "thread {thread} of process {pid} did not stop, so the others were released; \
         it may be waiting for a disk or a network file system, so try again later"
    )]
    #[non_exhaustive]
    WouldNotStop {
        /// The process.
        pid: u32,
        /// The thread.
        thread: i32,
    },
    /// The state of the process could not be read.
    #[error("cannot read the {what} of process {pid}: {cause}")]
    #[non_exhaustive]
    Read {
        /// The process.
        pid: u32,
        /// What was being read.
        what: &'static str,
        /// What the system said.
        cause: io::Error,
    },
    /// The output path names something that must not be replaced.
    #[error("will not replace {}, which is {what}; choose another name", path.display())]
    #[non_exhaustive]
    WouldReplace {
        /// The output path.
        path: PathBuf,
        /// What is there.
        what: &'static str,
    },
    /// The core could not be written.
    #[error("cannot write {}: {cause}; {}", path.display(), next_step(cause))]
    #[non_exhaustive]
    Write {
        /// The output path.
        path: PathBuf,
        /// What the system said.
        cause: io::Error,
    },
}

fn next_step(cause: &io::Error) -> &'static str {
    match cause.kind() {
        io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => {
            "the process runs on; choose a disk with room for its resident memory"
        }
        io::ErrorKind::FileTooLarge => {
            "the process runs on; raise `ulimit -f` or choose another file system"
        }
        _ => "choose a folder that exists and that you may write to",
    }
}
