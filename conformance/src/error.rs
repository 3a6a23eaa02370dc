//! Why a run could not be made. What a decoder gets wrong is a verdict, not an error.

use std::io;
use std::path::{Path, PathBuf};

/// Why a run could not be made.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A file or folder could not be read or written.
    #[error("{}: {source}", path.display())]
    Io {
        /// Which one.
        path: PathBuf,
        /// What the system said.
        source: io::Error,
    },
    /// The decoder cannot be used.
    #[error("cannot use the decoder `{decoder}`: {reason}")]
    #[non_exhaustive]
    Decoder {
        /// As it was given.
        decoder: String,
        /// What is wrong with it.
        reason: String,
    },
    /// The decoder's own code never ran, so there is nothing to judge.
    #[error("the decoder never started: {0}")]
    NotStarted(String),
    /// A case could not be found or built.
    #[error("case {case}: {reason}")]
    #[non_exhaustive]
    Case {
        /// Its name.
        case: String,
        /// What went wrong.
        reason: String,
    },
    /// A line of a known-failures list makes no sense.
    #[error("known failures, line {line}: {reason}")]
    #[non_exhaustive]
    KnownFailures {
        /// Counted from 1.
        line: usize,
        /// What is wrong with it.
        reason: String,
    },
    /// The options make no sense, or select nothing.
    #[error("{0}")]
    Options(String),
    /// The run was told to stop.
    #[error("interrupted")]
    Interrupted,
}

impl Error {
    pub(crate) fn io(path: impl AsRef<Path>) -> impl FnOnce(io::Error) -> Self {
        move |source| Self::Io { path: path.as_ref().to_owned(), source }
    }
}
