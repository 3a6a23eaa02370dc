//! The architectures by name.

use std::fmt;
use std::str::FromStr;

/// A CPU architecture whose Linux cores the agent reads.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Architecture {
    /// Also known as amd64.
    #[default]
    X86_64,
    /// Also known as arm64.
    Aarch64,
}

impl Architecture {
    /// Every architecture.
    pub const ALL: &[Self] = &[Self::X86_64, Self::Aarch64];

    /// Its name on the command line.
    pub fn name(self) -> &'static str {
        self.spellings()[0]
    }

    fn spellings(self) -> &'static [&'static str] {
        match self {
            Self::X86_64 => &["x86-64", "x86_64", "amd64", "x64"],
            Self::Aarch64 => &["aarch64", "arm64"],
        }
    }
}

impl fmt::Display for Architecture {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl serde::Serialize for Architecture {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}

/// The text names no [`Architecture`].
#[derive(Debug, thiserror::Error)]
#[error("there is no architecture {0:?}; choose from {all}", all = names())]
pub struct UnknownArchitecture(String);

fn names() -> String {
    Architecture::ALL.iter().map(|arch| arch.name()).collect::<Vec<_>>().join(", ")
}

impl FromStr for Architecture {
    type Err = UnknownArchitecture;

    fn from_str(text: &str) -> Result<Self, UnknownArchitecture> {
        let is_named =
            |arch: &Self| arch.spellings().iter().any(|it| it.eq_ignore_ascii_case(text));
        Self::ALL.iter().copied().find(is_named).ok_or_else(|| UnknownArchitecture(text.to_owned()))
    }
}
