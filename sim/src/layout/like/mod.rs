//! Fixtures that have the tables of one build of the JVM, from its profile.

mod file;
mod obstacles;

use std::io::Read;
use std::path::Path;
use std::{fmt, io};

use file::File;
use file::Flag;

use super::profile::Version;
use super::vmstructs::{Field, Type};
use super::{Arch, Header, Layout, Profile, Tables, between};

/// The tables, flags and version of one build of the JVM, as `zgc-agent profile` writes them.
///
/// A [`Scenario`](crate::Scenario) that is [`like`](crate::Scenario::like) it gives fixtures with
/// exactly those tables. What is read stays in memory until the process ends, so read a profile
/// once, and copy this handle.
#[derive(Clone, Copy)]
pub struct JvmProfile(&'static Build);

struct Build {
    file: &'static File,
    profile: Profile,
    tables: Tables,
}

/// Why a profile cannot be used.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ProfileError {
    /// The file cannot be read.
    #[error("{0}")]
    Io(#[from] io::Error),
    /// The file is larger than [`JvmProfile::MAX_BYTES`].
    #[error("it is over {} MiB, which no profile is; `zgc-agent profile CORE -o FILE` writes one", JvmProfile::MAX_BYTES >> 20)]
    TooLarge,
    /// The text is no profile.
    #[error("it is no profile of a JVM: {0}; `zgc-agent profile CORE -o FILE` writes one")]
    Malformed(String),
    /// A later release wrote it.
    #[error("it has format version {0}, which this release does not know; use a newer zgc-lab")]
    Version(u32),
    /// The simulator cannot write what these rows of its tables say.
    #[error(transparent)]
    Unhonoured(#[from] Unhonoured),
}

/// The rows of a build's tables that the simulator cannot honour, each with the reason.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "the simulator cannot lay fixtures out like {release}:\n  {}\n\
     correct these rows in the profile, or do without --like",
    .rows.join("\n  ")
)]
#[non_exhaustive]
pub struct Unhonoured {
    /// The build's version.
    pub release: String,
    /// One line for each row.
    pub rows: Vec<String>,
}

impl JvmProfile {
    /// The size of the largest file that is read. A real profile has under 1 MiB.
    pub const MAX_BYTES: u64 = 8 << 20;

    /// Reads the file at `path`.
    pub fn read(path: impl AsRef<Path>) -> Result<Self, ProfileError> {
        let mut bytes = Vec::new();
        std::fs::File::open(path)?.take(Self::MAX_BYTES + 1).read_to_end(&mut bytes)?;
        if bytes.len() as u64 > Self::MAX_BYTES {
            return Err(ProfileError::TooLarge);
        }
        Self::from_json(&encoding_rs::UTF_8.decode(&bytes).0)
    }

    /// Reads the text of such a file.
    pub fn from_json(text: &str) -> Result<Self, ProfileError> {
        let file = File::parse(text)?;
        refuse(&file, obstacles::in_file(&file))?;
        let file: &'static File = Box::leak(Box::new(file));
        let (layout, release) = (file.layout, file.jdk.feature);
        let arch = Arch::of_elf_machine(file.elf_machine).unwrap_or_default();
        let version = Version {
            feature: release,
            update: file.jdk.update,
            build: file.jdk.build,
            text: &file.vm_release,
        };
        let profile = Profile { version, ..between::profile(layout, arch, release) };
        let neighbours = between::neighbours(layout, release).map(|it| it.tables_on(arch));
        let mut tables = exported_tables(file, Tables::of_build(&profile, neighbours));
        tables.complete(layout, &profile, &file.unexported);
        refuse(file, obstacles::in_tables(file, &profile, &tables, neighbours))?;
        Ok(Self(Box::leak(Box::new(Build { file, profile, tables }))))
    }

    /// The layout that its fixtures have.
    pub fn layout(self) -> Layout {
        self.0.file.layout
    }

    /// The architecture that the build is for.
    pub fn arch(self) -> Arch {
        self.0.profile.arch.id
    }

    /// The build's `java.vm.version`.
    pub fn vm_release(self) -> &'static str {
        &self.0.file.vm_release
    }

    /// The object headers that the build can have.
    pub fn headers(self) -> &'static [Header] {
        self.0.profile.headers
    }

    /// The object header that the JVM ran with.
    pub(crate) fn header(self) -> Header {
        let is = |name: &str, bits| {
            self.flags().iter().any(|it| it.name == name && it.bits.is_some_and(|it| it.0 == bits))
        };
        let header = match () {
            () if is("UseCompactObjectHeaders", 1) => Header::Compact,
            () if is("UseCompressedClassPointers", 0) => Header::Uncompressed,
            () => Header::Compressed,
        };
        if self.headers().contains(&header) { header } else { self.headers()[0] }
    }

    pub(crate) fn profile(self) -> &'static Profile {
        &self.0.profile
    }

    pub(crate) fn tables(self) -> &'static Tables {
        &self.0.tables
    }

    pub(crate) fn flags(self) -> &'static [Flag] {
        &self.0.file.flags
    }

    /// An error, if there are any `rows` that cannot be honoured.
    pub(crate) fn refuse(self, rows: Vec<String>) -> Result<(), Unhonoured> {
        refuse(self.0.file, rows)
    }
}

fn refuse(file: &File, rows: Vec<String>) -> Result<(), Unhonoured> {
    // The names are from a file, and go to a terminal.
    let plain = |text: &str| text.replace(char::is_control, "?");
    let rows: Vec<_> = rows.iter().map(|row| plain(row)).collect();
    if rows.is_empty() {
        Ok(())
    } else {
        Err(Unhonoured { release: plain(&file.vm_release), rows })
    }
}

fn exported_tables(file: &'static File, mut tables: Tables) -> Tables {
    for ty in &file.types {
        tables.add_type(Type {
            name: &ty.name,
            size: ty.size,
            superclass: ty.superclass.as_deref(),
            is_oop: ty.is_oop,
            is_integer: ty.is_integer,
            is_unsigned: ty.is_unsigned,
        });
    }
    for field in &file.fields {
        let type_name = field.type_name.as_deref();
        tables.add(Field::exported(&field.owner, &field.name, type_name, field.offset));
    }
    tables.ints.extend(file.int_constants.iter().map(|it| (it.name.as_str(), it.value)));
    tables.longs.extend(file.long_constants.iter().map(|it| (it.name.as_str(), it.value.0)));
    tables
}

impl PartialEq for JvmProfile {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.0, other.0)
    }
}

impl Eq for JvmProfile {}

impl fmt::Debug for JvmProfile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("JvmProfile").field(&self.vm_release()).finish()
    }
}
