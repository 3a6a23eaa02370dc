//! Files of results, which appear whole or not at all.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;
use zgc_conformance::Error;

/// Links that a path may lead through, as in Linux.
const MAX_LINKS: usize = 40;

/// A place for results. It is checked before the run, so a bad path fails early, and written
/// after it, so a killed run leaves nothing.
pub struct OutputFile {
    pub path: PathBuf,
    target: Target,
}

enum Target {
    /// A regular file, which is replaced.
    Replace,
    /// The file behind stdout or stderr. Writing there goes on from where they are.
    Standard(File),
    /// A device, a pipe, or a descriptor that the caller opened.
    Append,
}

impl OutputFile {
    pub fn check(path: &Path) -> Result<Self, Error> {
        let failed = |source| Error::Io { path: path.to_owned(), source };
        if path.is_dir() {
            return Err(failed(io::ErrorKind::IsADirectory.into()));
        }
        if let Some(stream) = standard_stream(path) {
            return Ok(Self { path: path.to_owned(), target: Target::Standard(stream) });
        }
        if path.exists() && (!path.is_file() || names_descriptor(path)) {
            return Ok(Self { path: path.to_owned(), target: Target::Append });
        }
        let path = path.canonicalize().or_else(|_| std::path::absolute(path)).map_err(failed)?;
        fs::create_dir_all(folder(&path)).and_then(|()| draft(&path)).map_err(failed)?;
        Ok(Self { path, target: Target::Replace })
    }

    pub fn write(self, text: &str) -> Result<(), Error> {
        let write = |file: &mut File| file.write_all(text.as_bytes());
        let written = match self.target {
            Target::Standard(mut stream) => write(&mut stream),
            Target::Append => {
                File::options().append(true).open(&self.path).and_then(|mut file| write(&mut file))
            }
            Target::Replace => draft(&self.path).and_then(|mut draft| {
                write(draft.as_file_mut())?;
                Ok(draft.persist(&self.path).map(drop)?)
            }),
        };
        match written {
            Err(source) if source.kind() != io::ErrorKind::BrokenPipe => {
                Err(Error::Io { path: self.path, source })
            }
            _ => Ok(()),
        }
    }
}

fn folder(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

fn draft(path: &Path) -> io::Result<NamedTempFile> {
    let mut builder = tempfile::Builder::new();
    builder.prefix("zgc-").suffix(".partial");
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o666));
    builder.tempfile_in(folder(path))
}

#[cfg(not(unix))]
fn standard_stream(_: &Path) -> Option<File> {
    None
}

#[cfg(unix)]
fn standard_stream(path: &Path) -> Option<File> {
    use std::os::fd::AsFd;
    use std::os::unix::fs::MetadataExt;
    let named = path.metadata().ok()?;
    let (stdout, stderr) = (io::stdout(), io::stderr());
    let streams = [stdout.as_fd(), stderr.as_fd()].map(|fd| fd.try_clone_to_owned());
    streams.into_iter().flatten().map(File::from).find(|stream| {
        stream.metadata().is_ok_and(|open| (open.dev(), open.ino()) == (named.dev(), named.ino()))
    })
}

/// Whether `path` is `/dev/fd/N` under any name.
fn names_descriptor(path: &Path) -> bool {
    let Ok(descriptors) = Path::new("/dev/fd").canonicalize() else { return false };
    let follow = |link: &PathBuf| Some(folder(link).join(link.read_link().ok()?));
    let mut names = std::iter::successors(std::path::absolute(path).ok(), follow).take(MAX_LINKS);
    names.any(|name| folder(&name).canonicalize().is_ok_and(|folder| folder == descriptors))
}
