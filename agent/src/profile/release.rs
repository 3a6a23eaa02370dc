//! Which release a core is of, and whether the agent knows it.

use super::arch::{Arch, Architecture};
use super::{Layout, unexported};
use crate::damage::{Damage, DamageKind, DamageLog, Decoded};
use crate::error::Error;
use crate::space::AddressSpace;
use crate::vmstructs::VmStructs;

/// The newest release whose unexported structures have been checked.
const NEWEST: u32 = 28;

const OTHER_COLLECTORS: [(&str, &str); 6] = [
    ("UseG1GC", "G1"),
    ("UseParallelGC", "the Parallel collector"),
    ("UseSerialGC", "the Serial collector"),
    ("UseShenandoahGC", "Shenandoah"),
    ("UseConcMarkSweepGC", "CMS"),
    ("UseEpsilonGC", "Epsilon"),
];

/// The release by which a JVM is read.
#[derive(Debug)]
pub(super) struct Release {
    pub number: u32,
    pub layout: Layout,
    pub version: String,
    pub unverified: Option<Unverified>,
}

impl Release {
    /// `newest` hides the profiles of later releases.
    pub(super) fn detect(
        space: &AddressSpace,
        arch: &Arch,
        structs: &VmStructs,
        newest: Option<u32>,
    ) -> Result<Self, Error> {
        let own = space.u32(structs.address("Abstract_VM_Version::_vm_major_version")?)?;
        require_zgc(space, structs)?;
        let version = version(space, structs).unwrap_or_else(|_| own.to_string());
        let number = own.min(newest.unwrap_or(NEWEST)).min(NEWEST);
        let is_generational = || -> Decoded<bool> {
            let missing = || crate::vmstructs::missing("flag", "ZGenerational");
            Ok(space.u8(structs.flag("ZGenerational").ok_or_else(missing)?)? != 0)
        };
        let layout = match number {
            // Only a vendor's own port can be older, and that may have any structures.
            _ if (11..arch.first_release).contains(&number) => {
                return Err(Error::UnknownLayout(format!(
                    "JDK {own} ({version}) on {}",
                    arch.name
                )));
            }
            11..=12 => Layout::Jdk11,
            13..=15 => Layout::Jdk13,
            17..=20 => Layout::Jdk17,
            21..=23 if !is_generational()? => Layout::Jdk21Single,
            21..=24 => Layout::Jdk21,
            25 => Layout::Jdk25,
            26 => Layout::Jdk26,
            27 => Layout::Jdk27,
            28 => Layout::Jdk28,
            // JDK 16 changed its forwarding tables, but does not export them as 17 does.
            _ => return Err(Error::UnknownLayout(format!("JDK {own} ({version})"))),
        };
        let unverified = (number < own).then_some(Unverified { own, read_as: number, layout });
        Ok(Self { number, layout, version, unverified })
    }
}

fn version(space: &AddressSpace, structs: &VmStructs) -> Decoded<String> {
    Ok(space.c_string(space.pointer(structs.address("Abstract_VM_Version::_s_vm_release")?)?)?)
}

fn require_zgc(space: &AddressSpace, structs: &VmStructs) -> Result<(), Error> {
    // A JVM that was built without a collector has no flag for it.
    let is_chosen = |flag| structs.flag(flag).map_or(Ok(0), |at| space.u8(at)).map(|on| on != 0);
    if is_chosen("UseZGC")? {
        return Ok(());
    }
    for (flag, name) in OTHER_COLLECTORS {
        if is_chosen(flag)? {
            return Err(Error::NotZgc(name.to_owned()));
        }
    }
    // No collector is chosen until the arguments have been parsed.
    match space.pointer(structs.address("Universe::_collectedHeap")?)?.non_null() {
        None => Err(Error::StillStarting),
        Some(_) => Err(Error::NotZgc("an unknown collector".to_owned())),
    }
}

/// A JVM that is read by the profile of an older release.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Unverified {
    own: u32,
    read_as: u32,
    layout: Layout,
}

impl Unverified {
    /// The label of every answer, given what the checks have `found`.
    pub(crate) fn label(self, found: &DamageLog) -> Damage {
        let Self { own, read_as, .. } = self;
        let outcome = match self.suspects(found) {
            _ if found.is_empty() => "and passes every check".to_owned(),
            Some(suspects) => format!("and fails checks: it may have changed {suspects}"),
            None => "and fails checks".to_owned(),
        };
        DamageKind::UnverifiedRelease.because(format!(
            "JDK {own} is newer than this release knows; it is read as JDK {read_as}, {outcome}"
        ))
    }

    /// In a newer release, what looks like fatal damage is more likely a change.
    pub(crate) fn explain(self, error: Error) -> Error {
        let Error::Damaged(found) = error else { return error };
        Error::Changed { release: self.own, suspects: self.suspects(&found), found }
    }

    /// The structures whose layout the failed checks are there to confirm.
    fn suspects(self, found: &DamageLog) -> Option<String> {
        let rows = unexported::rows(Architecture::default(), self.read_as, self.layout);
        let failed = rows.filter(|row| found.iter().any(|piece| piece.kind().name() == row.check));
        let lacking = found.iter().filter(|piece| piece.kind() == DamageKind::MissingField);
        let named = lacking.filter_map(|piece| piece.message().rsplit(' ').next());
        let mut suspects: Vec<&str> = failed.map(|row| row.owner()).collect();
        suspects.extend(named);
        suspects.sort_unstable();
        suspects.dedup();
        (!suspects.is_empty()).then(|| suspects.join(", "))
    }
}
