//! Object headers, and where fields and elements start behind them.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::Layout;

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

impl Layout {
    /// The offset of the first element of an array whose elements take `element_size` bytes.
    pub(crate) fn array_base(self, header: Header, element_size: u32) -> u32 {
        let after_length = header.size() + 4;
        let packs_elements = self == Self::Jdk25 && element_size < 8;
        if packs_elements { after_length } else { after_length.next_multiple_of(8) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn array_bases_are_hotspots() {
        let bases = |layout: Layout, header| [1, 8].map(|size| layout.array_base(header, size));
        assert_eq!(bases(Layout::Jdk11, Header::Uncompressed), [24, 24]);
        assert_eq!(bases(Layout::Jdk17, Header::Compressed), [16, 16]);
        assert_eq!(bases(Layout::Jdk25, Header::Uncompressed), [20, 24]);
        assert_eq!(bases(Layout::Jdk25, Header::Compact), [12, 16]);
    }
}
