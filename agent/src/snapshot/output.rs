//! The core file, which has no name until it is whole.
//!
//! A snapshot is often killed rather than ended, and must not leave the secrets of a process in a
//! half-written file.

use std::fs::{self, File, OpenOptions};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use nix::fcntl::{AT_FDCWD, AtFlags};
use nix::libc::O_TMPFILE;
use nix::unistd::linkat;
use tempfile::{Builder, TempPath};

use super::process::Process;
use super::{SnapshotError, maps};

const OWNER_ONLY: u32 = 0o600;

pub(super) struct Output {
    path: PathBuf,
    file: File,
    /// Set where the file system cannot make a file without a name.
    draft_name: Option<TempPath>,
}

impl Output {
    pub fn create(path: &Path, process: &Process) -> Result<Self, SnapshotError> {
        if let Some(what) = obstacle(path, process) {
            return Err(SnapshotError::WouldReplace { path: path.to_owned(), what });
        }
        let mut options = OpenOptions::new();
        options.write(true).mode(OWNER_ONLY).custom_flags(O_TMPFILE);
        let opened = options.open(folder(path)).map(|file| (file, None)).or_else(|_| {
            let (file, name) = drafts().tempfile_in(folder(path))?.into_parts();
            Ok((file, Some(name)))
        });
        let (file, draft_name) = opened.map_err(|cause| write_error(path, cause))?;
        Ok(Self { path: path.to_owned(), file, draft_name })
    }

    pub fn file(&self) -> &File {
        &self.file
    }

    pub fn error(&self, cause: io::Error) -> SnapshotError {
        write_error(&self.path, cause)
    }

    pub fn publish(mut self) -> Result<(), SnapshotError> {
        // A link cannot replace a file, so the core gets a draft name first and is then renamed.
        let draft = self.draft_name.take().map_or_else(|| self.link(), Ok);
        draft.and_then(|draft| Ok(draft.persist(&self.path)?)).map_err(|cause| self.error(cause))
    }

    fn link(&self) -> io::Result<TempPath> {
        let unnamed = format!("/proc/self/fd/{}", self.file.as_raw_fd());
        let draft = drafts().make_in(folder(&self.path), |name| {
            Ok(linkat(AT_FDCWD, unnamed.as_str(), AT_FDCWD, name, AtFlags::AT_SYMLINK_FOLLOW)?)
        })?;
        Ok(draft.into_temp_path())
    }
}

/// What `path` is, if it must not be replaced.
fn obstacle(path: &Path, process: &Process) -> Option<&'static str> {
    let existing = fs::symlink_metadata(path).ok();
    if path.is_dir() || path.as_os_str().as_encoded_bytes().ends_with(b"/") {
        return Some("a folder");
    }
    let existing = existing?;
    if !existing.is_file() {
        return Some("a link, a device or a pipe");
    }
    let id = (existing.dev(), existing.ino());
    let mapped = maps::parse(&process.read("maps").ok()?).iter().any(|mapping| mapping.file == id);
    mapped.then_some("in use by the process")
}

fn drafts() -> Builder<'static, 'static> {
    let mut builder = Builder::new();
    builder.prefix(".snapshot-");
    builder
}

fn folder(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

fn write_error(path: &Path, cause: io::Error) -> SnapshotError {
    SnapshotError::Write { path: path.to_owned(), cause }
}
