//! The arguments of every command that reads a core.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use zgc_agent::{Error, Options};

use super::outcome::Failure;

#[derive(clap::Args)]
pub struct Source {
    /// The core dump; it may be compressed with gzip, zstd, lz4 or xz
    pub core: PathBuf,
    #[command(flatten)]
    pub reading: Reading,
}

#[derive(clap::Args)]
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
        options
    }
}

impl Source {
    /// Says which file `error` is about.
    pub fn failure(&self, error: Error) -> Failure {
        match error {
            Error::Io { .. } => Failure::new(error),
            _ => Failure::new(format_args!("{}: {error}", self.core.display())),
        }
    }
}
