//! What can be wrong with a scenario.

use std::fmt;

use super::Refusal;
use crate::fixture;

/// A problem, and where in the scenario it is.
#[derive(Debug)]
#[non_exhaustive]
pub struct Error {
    /// The line of the file, from 1. See also [`Self::in_source`].
    pub line: Option<usize>,
    /// The position of the operation, from 0.
    pub op: Option<usize>,
    /// What is wrong.
    pub problem: Problem,
}

/// What is wrong with a scenario.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Problem {
    /// The text is no scenario.
    #[error("{0}")]
    Syntax(String),
    /// A setting is out of range, or does not suit the layout.
    #[error("`{key}` {message}")]
    #[non_exhaustive]
    Setting {
        /// Its key in the file.
        key: &'static str,
        /// What is wrong with it, and what it can be.
        message: String,
    },
    /// An operation cannot be carried out.
    #[error(transparent)]
    Refused(#[from] Refusal),
    /// The fixture was not written.
    #[error(transparent)]
    Fixture(#[from] fixture::Error),
}

impl Error {
    pub(super) fn at_op(position: usize, refusal: Refusal) -> Self {
        Self { line: None, op: Some(position), problem: refusal.into() }
    }

    /// Fills in [`Self::line`] from the text that the scenario was read from.
    pub fn in_source(mut self, text: &str) -> Self {
        self.line = self.line.or_else(|| match (&self.problem, self.op) {
            (Problem::Setting { key, .. }, _) => super::text::line_of_setting(text, key),
            (_, op) => super::text::line_of_op(text, op?),
        });
        self
    }
}

impl<P: Into<Problem>> From<P> for Error {
    fn from(problem: P) -> Self {
        Self { line: None, op: None, problem: problem.into() }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.line, self.op) {
            (Some(line), _) => write!(f, "line {line}: ")?,
            (None, Some(op)) => write!(f, "operation {}: ", op + 1)?,
            (None, None) => {}
        }
        self.problem.fmt(f)
    }
}

impl std::error::Error for Error {}
