//! One set of names for every release: what the JVM exports, under any spelling, and what it does not.

use std::borrow::Cow;
use std::sync::OnceLock;

use rustc_hash::FxHashMap;

use super::Layout;
use super::arch::Arch;
use super::release::Release;
use super::renamed::RENAMED;
use super::unexported::{self, Row};
use crate::damage::{DamageKind, Decoded};
use crate::vmstructs::{VmStructs, missing};

/// Looks up members, types and constants.
#[derive(Debug)]
pub(super) struct Names {
    pub structs: VmStructs,
    /// Each with its position, once that has been worked out.
    unexported: FxHashMap<&'static str, (&'static Row, OnceLock<Decoded<u64>>)>,
    spellings: FxHashMap<&'static str, &'static str>,
    /// The types of single-generation ZGC start with X, where a release has both designs.
    has_x_for_z: bool,
}

impl Names {
    pub(super) fn new(structs: VmStructs, release: &Release, arch: &Arch) -> Self {
        // Of two rows for one member, the later stays.
        let rows = unexported::rows(arch.name, release.number, release.layout);
        let mut names = Self {
            structs,
            unexported: rows.map(|row| (row.name, (row, OnceLock::new()))).collect(),
            spellings: FxHashMap::default(),
            has_x_for_z: release.layout == Layout::Jdk21Single,
        };
        let exported = |name: &&&str| names.exports(name) || names.structs.has_constant(name);
        let listed = |name: &&&str| names.unexported.contains_key(**name);
        let spelling = |row: &[&'static str]| {
            let found = row.iter().find(exported).or_else(|| row.iter().find(listed))?;
            Some((row[0], *found))
        };
        names.spellings = RENAMED.iter().copied().filter_map(spelling).collect();
        names
    }

    fn renamed<'a>(&self, name: &'a str) -> &'a str {
        self.spellings.get(name).unwrap_or(&name)
    }

    /// `name` as this JVM spells it.
    pub(super) fn spell<'a>(&self, name: &'a str) -> Cow<'a, str> {
        match self.renamed(name) {
            name if self.has_x_for_z && name.starts_with('Z') => name.replace('Z', "X").into(),
            name => name.into(),
        }
    }

    /// Whether the JVM exports this field.
    pub(super) fn exports(&self, name: &str) -> bool {
        self.structs.has_field(&self.spell(name))
    }

    pub(super) fn type_of(&self, name: &str) -> Option<&str> {
        self.structs.type_of(&self.spell(name))
    }

    pub(super) fn offset(&self, name: &str) -> Decoded<u64> {
        let spelled = self.spell(name);
        let found =
            self.structs.find_offset(&spelled).or_else(|| self.unexported(self.renamed(name)));
        found.unwrap_or_else(|| Err(missing("field", &spelled)))
    }

    fn unexported(&self, name: &str) -> Option<Decoded<u64>> {
        let (row, position) = self.unexported.get(name)?;
        Some(position.get_or_init(|| self.position(row)).clone())
    }

    pub(super) fn size_of(&self, name: &str) -> Decoded<u64> {
        self.structs
            .size_of(&self.spell(name))
            .or_else(|damage| self.unexported(&format!("sizeof({name})")).ok_or(damage)?)
    }

    /// A distance from an anchor in brackets may be negative, and then wraps as addresses do.
    fn position(&self, row: &Row) -> Decoded<u64> {
        let (mut sum, mut sign) = (0, 1);
        for term in row.position.split(' ').filter(|term| !term.starts_with('[')) {
            let value = match (term, unexported::size_of(term)) {
                ("+" | "-", _) => {
                    sign = if term == "+" { 1 } else { -1 };
                    continue;
                }
                (_, Some(of)) => self.size_of(of)?,
                (_, None) => term.parse().or_else(|_| self.offset(term))?,
            };
            sum += sign * value as i64;
        }
        if sum < 0 && !row.position.starts_with('[') {
            let message = format!("vmStructs leaves no room for {} at {}", row.name, row.position);
            return Err(DamageKind::BadFieldOffset.because(message));
        }
        Ok(sum as u64)
    }
}
