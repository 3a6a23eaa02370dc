//! `damage.json`: what was done to a fixture, and what is left of it.

use std::fmt;
use std::fs::File;
use std::io::{self, BufReader};
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::{Error, Fault};
use crate::escape;
use crate::fixture::DAMAGE;

/// The format version that this release writes.
const VERSION: u32 = 1;

/// What was done to a fixture, and which objects survived it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Record {
    version: u32,
    /// One for each fault, in order.
    pub injuries: Vec<Injury>,
    /// The addresses of the objects that can be reached without touching any damage, in order. A
    /// decoder may well recover more.
    #[serde(with = "hex")]
    pub recoverable: Vec<u64>,
}

/// What one fault did.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Injury {
    /// Which fault.
    pub fault: Fault,
    /// The seed that chose its target.
    #[serde(with = "hex")]
    pub seed: u64,
    /// The address of the damage in the JVM, if it has one.
    #[serde(default, with = "hex", skip_serializing_if = "Option::is_none")]
    pub address: Option<u64>,
    /// The position of the damage in the core.
    #[serde(with = "hex")]
    pub file_offset: u64,
    /// What was done, for people.
    pub detail: String,
}

impl Record {
    pub(super) fn new(injuries: Vec<Injury>, recoverable: Vec<u64>) -> Self {
        Self { version: VERSION, injuries, recoverable }
    }

    /// Reads the record of the damaged fixture in `dir`.
    pub fn read(dir: impl AsRef<Path>) -> Result<Self, Error> {
        let path = dir.as_ref().join(DAMAGE);
        let read = File::open(&path).and_then(|file| Self::parse(BufReader::new(file)));
        read.map_err(|source| Error::Unreadable { path, source })
    }

    fn parse(json: impl io::Read) -> io::Result<Self> {
        let record: Self = serde_json::from_reader(json)?;
        match record.version {
            VERSION => Ok(record),
            other => Err(io::Error::other(format!("it has version {other}; use a newer zgc-sim"))),
        }
    }

    pub(super) fn to_json(&self) -> io::Result<String> {
        escape::json(self)
    }
}

impl fmt::Display for Record {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.injuries.iter().try_for_each(|injury| writeln!(f, "{injury}"))?;
        write!(f, "recoverable objects: {}", self.recoverable.len())
    }
}

impl fmt::Display for Injury {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // A class name from a scenario may hold anything.
        let detail = self.detail.replace(escape::is_obeyed, "\u{fffd}");
        match self.address {
            Some(address) => write!(f, "{} at {address:#x}: {detail}", self.fault),
            None => write!(f, "{} at byte {} of the file: {detail}", self.fault, self.file_offset),
        }
    }
}

/// 64-bit values as `"0x1f"`, since many JSON readers round large numbers.
mod hex {
    use serde::de::{Deserialize, DeserializeOwned, Deserializer, Error};
    use serde::{Serialize, Serializer};

    /// One number, or some of them.
    pub(super) trait Numbers: Sized {
        type Text: Serialize + DeserializeOwned;
        fn to_text(&self) -> Self::Text;
        fn from_text(text: Self::Text) -> Option<Self>;
    }

    impl Numbers for u64 {
        type Text = String;

        fn to_text(&self) -> String {
            format!("{self:#x}")
        }

        fn from_text(text: String) -> Option<Self> {
            Self::from_str_radix(text.strip_prefix("0x")?, 16).ok()
        }
    }

    impl Numbers for Option<u64> {
        type Text = Option<String>;

        fn to_text(&self) -> Self::Text {
            self.as_ref().map(u64::to_text)
        }

        fn from_text(text: Self::Text) -> Option<Self> {
            text.map_or(Some(None), |text| u64::from_text(text).map(Some))
        }
    }

    impl Numbers for Vec<u64> {
        type Text = Vec<String>;

        fn to_text(&self) -> Self::Text {
            self.iter().map(u64::to_text).collect()
        }

        fn from_text(text: Self::Text) -> Option<Self> {
            text.into_iter().map(u64::from_text).collect()
        }
    }

    pub(super) fn serialize<S: Serializer>(value: &impl Numbers, to: S) -> Result<S::Ok, S::Error> {
        value.to_text().serialize(to)
    }

    pub(super) fn deserialize<'de, D: Deserializer<'de>, T: Numbers>(
        from: D,
    ) -> Result<T, D::Error> {
        T::from_text(T::Text::deserialize(from)?)
            .ok_or_else(|| D::Error::custom("expected a 64-bit value such as \"0x1f\""))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Kept as it is, so that every later release reads version 1.
    const VERSION_1: &str = r#"{
        "version": 1,
        "injuries": [
            {"fault": "bad-note", "seed": "0x0", "file_offset": "0x44", "detail": "a"},
            {"fault": "top-past-end", "seed": "0x7", "address": "0x7f10", "file_offset": "0x9", "detail": "b"}
        ],
        "recoverable": ["0x40000000010"]
    }"#;

    #[test]
    fn version_1_is_read_and_a_later_one_refused() {
        let record = Record::parse(VERSION_1.as_bytes()).unwrap();
        assert_eq!(record.recoverable, [0x400_0000_0010]);
        assert_eq!(record.injuries[1].to_string(), "top-past-end at 0x7f10: b");
        assert_eq!(Record::parse(record.to_json().unwrap().as_bytes()).unwrap(), record);
        let later = VERSION_1.replace("\"version\": 1", "\"version\": 2");
        assert!(Record::parse(later.as_bytes()).unwrap_err().to_string().contains("newer"));
    }
}
