//! The flags of a fixture that is laid out like one build.

use super::process::Process;
use crate::layout::JvmProfile;
use crate::layout::profile::{FLAG_TYPE_NAMES, FlagTypes, Locking};

impl Process<'_> {
    /// Writes every flag of `build`. Those that describe the fixture have the values in `own`.
    pub(super) fn write_flags_like(&mut self, build: JvmProfile, own: &[(&str, u64)]) {
        const LEGACY_LOCKING: u64 = 1;
        const LIGHTWEIGHT_LOCKING: u64 = 2;
        let is_legacy = self.profile.locking == Locking::Displacing;
        let assumed = [
            ("ClassUnloading", self.profile.unloads_classes().into()),
            ("LockingMode", if is_legacy { LEGACY_LOCKING } else { LIGHTWEIGHT_LOCKING }),
            ("UseBiasedLocking", self.profile.execution.biases_locks.into()),
            ("UseHeavyMonitors", 0),
            ("PreserveFramePointer", 0),
        ];
        let (flags, stride) = (build.flags(), self.tables.size("JVMFlag"));
        // The last row only ends the table, but is counted.
        let rows = flags.len() as u64 + 1;
        let table = self.library.variable(rows * stride);
        for (row, flag) in (table..).step_by(stride as usize).zip(flags) {
            let own = assumed.iter().chain(own).find(|(name, _)| *name == flag.name);
            let value = own.map(|it| it.1).or(flag.bits.map(|bits| bits.0)).unwrap_or(0);
            let (name, variable) = (self.library.string(&flag.name), self.new_variable(value));
            let number = FLAG_TYPE_NAMES.iter().position(|name| *name == flag.type_name);
            let ty = match self.profile.flag_types {
                FlagTypes::Named => self.library.string(&flag.type_name),
                FlagTypes::Numbered => number.unwrap_or(0) as u64,
            };
            self.set(row, "JVMFlag::_name", name);
            self.set(row, "JVMFlag::_addr", variable);
            self.set(row, "JVMFlag::_type", ty);
            self.set(row, "JVMFlag::_flags", flag.attributes);
        }
        self.set_static("JVMFlag::flags", table);
        self.set_static("JVMFlag::numFlags", rows);
    }
}
