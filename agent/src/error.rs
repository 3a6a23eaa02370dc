//! Why a file cannot be decoded at all.

use std::io;
use std::path::PathBuf;

use crate::address::Absent;
use crate::damage::{Damage, DamageKind, DamageLog};

/// Why a file cannot be decoded at all. Each message names the cause and the next step.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A file could not be read or written.
    #[error("cannot {action} {}: {source}", path.display())]
    #[non_exhaustive]
    Io {
        /// What was tried.
        action: &'static str,
        /// The file.
        path: PathBuf,
        /// The system's reason.
        source: io::Error,
    },
    /// The file is something other than a core.
    #[error("this is {what}, not a core dump; {advice}")]
    #[non_exhaustive]
    NotACore {
        /// What it is.
        what: &'static str,
        /// What to do about it.
        advice: &'static str,
    },
    /// The core is of another CPU architecture.
    #[error("this is a core of {0}; only Linux cores of x86-64 and AArch64 can be decoded")]
    Architecture(String),
    /// The process was no HotSpot JVM.
    #[error("this is a core of {0}, not of a HotSpot JVM; give the core of a JVM that ran ZGC")]
    NotHotSpot(String),
    /// The JVM ran another collector.
    #[error("this JVM ran {0}, not ZGC; `jhsdb jmap` of the same JDK can read its core")]
    NotZgc(String),
    /// The JVM had not yet set up its heap and its first classes.
    #[error("the JVM was still starting and had not set up its heap; take the core later")]
    StillStarting,
    /// The JVM's ZGC is of a layout that this release does not know.
    #[error(
        "{0} has a ZGC layout that this release does not know; it reads JDK 11 to 15, and 17 and later"
    )]
    UnknownLayout(String),
    /// The JVM is newer than any that this release knows, and differs too much to be read.
    #[error(
        "JDK {release} is newer than this release knows, and has changed {}; \
         use a newer zgc-agent{}",
        .suspects.as_deref().unwrap_or("what the agent relies on"),
        listed(.found)
    )]
    #[non_exhaustive]
    Changed {
        /// Its feature release.
        release: u32,
        /// The structures that the failed checks are about.
        suspects: Option<String>,
        /// Those checks.
        found: DamageLog,
    },
    /// The core lacks parts of libjvm.so, and no matching file was found.
    #[error(
        "the core lacks the read-only pages of libjvm.so, and no matching file was found{}\n\
         pass the JDK that the JVM ran with --jdk DIR, or put its libjvm.so beside the core",
        .0.iter().map(|tried| format!("\n  {tried}")).collect::<String>()
    )]
    LibJvmNeeded(Vec<String>),
    /// The core holds the JVM's own data, but not the Java heap.
    #[error(
        "the core does not hold the Java heap, which ZGC maps as shared memory; set bit 0x02 of \
         /proc/PID/coredump_filter (0x40 with large pages), or use `zgc-agent snapshot`"
    )]
    HeapAbsent,
    /// A compressed file expands further than any real core.
    #[error(
        "the {format} data expands past {limit} bytes, far more than a core of its size would; \
         if you trust it, decompress it yourself first"
    )]
    #[non_exhaustive]
    DecompressionLimit {
        /// The compression format.
        format: &'static str,
        /// The most that was allowed.
        limit: u64,
    },
    /// A compressed file needs a larger window than there is memory for.
    #[error(
        "there is too little memory to expand the {format} data; raise the limit on memory, \
         or decompress it yourself first"
    )]
    #[non_exhaustive]
    DecompressionMemory {
        /// The compression format.
        format: &'static str,
    },
    /// Damage leaves nothing to decode.
    #[error(
        "the core is too damaged to decode; take it again or check how it was copied{}",
        listed(.0)
    )]
    Damaged(DamageLog),
}

fn listed(log: &DamageLog) -> String {
    log.iter().take(5).map(|damage| format!("\n  {damage}")).collect()
}

impl Error {
    pub(crate) fn io(action: &'static str, path: impl Into<PathBuf>, source: io::Error) -> Self {
        Self::Io { action, path: path.into(), source }
    }

    /// Adds the damage seen before the failure, which often is its real cause.
    pub(crate) fn after(self, earlier: &DamageLog) -> Self {
        match self {
            Self::Damaged(mut log) => {
                log.merge(earlier);
                Self::Damaged(log)
            }
            Self::NotHotSpot(_) | Self::LibJvmNeeded(_) => self.or_lost(earlier, "libjvm.so"),
            Self::UnknownLayout(_) | Self::NotZgc(_) => {
                self.or_lost(earlier, "ZGC's part of vmStructs")
            }
            Self::HeapAbsent => self.or_lost(earlier, "the Java heap"),
            other => other,
        }
    }

    /// In a damaged core, something that seems not to be there is more likely lost.
    fn or_lost(self, earlier: &DamageLog, what: &str) -> Self {
        if earlier.is_empty() {
            return self;
        }
        let mut log = earlier.clone();
        log.record(DamageKind::AbsentMemory.because(format!("{what} cannot be read")));
        Self::Damaged(log)
    }
}

impl From<Damage> for Error {
    fn from(damage: Damage) -> Self {
        Self::Damaged(damage.into())
    }
}

impl From<Absent> for Error {
    fn from(absent: Absent) -> Self {
        Damage::from(absent).into()
    }
}
