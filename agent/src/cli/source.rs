//! The arguments of every command that reads a core.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use zgc_agent::{Error, Jvm, LiveSet, Options};

use super::outcome::Failure;
use super::progress::Indicator;

#[derive(clap::Args)]
pub struct Source {
    /// The core dump; it may be compressed with gzip, zstd, lz4 or xz
    pub core: PathBuf,
    #[command(flatten)]
    pub reading: Reading,
}

#[derive(Clone, clap::Args)]
pub struct Reading {
    /// The JDK that the JVM ran, if the core lacks parts of its libjvm.so
    #[arg(long, value_name = "DIR")]
    jdk: Option<PathBuf>,
    /// Print JSON
    #[arg(long)]
    pub json: bool,
    /// Threads to use [default: one for each CPU]
    #[arg(long, short, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// Read a newer JDK as if this release were the newest known, to see what it has changed
    #[arg(long, value_name = "RELEASE", hide_short_help = true)]
    newest_profile: Option<u32>,
}

impl Reading {
    pub fn options(&self) -> Options {
        let mut options = Options::default();
        if let Some(jdk) = &self.jdk {
            options = options.jdk(jdk);
        }
        if let Some(jobs) = self.jobs {
            options = options.jobs(jobs);
        }
        if let Some(release) = self.newest_profile {
            options = options.newest_profile(release);
        }
        options
    }

    /// The options that another command needs to read the same core, each with its value.
    pub fn as_options(&self) -> impl Iterator<Item = (&'static str, String)> {
        let jdk = self.jdk.as_ref().map(|jdk| jdk.canonicalize().unwrap_or_else(|_| jdk.clone()));
        let release = self.newest_profile.map(|release| ("--newest-profile", release.to_string()));
        jdk.map(|jdk| ("--jdk", jdk.display().to_string())).into_iter().chain(release)
    }
}

impl Source {
    pub fn open(&self) -> Result<Jvm, Failure> {
        let _progress = Indicator::spinner("opening the core");
        Jvm::open_with(&self.core, &self.reading.options()).map_err(|error| self.failure(error))
    }

    /// Traces the heap, showing progress if that takes long.
    pub fn trace<'a>(&self, jvm: &'a Jvm) -> Result<&'a LiveSet, Failure> {
        // What is reachable is unknown until the end, but it is no more than the pages hold.
        let progress =
            Indicator::bytes("tracing", jvm.heap().pages().iter().map(|page| page.size).sum());
        jvm.live_set_with_progress(|bytes| progress.set(bytes)).map_err(|error| self.failure(error))
    }

    /// Says which file `error` is about.
    pub fn failure(&self, error: Error) -> Failure {
        match error {
            Error::Io { .. } => Failure::new(error),
            _ => Failure::new(format_args!("{}: {error}", self.core.display())),
        }
    }
}
