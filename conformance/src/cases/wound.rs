//! Wounds: one wrong value in one member of a structure.

use std::fmt;
use std::path::Path;

use serde::{Deserialize, Serialize};
use zgc_agent::report::Hex;

use crate::{Error, files, text};

pub(super) const FILE: &str = "wounds.json";
const VERSION: u32 = 1;

/// One changed value of a core. [`Anatomy::wound`](super::Anatomy::wound) makes it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Wound {
    /// What is hit, such as `Klass::_name`.
    pub(super) part: String,
    /// Which of the places of that part is hit, and which wrong value it gets.
    pub(super) place: u32,
    pub(super) change: u32,
    pub(super) file_offset: Hex,
    pub(super) width: u8,
    pub(super) old: Hex,
    pub(super) new: Hex,
}

impl Wound {
    /// What is hit, such as `Klass::_name`.
    pub fn part(&self) -> &str {
        &self.part
    }

    /// Writes the wrong value, unless the file ends before it.
    pub fn inflict(&self, core: &mut [u8]) {
        let width = usize::from(self.width.min(8));
        let rest = core.get_mut(self.file_offset.0 as usize..);
        if let Some(bytes) = rest.and_then(|rest| rest.get_mut(..width)) {
            bytes.copy_from_slice(&self.new.0.to_le_bytes()[..width]);
        }
    }
}

impl fmt::Display for Wound {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { part, file_offset, old, new, .. } = self;
        write!(f, "{part} at file offset {file_offset}: {new} in place of {old}")
    }
}

#[derive(Serialize, Deserialize)]
struct Record {
    version: u32,
    wounds: Vec<Wound>,
}

pub(super) fn record(wounds: Vec<Wound>, dir: &Path) -> Result<(), Error> {
    files::write(&dir.join(FILE), text::json(&Record { version: VERSION, wounds }))
}

pub(super) fn recorded_in(dir: &Path) -> Result<Vec<Wound>, String> {
    let path = dir.join(FILE);
    if !path.exists() {
        return Ok(Vec::new());
    }
    parse(&files::read_text(&path).map_err(|error| error.to_string())?)
        .map_err(|reason| format!("{}: {reason}", path.display()))
}

fn parse(json: &str) -> Result<Vec<Wound>, String> {
    match serde_json::from_str::<Record>(json).map_err(|error| error.to_string())? {
        Record { version: VERSION, wounds } => Ok(wounds),
        _ => Err("written by a later release".into()),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_record_of_version_1_reads_and_stays_within_the_file() {
        let json = r#"{"version": 1, "wounds": [{"part": "ZPage::_type", "place": 0, "change": 7,
            "file_offset": "0x1", "width": 2, "old": "0x0", "new": "0x403"}]}"#;
        let wound = &super::parse(json).unwrap()[0];
        let (mut whole, mut short) = ([0; 4], [0; 2]);
        wound.inflict(&mut whole);
        wound.inflict(&mut short);
        assert_eq!((whole, short), ([0, 3, 4, 0], [0; 2]));
        assert!(super::parse(&json.replace("n\": 1", "n\": 2")).is_err());
    }
}
