//! What every HotSpot process has: a version, flags, and a way to encode class pointers.

use super::Options;

use super::process::Process;

use crate::layout::Header;
use crate::layout::profile::{FlagType, FlagTypes, Version};

impl Process<'_> {
    pub(super) fn write_runtime(&mut self, options: &Options) {
        self.write_version(options);
        match self.heap.like {
            Some(build) => {
                let own: Vec<_> = self.flags().iter().map(|flag| (flag.0, flag.2)).collect();
                self.write_flags_like(build, &own);
            }
            None => self.write_flags(),
        }
        self.write_class_pointer_encoding();

        // jhsdb demands these two symbols, whatever it is asked.
        let is_shared = self.library.export("UseSharedSpaces", 1);
        self.memory.put_int(is_shared, 1, self.heap.has_archive().into());
        self.library.vtable("Metadata");
    }

    fn write_version(&mut self, options: &Options) {
        let Version { feature: major, update, build, text } = self.profile.version;
        let release = options.vm_release.clone().unwrap_or_else(|| text.to_owned());
        let arch = self.heap.arch.vm_name;
        let info = format!("OpenJDK 64-Bit Server VM ({release}) for linux-{arch} JRE ({release})");
        for (member, text) in [
            ("Abstract_VM_Version::_s_vm_release", release),
            ("Abstract_VM_Version::_s_internal_vm_info_string", info),
        ] {
            let text = self.new_bytes(format!("{text}\0").as_bytes());
            self.set_static(member, text);
        }
        self.set_static("Abstract_VM_Version::_vm_major_version", major);
        self.set_static("Abstract_VM_Version::_vm_security_version", update);
        self.set_static("Abstract_VM_Version::_vm_build_number", build);
    }

    /// The flags that decoders read, and those that `jmap --heap` prints.
    fn flags(&self) -> Vec<(&'static str, FlagType, u64)> {
        use FlagType::{Bool, Int, Size, Uint, Uintx};
        const LIGHTWEIGHT_LOCKING: u64 = 2;
        let (heap, profile) = (self.heap, self.profile);
        let mut flags = vec![
            ("UseSerialGC", Bool, 0),
            ("UseParallelGC", Bool, 0),
            ("UseG1GC", Bool, 0),
            ("UseEpsilonGC", Bool, 0),
            ("UseZGC", Bool, 1),
            ("UseCompressedOops", Bool, 0),
            ("ObjectAlignmentInBytes", profile.alignment_flag, heap.config.alignment.into()),
            ("UseTLAB", Bool, (heap.config.tlab.0 != 0).into()),
            ("UseNUMA", Bool, (heap.partitions.len() > 1).into()),
            ("ParallelGCThreads", Uint, 1),
            ("MaxHeapSize", Size, heap.max_capacity),
            ("MinHeapFreeRatio", Uintx, 40),
            ("MaxHeapFreeRatio", Uintx, 70),
            ("NewSize", Size, 1_363_144),
            ("MaxNewSize", Size, u64::MAX),
            ("NewRatio", Uintx, 2),
            ("SurvivorRatio", Uintx, 8),
            ("MetaspaceSize", Size, 21 << 20),
            ("MaxMetaspaceSize", Size, u64::MAX),
            ("CompressedClassSpaceSize", Size, 1 << 30),
            ("G1HeapRegionSize", Size, 0),
        ];
        let optional = [
            ("UseCompressedClassPointers", Bool, (heap.header != Header::Uncompressed).into()),
            ("ZGenerational", Bool, profile.is_generational().into()),
            ("OldSize", Size, 5_452_592),
            ("UseCompactObjectHeaders", Bool, (heap.header == Header::Compact).into()),
            ("UseObjectMonitorTable", Bool, (!heap.monitors_displace_marks()).into()),
            ("LockingMode", Int, LIGHTWEIGHT_LOCKING),
        ];
        flags.extend(optional.into_iter().filter(|(name, ..)| profile.flags.contains(name)));
        if profile.execution.has_virtual_threads() {
            flags.push(("VMContinuations", Bool, 1));
        }
        // Later it is a plain variable.
        if profile.version.feature < 18 {
            flags.push(("UseSharedSpaces", Bool, heap.has_archive().into()));
        }
        flags
    }

    fn write_flags(&mut self) {
        const KIND_PRODUCT: u32 = 1 << 4;
        const COMMAND_LINE: u32 = 1 | 1 << 17;
        let (flags, stride) = (self.flags(), self.tables.size("JVMFlag"));
        // The last row only ends the table, but is counted.
        let rows = flags.len() as u64 + 1;
        let table = self.library.variable(rows * stride);
        for (row, (name, ty, value)) in (table..).step_by(stride as usize).zip(flags) {
            let origin = if matches!(name, "UseZGC" | "MaxHeapSize") { COMMAND_LINE } else { 0 };
            let (name, variable) = (self.library.string(name), self.new_variable(value));
            let ty = match self.profile.flag_types {
                FlagTypes::Named => self.library.string(ty.name()),
                FlagTypes::Numbered => ty as u64,
            };
            self.set(row, "JVMFlag::_name", name);
            self.set(row, "JVMFlag::_addr", variable);
            self.set(row, "JVMFlag::_type", ty);
            self.set(row, "JVMFlag::_flags", KIND_PRODUCT | origin);
        }
        self.set_static("JVMFlag::flags", table);
        self.set_static("JVMFlag::numFlags", rows);
    }

    fn write_class_pointer_encoding(&mut self) {
        let values = match self.heap.header {
            Header::Uncompressed => [self.profile.unused_klass_encoding; 2],
            _ => [self.heap.bases.class_space, self.heap.narrow_klass_shift().into()],
        };
        for (member, value) in ["_base", "_shift"].into_iter().zip(values) {
            let names = [
                &format!("CompressedKlassPointers::{member}")[..],
                &format!("CompressedKlassPointers::_narrow_klass.{member}"),
                &format!("Universe::_narrow_klass.{member}"),
            ];
            self.set_static(self.spelling(&names), value);
        }
    }
}
