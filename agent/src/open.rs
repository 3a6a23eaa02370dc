//! How a core is opened.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use crate::damage::DamageLog;
use crate::error::Error;
use crate::space::{AddressSpace, FileBytes, SearchPaths};
use crate::vmstructs::{Vm, VmTables};

/// Choices for reading a core.
#[derive(Clone, Debug, Default)]
pub struct Options {
    jdk: Option<PathBuf>,
    jobs: Option<NonZeroUsize>,
}

impl Options {
    /// Names the JDK that the JVM ran, for a core that lacks the read-only pages of libjvm.so.
    /// The library is also looked for beside the core, and at the path that the core records.
    #[must_use]
    pub fn jdk(mut self, home: impl Into<PathBuf>) -> Self {
        self.jdk = Some(home.into());
        self
    }

    /// Sets how many threads may work at once. The default is one for each CPU. Results do not
    /// depend on it.
    #[must_use]
    pub fn jobs(mut self, jobs: NonZeroUsize) -> Self {
        self.jobs = Some(jobs);
        self
    }

    /// Reads only the vmStructs tables of the core at `path`, whatever collector the JVM ran.
    pub fn read_tables(&self, path: impl AsRef<Path>) -> Result<(VmTables, DamageLog), Error> {
        let mut log = DamageLog::default();
        let vm = self.attach_path(path.as_ref(), &mut log).map_err(|error| error.after(&log))?;
        Ok((vm.tables().clone(), log))
    }

    pub(crate) fn job_count(&self) -> usize {
        self.jobs.or_else(|| std::thread::available_parallelism().ok()).map_or(1, usize::from)
    }

    pub(crate) fn attach_path(&self, path: &Path, log: &mut DamageLog) -> Result<Vm, Error> {
        self.attach(AddressSpace::map_core(path)?, path.parent(), log)
    }

    pub(crate) fn attach(
        &self,
        core: FileBytes,
        beside: Option<&Path>,
        log: &mut DamageLog,
    ) -> Result<Vm, Error> {
        let space = AddressSpace::new(core, log)?;
        Vm::attach(space, SearchPaths { jdk: self.jdk.as_deref(), beside }, log)
    }
}
