//! A file that has no name until it is whole, and that only its owner can read.
//!
//! A long write is often killed rather than ended, and must not leave gigabytes of a process's
//! secrets behind. The command line compiles this file too, for its other outputs.

use std::fs::File;
use std::io;
use std::path::Path;

use tempfile::{Builder, TempPath};

pub(super) struct Draft {
    file: File,
    /// Set where the system cannot make a file without a name.
    name: Option<TempPath>,
}

impl Draft {
    /// Starts a file that will become `path`.
    pub fn create(path: &Path) -> io::Result<Self> {
        if let Ok(file) = unnamed::create(folder(path)) {
            return Ok(Self { file, name: None });
        }
        let (file, name) = names().tempfile_in(folder(path))?.into_parts();
        Ok(Self { file, name: Some(name) })
    }

    pub fn file(&self) -> &File {
        &self.file
    }

    pub fn publish(self, path: &Path) -> io::Result<()> {
        // A link cannot replace a file, so the draft gets a name of its own and is then renamed.
        let link = || names().make_in(folder(path), |name| unnamed::link(&self.file, name));
        let name = self.name.map_or_else(|| link().map(|linked| linked.into_temp_path()), Ok)?;
        Ok(name.persist(path)?)
    }
}

fn names() -> Builder<'static, 'static> {
    let mut builder = Builder::new();
    builder.prefix("zgc-").suffix(".partial");
    builder
}

pub(super) fn folder(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

#[cfg(target_os = "linux")]
mod unnamed {
    use std::os::fd::AsRawFd;
    use std::os::unix::fs::OpenOptionsExt;

    use nix::fcntl::{AT_FDCWD, AtFlags};

    use super::{File, Path, io};

    const OWNER_ONLY: u32 = 0o600;

    pub fn create(folder: &Path) -> io::Result<File> {
        File::options().write(true).mode(OWNER_ONLY).custom_flags(nix::libc::O_TMPFILE).open(folder)
    }

    pub fn link(file: &File, name: &Path) -> io::Result<()> {
        let unnamed = format!("/proc/self/fd/{}", file.as_raw_fd());
        Ok(nix::unistd::linkat(
            AT_FDCWD,
            unnamed.as_str(),
            AT_FDCWD,
            name,
            AtFlags::AT_SYMLINK_FOLLOW,
        )?)
    }
}

#[cfg(not(target_os = "linux"))]
mod unnamed {
    use super::{File, Path, io};

    pub fn create(_: &Path) -> io::Result<File> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub fn link(_: &File, _: &Path) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }
}
