//! The files behind private mappings. What the process has not changed of them can be copied after
//! it runs again, and is more than half of a small JVM.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs::{self, File, Metadata};
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::sync::Arc;

use nix::libc::{O_NOCTTY, O_NONBLOCK};

use super::PAGE;
use super::maps::{self, FileId, Mapping};
use super::process::Process;

/// Leaves descriptors for the snapshot's other needs, under the usual limit of 1,024.
const MOST_FILES: usize = 256;

/// Open files with their lengths. Any other is read through the process, as all its memory is.
pub(super) struct Libraries(BTreeMap<Key, (Arc<File>, u64)>);

/// The name counts too, since subvolumes of one file system can repeat an inode number.
type Key = (FileId, Vec<u8>);

fn key(mapping: &Mapping) -> Key {
    (mapping.file, mapping.name.clone())
}

impl Libraries {
    /// Call this while the process runs, since a network file system can be slow to answer.
    pub fn open(process: &Process) -> Self {
        let mappings = maps::parse(&process.read("maps").unwrap_or_default());
        let private = mappings.iter().filter(|it| !it.shared && !it.is_unlinked());
        let by_file: BTreeMap<_, _> = private.map(|mapping| (key(mapping), mapping)).collect();
        let opened = by_file.into_iter().filter_map(|(key, it)| Some((key, open(process, it)?)));
        Self(opened.take(MOST_FILES).collect())
    }

    /// The part of a file that `mapping` shows, if it shows nothing else.
    pub fn behind(&self, mapping: &Mapping) -> Option<(Arc<File>, Range<u64>)> {
        let (file, length) = self.0.get(&key(mapping)).filter(|_| !mapping.modified)?;
        let end = mapping.offset.checked_add(mapping.size())?;
        // The rest of the last page reads as zeros, and any page after it not at all.
        (end <= length.next_multiple_of(*PAGE))
            .then(|| (file.clone(), mapping.offset..end.min(*length)))
    }
}

/// The name may have passed to another file, or to a pipe or a device, at any time.
fn open(process: &Process, mapping: &Mapping) -> Option<(Arc<File>, u64)> {
    let mut path = process.path("root").into_os_string();
    path.push(OsStr::from_bytes(&mapping.name));
    let is_mapped = |it: &Metadata| it.is_file() && (it.dev(), it.ino()) == mapping.file;
    fs::metadata(&path).ok().filter(is_mapped)?;
    let file = File::options().read(true).custom_flags(O_NONBLOCK | O_NOCTTY).open(path).ok()?;
    let length = file.metadata().ok().filter(is_mapped)?.len();
    Some((Arc::new(file), length))
}
