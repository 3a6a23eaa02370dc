//! Object headers, and where fields and elements start behind them.

use std::fmt;

use serde::{Deserialize, Serialize};

/// How an object names its class.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Header {
    /// A 32-bit class pointer follows the mark word.
    Compressed,
    /// A 64-bit class pointer follows the mark word.
    Uncompressed,
    /// The class pointer is in the top 22 bits of the mark word.
    Compact,
}

impl Header {
    /// Bytes in the header: the offset of the first field, or of an array's length.
    pub(crate) fn size(self) -> u32 {
        match self {
            Self::Compact => 8,
            Self::Compressed => 12,
            Self::Uncompressed => 16,
        }
    }

    /// Its name in scenarios.
    pub fn name(self) -> &'static str {
        match self {
            Self::Compressed => "compressed",
            Self::Uncompressed => "uncompressed",
            Self::Compact => "compact",
        }
    }
}

impl fmt::Display for Header {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
