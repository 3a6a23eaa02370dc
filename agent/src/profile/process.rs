//! The dumped JVM: its memory, and the names by which to read it.

use super::arch::Arch;
use super::names::Names;
use super::release::Release;
use super::{HotSpot, JvmProfile, Locking, Profile, Zgc};
use crate::damage::Decoded;
use crate::error::Error;
use crate::space::{Address, AddressSpace, Library};
use crate::vmstructs::VmStructs;

/// The memory of a HotSpot JVM that ran ZGC.
///
/// Members are named as in C++, as in `"Klass::_name"`, and are inherited from base classes. It
/// makes no difference whether the JVM exports a member, or under which of its names.
#[derive(Debug)]
pub(crate) struct Process {
    pub space: AddressSpace,
    pub profile: Profile,
    /// The VM's version string, such as `25.0.2+10`.
    pub version: String,
    library: Library,
    names: Names,
}

impl Process {
    /// `newest` hides the profiles of later releases.
    pub(crate) fn new(
        space: AddressSpace,
        library: Library,
        structs: VmStructs,
        newest: Option<u32>,
    ) -> Result<Self, Error> {
        let arch = Arch::of(&space)?;
        let release = Release::detect(&space, arch, &structs, newest)?;
        let names = Names::new(structs, &release, arch);
        let hotspot = HotSpot::new(release.number, &names, &space);
        let profile = Profile {
            layout: release.layout,
            arch,
            zgc: Zgc::new(release.number, &names),
            locking: Locking::new(release.number, &hotspot, &names, &space),
            hotspot,
            unverified: release.unverified,
        };
        Ok(Self { space, profile, version: release.version, library, names })
    }

    /// What its tables and flags say of its build.
    pub(crate) fn describe_build(&self) -> Decoded<JvmProfile> {
        JvmProfile::read(&self.space, &self.names.structs, self.profile.layout, &self.version)
    }

    /// Whatever the core holds of libjvm.so's variables, in pieces with their addresses.
    pub(crate) fn library_data(&self) -> impl Iterator<Item = (Address, &[u8])> {
        self.library.data.iter().flat_map(|range| {
            let start = Address(range.start.0.wrapping_add(7) & !7);
            self.space.present(start, range.end.0.saturating_sub(start.0))
        })
    }

    pub(crate) fn library(&self) -> &Library {
        &self.library
    }

    pub(crate) fn structs(&self) -> &VmStructs {
        &self.names.structs
    }

    /// The size of a type. It is so small that sums of a few cannot overflow.
    pub(crate) fn size_of(&self, name: &str) -> Decoded<u64> {
        self.names.size_of(name)
    }

    /// The offset of a member, which is as small as a size.
    pub(crate) fn offset(&self, name: &str) -> Decoded<u64> {
        self.names.offset(name)
    }

    /// The address of a static member.
    pub(crate) fn address(&self, name: &str) -> Decoded<Address> {
        self.names.structs.address(&self.names.spell(name))
    }

    /// An int or long constant. Ints are sign-extended.
    pub(crate) fn constant(&self, name: &str) -> Decoded<u64> {
        self.names.structs.constant(&self.names.spell(name))
    }

    /// The pointer in a static member.
    pub(crate) fn static_pointer(&self, name: &str) -> Decoded<Address> {
        Ok(self.space.pointer(self.address(name)?)?)
    }

    /// The pointer in the member `name` of the structure at `owner`.
    pub(crate) fn pointer(&self, owner: Address, name: &str) -> Decoded<Address> {
        Ok(self.space.pointer(owner + self.offset(name)?)?)
    }

    /// Bytes in an integer member, which releases have widened and narrowed.
    pub(crate) fn width(&self, name: &str) -> u64 {
        match self.names.type_of(name).map(|ty| ty.trim_start_matches("const ")) {
            Some("u2" | "int16_t" | "uint16_t") => 2,
            Some("size_t") => 8,
            _ => 4,
        }
    }

    /// The integer in the member `name` of the structure at `owner`, zero-extended.
    pub(crate) fn number(&self, owner: Address, name: &str) -> Decoded<u64> {
        Ok(self.space.unsigned(owner + self.offset(name)?, self.width(name))?)
    }

    /// The place that a member names: an address in older releases, a distance from `owner` later.
    pub(crate) fn place(&self, owner: Address, name: &str) -> Decoded<Address> {
        match self.names.type_of(name) {
            Some("address") => self.pointer(owner, name),
            _ => Ok(owner + self.number(owner, name)?),
        }
    }
}
