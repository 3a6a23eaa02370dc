//! Reading small files within a bound, and writing folders whole or not at all.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;

use crate::janitor::Scratch;
use crate::{Error, text};

/// Bytes in a known-failures list or a saved case. A list of 100,000 cases takes 4 MiB.
const MAX_TEXT: u64 = 16 << 20;

/// Reads a text file, saved on any system.
pub(crate) fn read_text(path: &Path) -> Result<String, Error> {
    let read = || {
        let mut bytes = Vec::new();
        File::open(path)?.take(MAX_TEXT + 1).read_to_end(&mut bytes)?;
        if bytes.len() as u64 > MAX_TEXT {
            return Err(io::Error::other(format!("larger than {} MiB", MAX_TEXT >> 20)));
        }
        let text = text::decode(&bytes).ok_or_else(|| io::Error::other("not text; save as UTF-8"));
        Ok(text?.trim_start_matches('\u{feff}').to_owned())
    };
    read().map_err(Error::io(path))
}

pub(crate) fn write(path: &Path, contents: impl AsRef<[u8]>) -> Result<(), Error> {
    fs::write(path, contents).map_err(Error::io(path))
}

/// Has `fill` build a folder beside `target`, then moves it into place.
///
/// A folder that is already there is replaced only if `is_ours` accepts it, or it is empty.
pub(crate) fn write_folder<T>(
    target: &Path,
    is_ours: impl Fn(&Path) -> bool,
    fill: impl FnOnce(&Path) -> Result<T, Error>,
) -> Result<T, Error> {
    let is_empty = fs::read_dir(target).is_ok_and(|mut entries| entries.next().is_none());
    if target.exists() && !is_empty && !is_ours(target) {
        let reason = "it holds files that this tool did not write; choose another folder";
        return Err(Error::io(target)(io::Error::other(reason)));
    }
    let target = &target.canonicalize().or_else(|_| std::path::absolute(target));
    let target = target.as_ref().map_err(|error| Error::Options(error.to_string()))?;
    let parent = target.parent().unwrap_or(target);
    fs::create_dir_all(parent).map_err(Error::io(parent))?;
    let staging = Scratch::within(parent)?;
    let (new, old) = (staging.path().join("new"), staging.path().join("old"));
    fs::create_dir(&new).map_err(Error::io(&new))?;
    let value = fill(&new)?;
    if target.exists() {
        fs::rename(target, old).map_err(Error::io(target))?;
    }
    fs::rename(new, target).map_err(Error::io(target))?;
    Ok(value)
}

/// Whether every entry of `dir` passes `expected`.
pub(crate) fn holds_only(dir: &Path, expected: impl Fn(&str) -> bool) -> bool {
    fs::read_dir(dir).is_ok_and(|mut entries| {
        entries.all(|entry| entry.is_ok_and(|entry| expected(&entry.file_name().to_string_lossy())))
    })
}
