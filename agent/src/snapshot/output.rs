//! The core file, and the paths that it must not take.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::draft::Draft;
use super::process::Process;
use super::{SnapshotError, maps};

pub(super) struct Output {
    path: PathBuf,
    draft: Draft,
}

impl Output {
    pub fn create(path: &Path, process: &Process) -> Result<Self, SnapshotError> {
        if let Some(what) = obstacle(path, process) {
            return Err(SnapshotError::WouldReplace { path: path.to_owned(), what });
        }
        let draft = Draft::create(path).map_err(|cause| write_error(path, cause))?;
        Ok(Self { path: path.to_owned(), draft })
    }

    pub fn file(&self) -> &File {
        self.draft.file()
    }

    pub fn error(&self, cause: io::Error) -> SnapshotError {
        write_error(&self.path, cause)
    }

    pub fn publish(self) -> Result<(), SnapshotError> {
        self.draft.publish(&self.path).map_err(|cause| write_error(&self.path, cause))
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

fn write_error(path: &Path, cause: io::Error) -> SnapshotError {
    SnapshotError::Write { path: path.to_owned(), cause }
}
