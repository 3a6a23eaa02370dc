//! Cleaning up even when this process is killed.

use std::path::Path;
#[cfg(unix)]
use std::{
    ffi::OsStr,
    io,
    os::unix::process::CommandExt,
    process::{Child, Command, Stdio},
};

use tempfile::TempDir;

use crate::Error;

/// A shell that acts if this process dies before dropping it. It waits for the end of a pipe that
/// only this process holds.
#[cfg(unix)]
pub(crate) struct Janitor(Child);

#[cfg(unix)]
impl Janitor {
    /// One that ends the process group of `leader`.
    pub fn of_group(leader: &Child) -> io::Result<Self> {
        Self::start(r#"kill -s KILL -- "-$0""#, leader.id().to_string().as_ref())
    }

    fn start(action: &str, argument: &OsStr) -> io::Result<Self> {
        // It keeps stderr open, so whoever reads that to its end finds the work done.
        let script = format!("trap '' HUP INT TERM; read -r _; {action} 2>/dev/null");
        let mut shell = Command::new("/bin/sh");
        shell.args(["-c", &script]).arg(argument).stdin(Stdio::piped()).stdout(Stdio::null());
        shell.process_group(0).spawn().map(Self)
    }
}

#[cfg(unix)]
impl Drop for Janitor {
    fn drop(&mut self) {
        // Both fail only if it has ended already.
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// A temporary folder that does not outlive this process. On Unix that holds however it ends.
pub(crate) struct Scratch {
    dir: TempDir,
    #[cfg(unix)]
    _janitor: Janitor,
}

impl Scratch {
    pub fn new() -> Result<Self, Error> {
        Self::within(&std::path::absolute(std::env::temp_dir()).map_err(Error::io("TMPDIR"))?)
    }

    /// `parent` must be absolute.
    pub fn within(parent: &Path) -> Result<Self, Error> {
        let dir = TempDir::with_prefix_in("zgc-conformance-", parent).map_err(Error::io(parent))?;
        Ok(Self {
            #[cfg(unix)]
            _janitor: Janitor::start(r#"rm -rf "$0""#, dir.path().as_ref())
                .map_err(Error::io("/bin/sh"))?,
            dir,
        })
    }

    pub fn path(&self) -> &Path {
        self.dir.path()
    }
}
