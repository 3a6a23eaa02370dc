//! The decoders under test: Rust code, any command, the agent, or a JDK's `jhsdb`.

mod agent;
mod command;
mod guard;
mod jhsdb;
mod parse;
mod process;
mod stderr;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use zgc_agent::report::{Report, Section};
use zgc_sim::{Arch, Layout};

pub use agent::AgentDecoder;
pub use command::CommandDecoder;
pub(crate) use guard::ask;
pub use jhsdb::JhsdbDecoder;
pub use parse::{format_report, parse_report, report_schema};

use crate::Edition;
use crate::cases::Fixture;

/// Something that reads a core and says what is in it.
///
/// Any `Fn(&Input) -> Result<Report, Failure>` is one.
pub trait Decoder: Send + Sync + 'static {
    /// Reads the core and gives the sections asked for. A panic counts as a crash.
    fn decode(&self, input: &Input) -> Result<Report, Failure>;

    /// Whether it can be asked for this section of this core. What it cannot is counted as
    /// skipped, in the results.
    fn supports(&self, _input: &Input, _section: Section) -> bool {
        true
    }

    /// Whether `decode` returns by itself once [`Limits::time`] is up. If not, the suite watches
    /// the clock, and abandons the thread of a call that is late.
    fn keeps_time(&self) -> bool {
        false
    }

    /// The edition that it is held to, unless the run pins one or names something newer.
    fn default_edition(&self) -> Edition {
        Edition::FIRST
    }
}

impl<F> Decoder for F
where
    F: Fn(&Input) -> Result<Report, Failure> + Send + Sync + 'static,
{
    fn decode(&self, input: &Input) -> Result<Report, Failure> {
        self(input)
    }
}

/// What a decoder is asked about.
#[derive(Clone)]
pub(crate) enum Core {
    Simulated(Arc<Fixture>),
    Real { path: PathBuf, layout: Layout, arch: Arch },
}

/// One question for a [`Decoder`].
#[derive(Clone)]
pub struct Input {
    pub(crate) core: Core,
    pub(crate) sections: Vec<Section>,
    pub(crate) limits: Limits,
    pub(crate) stop: Arc<AtomicBool>,
    pub(crate) edition: Edition,
}

impl Input {
    /// The core file.
    pub fn core(&self) -> PathBuf {
        match &self.core {
            Core::Simulated(fixture) => fixture.core(),
            Core::Real { path, .. } => path.clone(),
        }
    }

    /// The folder that holds the core and its stubs.
    pub fn dir(&self) -> &Path {
        match &self.core {
            Core::Simulated(fixture) => fixture.dir(),
            Core::Real { path, .. } => path.parent().unwrap_or(path),
        }
    }

    /// The layout of the core, for [`Decoder::supports`]. A real core comes without this hint.
    pub fn layout(&self) -> Layout {
        match &self.core {
            Core::Simulated(fixture) => fixture.layout(),
            Core::Real { layout, .. } => *layout,
        }
    }

    /// The architecture of the core, for [`Decoder::supports`].
    pub fn arch(&self) -> Arch {
        match &self.core {
            Core::Simulated(fixture) => fixture.truth().arch,
            Core::Real { arch, .. } => *arch,
        }
    }

    pub(crate) fn fixture(&self) -> Option<&Fixture> {
        match &self.core {
            Core::Simulated(fixture) => Some(fixture),
            Core::Real { .. } => None,
        }
    }

    /// The sections that will be compared.
    pub fn sections(&self) -> &[Section] {
        &self.sections
    }

    /// What the decoder may spend.
    pub fn limits(&self) -> &Limits {
        &self.limits
    }
}

/// What a decoder may spend on one case.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Limits {
    /// Time on the clock.
    pub time: Duration,
    /// Bytes of private, writable memory for each process of a command. A core that is mapped
    /// read-only does not count.
    pub memory: Option<u64>,
    /// Bytes that a command may print on stdout.
    pub output: u64,
}

impl Limits {
    /// The default for [`Limits::output`]. The report of the largest named scenario is far smaller.
    pub const OUTPUT: u64 = 64 << 20;
    /// The default for [`Limits::time`].
    pub const TIME: Duration = Duration::from_secs(30);
}

impl Default for Limits {
    fn default() -> Self {
        Self { time: Self::TIME, memory: None, output: Self::OUTPUT }
    }
}

/// Why a decoder gave no report.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Failure {
    /// It declined the core, and said why.
    #[error("{0}")]
    Refusal(String),
    /// It died.
    #[error("{0}")]
    Crash(String),
    /// It ran out of time.
    #[error("no answer within {0:?}")]
    Timeout(Duration),
    /// What it printed is no report.
    #[error("{0}")]
    Unreadable(String),
    /// Its own code never ran. That is no verdict: it ends the run with an error.
    #[error("{0}")]
    NotStarted(String),
}
