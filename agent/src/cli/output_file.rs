//! Output files, which appear whole or not at all.

use std::fmt::Display;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use super::draft::{self, Draft};
use super::outcome::Failure;

/// A file that takes its name when it is finished. Only its owner can read it, since it holds
/// what the core held.
pub struct OutputFile {
    path: PathBuf,
    draft: Draft,
}

impl OutputFile {
    /// Call this before the work, so that a bad path costs no wait.
    pub fn create(path: &Path, inputs: &[&Path]) -> Result<Self, Failure> {
        if let Some(what) = obstacle(path, inputs) {
            return Err(cannot_write(path, format_args!("it is {what}; give -o another name")));
        }
        if !draft::folder(path).is_dir() {
            return Err(cannot_write(path, "its folder does not exist; make that first"));
        }
        let draft = Draft::create(path).map_err(|cause| cannot_write(path, cause))?;
        Ok(Self { path: path.to_owned(), draft })
    }

    /// Fills the file by `write`, and then gives it its name.
    pub fn write<T>(self, write: impl FnOnce(&mut &File) -> io::Result<T>) -> Result<T, Failure> {
        write(&mut self.draft.file())
            .and_then(|value| self.draft.publish(&self.path).map(|()| value))
            .map_err(|cause| cannot_write(&self.path, cause))
    }
}

/// What `path` is, if it must not be replaced.
fn obstacle(path: &Path, inputs: &[&Path]) -> Option<&'static str> {
    if path.is_dir() || path.to_string_lossy().ends_with(std::path::is_separator) {
        return Some("a folder");
    }
    if !fs::symlink_metadata(path).ok()?.is_file() {
        return Some("a link, a device or a pipe");
    }
    let real = path.canonicalize().ok()?;
    if inputs.iter().any(|input| input.canonicalize().is_ok_and(|input| input == real)) {
        return Some("an input");
    }
    // This also protects a libjvm.so, which is an input that the command line does not name.
    let mut magic = [0; 4];
    File::open(path).and_then(|mut file| file.read_exact(&mut magic)).ok()?;
    (&magic == b"\x7fELF").then_some("a core, a program or a library")
}

fn cannot_write(path: &Path, cause: impl Display) -> Failure {
    Failure::new(format_args!("cannot write {}: {cause}", path.display()))
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    #[test]
    fn a_failed_write_leaves_the_old_file_and_no_draft() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("dump");
        fs::write(&path, "old").unwrap();
        let failed = OutputFile::create(&path, &[]).unwrap().write(|file| {
            file.write_all(b"half")?;
            Err::<(), _>(io::Error::other("disk full"))
        });
        assert!(failed.is_err());
        assert_eq!(fs::read_to_string(&path).unwrap(), "old");
        assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
    }
}
