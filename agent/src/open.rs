//! How a core is opened.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use crate::damage::DamageLog;
use crate::error::Error;
use crate::profile::Process;
use crate::profile::arch::Arch;
use crate::space::{AddressSpace, FileBytes, Library, SearchPaths, attach_libjvm};
use crate::vmstructs::{VmStructs, VmTables};

/// Choices for reading a core.
#[derive(Clone, Debug, Default)]
pub struct Options {
    jdk: Option<PathBuf>,
    jobs: Option<NonZeroUsize>,
    newest_profile: Option<u32>,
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

    /// Reads a JDK that is newer than `release` as the agent would if it knew no later one. This
    /// shows what a release has changed.
    #[must_use]
    pub fn newest_profile(mut self, release: u32) -> Self {
        self.newest_profile = Some(release);
        self
    }

    /// Reads only the vmStructs tables of the core at `path`, whatever collector the JVM ran.
    pub fn read_tables(&self, path: impl AsRef<Path>) -> Result<(VmTables, DamageLog), Error> {
        let mut log = DamageLog::default();
        let (path, core) = (path.as_ref(), AddressSpace::map_core(path.as_ref())?);
        let found = self.find_tables(core, path.parent(), &mut log);
        let (.., structs) = found.map_err(|error| error.after(&log))?;
        Ok((structs.tables().clone(), log))
    }

    pub(crate) fn job_count(&self) -> usize {
        self.jobs.or_else(|| std::thread::available_parallelism().ok()).map_or(1, usize::from)
    }

    /// `beside` is the core's folder, if it has one.
    pub(crate) fn attach(
        &self,
        core: FileBytes,
        beside: Option<&Path>,
        log: &mut DamageLog,
    ) -> Result<Process, Error> {
        let (space, library, structs) = self.find_tables(core, beside, log)?;
        Process::new(space, library, structs, self.newest_profile)
    }

    fn find_tables(
        &self,
        core: FileBytes,
        beside: Option<&Path>,
        log: &mut DamageLog,
    ) -> Result<(AddressSpace, Library, VmStructs), Error> {
        let (space, library) = self.find_libjvm(core, beside, log)?;
        let structs = VmStructs::read(&space, &library, log)?;
        Ok((space, library, structs))
    }

    pub(crate) fn find_libjvm(
        &self,
        core: FileBytes,
        beside: Option<&Path>,
        log: &mut DamageLog,
    ) -> Result<(AddressSpace, Library), Error> {
        let mut space = AddressSpace::new(core, log)?;
        let relative = Arch::of(&space)?.elf.relative_relocation;
        let paths = SearchPaths { jdk: self.jdk.as_deref(), beside };
        let library = attach_libjvm(&mut space, paths, relative)?;
        Ok((space, library))
    }
}
