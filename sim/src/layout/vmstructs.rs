//! Each layout's vmStructs tables, read from the files in `tables/`.
//!
//! A row is a keyword and columns separated by `|`. Members belong to the type above them, or
//! to an `owner` that has no row among the types.
//!
//! ```text
//! type NAME | size | superclass | oop, signed or unsigned
//! owner NAME
//!   field NAME | offset | C++ type
//!   static NAME | C++ type
//! int NAME | value
//! long NAME | value
//! ```

use std::borrow::Cow;
use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::changes::Changes;
use super::misses::Misses;
use super::profile::Generations;
use super::rows::{Row, number, rows};
use super::{Arch, Layout, Profile};

const UNEXPORTED: &str = include_str!("tables/unexported.txt");
const BETWEEN: &str = include_str!("tables/between.txt");
/// The heading that ends the ZGC part of a captured file.
const REST_OF_HOTSPOT: &str = "# The rest of HotSpot";
/// About as many types, or fields, as a JVM exports.
const USUAL_ROWS: usize = 890;

/// One row of a layout's vmStructs tables.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each variant describes its fields")]
pub enum Export {
    /// A type and its size in bytes.
    Type { name: &'static str, size: u64 },
    /// A field of the type `owner`, and its offset unless it is static.
    Field { owner: &'static str, name: &'static str, offset: Option<u64> },
    /// A constant of the `int` table.
    Int { name: &'static str, value: i32 },
    /// A constant of the `long` table.
    Long { name: &'static str, value: u64 },
}

/// A C++ type.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Type {
    pub name: &'static str,
    pub size: u64,
    pub superclass: Option<&'static str>,
    pub is_oop: bool,
    pub is_integer: bool,
    pub is_unsigned: bool,
}

/// A member of a C++ type.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Field {
    pub owner: &'static str,
    pub name: &'static str,
    pub type_name: Option<&'static str>,
    /// Absent for a static.
    pub offset: Option<u64>,
    pub exported: bool,
    /// Its size in the real JVM.
    pub bytes: u64,
    /// For an unexported member, the exported field by which decoders find it.
    pub follows: Option<&'static str>,
}

impl Field {
    /// Its width is left for when all types are known.
    pub(super) const fn exported(
        owner: &'static str,
        name: &'static str,
        type_name: Option<&'static str>,
        offset: Option<u64>,
    ) -> Self {
        Self { owner, name, type_name, offset, exported: true, bytes: 0, follows: None }
    }
}

/// The types, members and constants of one JVM build.
///
/// A lookup of a row that is not there is one of the [`Misses`], and gives a stand-in. Lookups
/// spell the running collector's types with `Z`, also where JDK 21 spells them with `X`.
#[derive(Clone, Debug, Default)]
pub(crate) struct Tables {
    pub types: Vec<Type>,
    pub fields: Vec<Field>,
    pub ints: Vec<(&'static str, i32)>,
    pub longs: Vec<(&'static str, u64)>,
    unexported_sizes: Vec<(&'static str, u64)>,
    type_index: FxHashMap<Cow<'static, str>, usize>,
    field_index: FxHashMap<String, usize>,
    swaps_x_and_z: bool,
    misses: Misses,
}

impl Tables {
    /// Abridged tables lack the rows that decoders of heaps do not read.
    pub(super) fn parse(layout: Layout, arch: Arch, is_abridged: bool) -> Self {
        let profile = layout.profile_on(arch);
        let swaps_x_and_z = profile.generations == Generations::OneNamedX;
        let mut tables = Self { swaps_x_and_z, ..Self::default() };
        let borrowed = profile.borrowed_tables.and_then(|file| file.split_once(REST_OF_HOTSPOT));
        let others = if is_abridged { "" } else { other_rows(layout) };
        let files = [profile.tables, borrowed.map_or("", |(_, rest)| rest), others];
        tables.type_index.reserve(USUAL_ROWS);
        tables.field_index.reserve(USUAL_ROWS);
        let mut owner = "";
        let changes = Changes::new(rows(profile.arch.exported), layout);
        for row in changes.apply(files.into_iter().flat_map(rows)) {
            tables.add_exported(&row, &mut owner);
        }
        tables.complete(layout, profile, &BTreeMap::new());
        tables
    }

    /// Empty tables for a build whose release lies between the layouts of `neighbours`.
    pub(super) fn of_build(profile: &Profile, neighbours: [&'static Self; 2]) -> Self {
        let swaps_x_and_z = profile.generations == Generations::OneNamedX;
        Self { swaps_x_and_z, misses: Misses::between(neighbours), ..Self::default() }
    }

    /// Adds what follows from the exported rows. `found` has the offsets that a build is known to have.
    pub(super) fn complete(
        &mut self,
        layout: Layout,
        profile: &Profile,
        found: &BTreeMap<String, u64>,
    ) {
        for index in 0..self.fields.len() {
            self.fields[index].bytes = self.width(&self.fields[index]);
        }
        let of_layout = |file| rows(file).filter(move |row| layout.is_among(row[1]));
        let of_release = rows(BETWEEN).filter(|row| {
            let (first, last) = row[1].split_once('-').expect("a row names releases");
            (number(first)..=number(last)).contains(&profile.version.feature.into())
        });
        let mut own: Vec<_> = of_layout(UNEXPORTED).collect();
        for row in of_layout(profile.arch.unexported).chain(of_release) {
            match own.iter_mut().find(|old| old[0] == row[0]) {
                Some(old) => *old = row,
                None => own.push(row),
            }
        }
        for row in own.iter().filter(|row| row.len() > 2) {
            self.add_unexported(row, found.get(row[0]).copied());
        }
    }

    fn add_exported(&mut self, row: &Row, owner: &mut &'static str) {
        let (keyword, name) = row[0].split_once(' ').expect("a row starts with a keyword");
        let column = |index: usize| row.get(index).copied().filter(|text| !text.is_empty());
        match keyword {
            "owner" => *owner = name,
            "type" => {
                *owner = name;
                self.add_type(Type {
                    name,
                    size: number(row[1]),
                    superclass: column(2),
                    is_oop: column(3) == Some("oop"),
                    is_integer: matches!(column(3), Some("signed" | "unsigned")),
                    is_unsigned: column(3) == Some("unsigned"),
                });
            }
            "field" | "static" => {
                let offset = (keyword == "field").then(|| number(row[1]));
                let type_name = column(if offset.is_some() { 2 } else { 1 });
                self.add(Field::exported(owner, name, type_name, offset));
            }
            "int" => self.ints.push((name, row[1].parse().expect("an int constant is decimal"))),
            "long" => self.longs.push((name, number(row[1]))),
            _ => unreachable!("unknown keyword {keyword}"),
        }
    }

    fn add_unexported(&mut self, row: &Row, found: Option<u64>) {
        // A build that does export the member is believed.
        if self.find(row[0]).is_some() {
            return;
        }
        if let Some(name) = row[0].strip_prefix("sizeof(").and_then(|rest| rest.strip_suffix(')')) {
            return self.unexported_sizes.push((name, number(row[2])));
        }
        let (owner, name) = row[0].rsplit_once("::").expect("a member has an owner");
        let (offset, follows) = match row[2].find(['+', '-']) {
            None => (number(row[2]), None),
            Some(sign) => {
                let (anchor, distance) = row[2].split_at(sign);
                let distance = distance.parse().expect("a distance is decimal");
                let offset = self.offset(&format!("{owner}::{anchor}"));
                (offset.saturating_add_signed(distance), Some(anchor))
            }
        };
        // Each layout's tables are parsed once, and live as long as the process.
        let (owner, bytes) = (&*self.respell(owner).into_owned().leak(), number(row[3]));
        let offset = found.or(Some(offset));
        self.add(Field { owner, name, type_name: None, offset, exported: false, bytes, follows });
    }

    pub(super) fn add_type(&mut self, ty: Type) {
        self.type_index.insert(self.respell(ty.name), self.types.len());
        self.types.push(ty);
    }

    pub(super) fn add(&mut self, field: Field) {
        let key = [&self.respell(field.owner), "::", &self.respell(field.name)].concat();
        self.field_index.insert(key, self.fields.len());
        self.fields.push(field);
    }

    pub(super) fn exports(&self) -> impl Iterator<Item = Export> {
        let types = self.types.iter().map(|ty| Export::Type { name: ty.name, size: ty.size });
        types
            .chain(self.members(true))
            .chain(self.ints.iter().map(|&(name, value)| Export::Int { name, value }))
            .chain(self.longs.iter().map(|&(name, value)| Export::Long { name, value }))
    }

    pub(super) fn unexported(&self) -> impl Iterator<Item = Export> {
        let sizes = self.unexported_sizes.iter().map(|&(name, size)| Export::Type { name, size });
        sizes.chain(self.members(false))
    }

    /// The constants of both tables.
    pub(super) fn constants(&self) -> impl Iterator<Item = (&'static str, i64)> {
        let ints = self.ints.iter().map(|&(name, value)| (name, value.into()));
        ints.chain(self.longs.iter().map(|&(name, value)| (name, value as i64)))
    }

    fn members(&self, exported: bool) -> impl Iterator<Item = Export> {
        let fields = self.fields.iter().filter(move |field| field.exported == exported);
        fields.map(|&Field { owner, name, offset, .. }| Export::Field { owner, name, offset })
    }

    /// Moves `Type::_member` to the end of the type `owner`, where another release has it.
    pub(crate) fn rehome(&mut self, member: &str, owner: &'static str) {
        let index = self.field_index.remove(member).unwrap_or_else(|| panic!("no field {member}"));
        let (ty, field) = (&mut self.types[self.type_index[owner]], &mut self.fields[index]);
        (field.owner, field.offset) = (owner, Some(ty.size));
        ty.size += field.bytes;
        self.field_index.insert(format!("{owner}::{}", field.name), index);
    }

    /// Turns a ZGC name as lookups spell it into the JVM's spelling, or the other way round.
    pub(crate) fn respell<'a>(&self, name: &'a str) -> Cow<'a, str> {
        if !self.swaps_x_and_z {
            return name.into();
        }
        let (underscore, bare) = name.split_at(usize::from(name.starts_with('_')));
        match bare.split_at_checked(1) {
            Some(("Z", rest)) => format!("{underscore}X{rest}").into(),
            Some(("X", rest)) => format!("{underscore}Z{rest}").into(),
            _ => name.into(),
        }
    }

    /// The position in [`Self::types`] of a type.
    pub(crate) fn find_type(&self, name: &str) -> Option<usize> {
        self.type_index.get(name).copied()
    }

    /// The position in [`Self::fields`] of `Type::_member`.
    pub(crate) fn find(&self, member: &str) -> Option<usize> {
        self.field_index.get(member).copied()
    }

    /// Whether this JVM has `Type::_member`, exported or not.
    pub(crate) fn has(&self, member: &str) -> bool {
        let is_there = self.find(member).is_some();
        if !is_there && self.misses.is_expected(member) {
            self.miss(member, "is missing");
        }
        is_there
    }

    /// The size of a type, exported or not.
    pub(crate) fn size(&self, name: &str) -> u64 {
        let unexported = || self.unexported_sizes.iter().find(|row| row.0 == name).map(|row| row.1);
        let exported = self.find_type(name).map(|ty| self.types[ty].size);
        exported.or_else(unexported).unwrap_or_else(|| {
            self.miss(name, "is missing among the types");
            8
        })
    }

    /// The offset of `Type::_member`.
    pub(crate) fn offset(&self, member: &str) -> u64 {
        self.field(member).offset.unwrap_or_else(|| {
            self.miss(member, "is static");
            0
        })
    }

    /// The row of `Type::_member`.
    pub(crate) fn field(&self, member: &str) -> &Field {
        static STAND_IN: Field = Field::exported("", "", None, Some(0));
        self.find(member).map(|row| &self.fields[row]).unwrap_or_else(|| {
            self.miss(member, "is missing");
            &STAND_IN
        })
    }

    /// The offset and the width of a member that holds a number or an address.
    pub(crate) fn number(&self, member: &str) -> (Option<u64>, u64) {
        let Field { offset, bytes, .. } = *self.field(member);
        if bytes > 8 {
            self.miss(member, "is wider than a word");
        }
        (offset, bytes.min(8))
    }

    /// The value of an `int` constant.
    pub(crate) fn int(&self, name: &str) -> i32 {
        let found = self.ints.iter().find(|(constant, _)| *constant == name);
        found.map(|&(_, value)| value).unwrap_or_else(|| {
            self.miss(name, "is missing among the constants");
            0
        })
    }

    /// Notes that the row `name` is not as the simulator needs it.
    pub(crate) fn miss(&self, name: &str, fault: &str) {
        self.misses.note(format!("{} {fault}", self.respell(name)));
    }

    /// What has been noted since these tables were made or cloned.
    pub(crate) fn take_misses(&self) -> Vec<String> {
        self.misses.take()
    }

    /// The bytes that a member takes, now that its type may have grown.
    pub(super) fn width(&self, field: &Field) -> u64 {
        const POINTER: u64 = 8;
        if !field.exported {
            return field.bytes;
        }
        let name =
            field.type_name.map(|name| self.respell(name.strip_prefix("const ").unwrap_or(name)));
        name.and_then(|name| self.find_type(&name)).map_or(POINTER, |ty| self.types[ty].size)
    }
}

/// The rows of a layout's real JVM that decoders of heaps do not read.
fn other_rows(layout: Layout) -> &'static str {
    match layout {
        Layout::Jdk11 => include_str!("tables/rest/jdk11.txt"),
        Layout::Jdk13 => "",
        Layout::Jdk17 => include_str!("tables/rest/jdk17.txt"),
        Layout::Jdk21Single | Layout::Jdk21 => include_str!("tables/rest/jdk21.txt"),
        Layout::Jdk25 => include_str!("tables/rest/jdk25.txt"),
        Layout::Jdk26 => include_str!("tables/rest/jdk26.txt"),
        Layout::Jdk27 => include_str!("tables/rest/jdk27.txt"),
        Layout::Jdk28 => include_str!("tables/rest/jdk28.txt"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_field_starts_inside_its_type() {
        let on = |&arch| Layout::ALL.iter().map(move |&layout| (layout, arch));
        for (layout, arch) in Arch::ALL.iter().flat_map(on).filter(|it| it.0.runs_on(it.1)) {
            let tables = layout.tables_on(arch);
            for field in &tables.fields {
                let Some(ty) = tables.find_type(&tables.respell(field.owner)) else { continue };
                let size = tables.types[ty].size;
                assert!(field.offset.is_none_or(|offset| offset < size), "{layout}: {field:?}");
            }
        }
    }

    #[test]
    fn lookups_reach_the_running_collector() {
        assert_eq!(Layout::Jdk21.tables().offset("ZPage::_top"), 32);
        assert_eq!(Layout::Jdk21Single.tables().offset("ZPage::_top"), 24);
        assert_eq!(Layout::Jdk21Single.tables().offset("ZGlobalsForVMStructs::_ZGlobalSeqNum"), 8);
    }

    #[test]
    fn unexported_members_are_known_but_not_exported() {
        assert_eq!(Layout::Jdk11.tables().offset("ZPage::_top"), 24);
        let is_top = |row| matches!(row, Export::Field { owner: "ZPage", name: "_top", .. });
        assert!(!Layout::Jdk11.exports().any(is_top));
        assert!(Layout::Jdk11.unexported().any(is_top));
        assert!(Layout::Jdk17.exports().any(is_top));
    }
}
