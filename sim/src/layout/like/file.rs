//! The file that `zgc-agent profile` writes.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde::de::{self, Deserializer};

use super::ProfileError;
use crate::layout::Layout;

const FORMAT: &str = "zgc-jvm-profile";
const VERSION: u32 = 1;

/// What every version starts with.
#[derive(Deserialize)]
struct Head {
    #[serde(default)]
    format: String,
    #[serde(default)]
    version: u32,
}

#[derive(Debug, Deserialize)]
pub(super) struct File {
    pub vm_release: String,
    pub jdk: Jdk,
    pub layout: Layout,
    pub elf_machine: u16,
    pub unexported: BTreeMap<String, u64>,
    pub types: Vec<Type>,
    pub fields: Vec<Field>,
    pub int_constants: Vec<Constant<i32>>,
    pub long_constants: Vec<Constant<Hex>>,
    pub flags: Vec<Flag>,
}

#[derive(Debug, Deserialize)]
pub(super) struct Jdk {
    pub feature: u32,
    pub update: u32,
    pub build: u32,
}

#[derive(Debug, Deserialize)]
pub(super) struct Type {
    pub name: String,
    pub superclass: Option<String>,
    pub size: u64,
    pub is_oop: bool,
    pub is_integer: bool,
    pub is_unsigned: bool,
}

#[derive(Debug, Deserialize)]
pub(super) struct Field {
    pub owner: String,
    pub name: String,
    #[serde(rename = "type")]
    pub type_name: Option<String>,
    pub offset: Option<u64>,
}

#[derive(Debug, Deserialize)]
pub(super) struct Constant<T> {
    pub name: String,
    pub value: T,
}

/// One `-XX` flag of the build.
#[derive(Debug, Deserialize)]
pub(crate) struct Flag {
    pub name: String,
    #[serde(rename = "type")]
    pub type_name: String,
    /// `JVMFlag::_flags`.
    pub attributes: u32,
    /// Absent for text.
    pub bits: Option<Hex>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Hex(pub u64);

impl<'de> Deserialize<'de> for Hex {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?.to_ascii_lowercase();
        let number = text.strip_prefix("0x").and_then(|it| u64::from_str_radix(it, 16).ok());
        number.map(Self).ok_or_else(|| de::Error::custom("expected a number such as \"0x1f\""))
    }
}

impl File {
    pub fn parse(text: &str) -> Result<Self, ProfileError> {
        let malformed = |error: serde_json::Error| ProfileError::Malformed(error.to_string());
        match serde_json::from_str::<Head>(text).map_err(malformed)? {
            Head { format, .. } if format != FORMAT => {
                Err(ProfileError::Malformed(format!("its \"format\" is not \"{FORMAT}\"")))
            }
            Head { version: VERSION, .. } => serde_json::from_str(text).map_err(malformed),
            Head { version, .. } => Err(ProfileError::Version(version)),
        }
    }
}
