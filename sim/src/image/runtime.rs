//! What every HotSpot process has: a version, flags, an interpreter and a code cache.

use super::Options;
use super::memory::{Access, BLOCK, Mapping};
use super::process::Process;
use crate::heap::CLASS_SPACE;
use crate::layout::{Header, Layout};

/// Generated code. It is mapped, but holds no instructions.
const CODE: u64 = 0x7f20_0000_0000;
const INTERPRETER: std::ops::Range<u64> = CODE + BLOCK..CODE + 4 * BLOCK;
/// Where the call stub resumes, which marks an entry frame.
pub(super) const CALL_STUB_RETURN: u64 = CODE + 0x4c6;
/// Where an interpreted caller resumes.
pub(super) const INTERPRETER_RETURN: u64 = INTERPRETER.start + 0x1a40;
/// Where threads wait, outside generated code.
pub(super) const NATIVE_PC: u64 = super::library::BASE + 0x140;

/// The C++ type of a flag, numbered as JDK 17 and later do.
#[derive(Clone, Copy)]
enum FlagType {
    Bool = 0,
    Int = 1,
    Uint = 2,
    Intx = 3,
    Uintx = 4,
    Size = 6,
}

impl FlagType {
    fn name(self) -> &'static str {
        match self {
            Self::Bool => "bool",
            Self::Int => "int",
            Self::Uint => "uint",
            Self::Intx => "intx",
            Self::Uintx => "uintx",
            Self::Size => "size_t",
        }
    }
}

/// The update release that a layout claims to be, and its build number.
fn release(layout: Layout) -> (u32, u32) {
    match layout {
        Layout::Jdk11 => (30, 7),
        Layout::Jdk13 => (2, 8),
        Layout::Jdk17 => (18, 8),
        Layout::Jdk21Single | Layout::Jdk21 => (10, 7),
        Layout::Jdk25 => (2, 10),
    }
}

impl Process<'_> {
    pub(super) fn write_runtime(&mut self, options: &Options) {
        self.write_version(options);
        self.write_flags();
        self.write_class_pointer_encoding();
        self.write_code();
        // jhsdb demands these two symbols, whatever it is asked.
        self.library.export("UseSharedSpaces", 1);
        self.library.vtable("Metadata");
    }

    fn write_version(&mut self, options: &Options) {
        let (major, (update, build)) = (self.layout.jdk(), release(self.layout));
        let own = || format!("{major}.0.{update}+{build}");
        let release = options.vm_release.clone().unwrap_or_else(own);
        let info = format!("OpenJDK 64-Bit Server VM ({release}) for linux-amd64 JRE ({release})");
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
        use FlagType::{Bool, Int, Intx, Size, Uint, Uintx};
        const LIGHTWEIGHT_LOCKING: u64 = 2;
        let (heap, jdk) = (self.heap, self.layout.jdk());
        let mut flags = vec![
            ("UseSerialGC", Bool, 0),
            ("UseParallelGC", Bool, 0),
            ("UseG1GC", Bool, 0),
            ("UseZGC", Bool, 1),
            ("UseCompressedOops", Bool, 0),
            ("UseCompressedClassPointers", Bool, (heap.header != Header::Uncompressed).into()),
            (
                "ObjectAlignmentInBytes",
                if jdk < 21 { Intx } else { Int },
                heap.config.alignment.into(),
            ),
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
        let generational = self.layout.is_generational().into();
        flags.extend((jdk == 21).then_some(("ZGenerational", Bool, generational)));
        if jdk < 25 {
            flags.push(("OldSize", Size, 5_452_592));
        } else {
            flags.push(("UseCompactObjectHeaders", Bool, (heap.header == Header::Compact).into()));
            flags.push(("LockingMode", Int, LIGHTWEIGHT_LOCKING));
        }
        flags
    }

    fn write_flags(&mut self) {
        const KIND_PRODUCT: u32 = 1 << 4;
        let (flags, stride) = (self.flags(), self.tables.size("JVMFlag"));
        // The last row only ends the table, but is counted.
        let rows = flags.len() as u64 + 1;
        let table = self.library.variable(rows * stride);
        for (row, (name, ty, value)) in (table..).step_by(stride as usize).zip(flags) {
            let (name, variable) = (self.library.string(name), self.new_variable(value));
            let ty =
                if self.layout.jdk() < 17 { self.library.string(ty.name()) } else { ty as u64 };
            self.set(row, "JVMFlag::_name", name);
            self.set(row, "JVMFlag::_addr", variable);
            self.set(row, "JVMFlag::_type", ty);
            self.set(row, "JVMFlag::_flags", KIND_PRODUCT);
        }
        self.set_static("JVMFlag::flags", table);
        self.set_static("JVMFlag::numFlags", rows);
    }

    fn write_class_pointer_encoding(&mut self) {
        let values = match self.heap.header {
            Header::Uncompressed if self.layout.jdk() >= 25 => [u64::MAX; 2],
            Header::Uncompressed => [0; 2],
            _ => [CLASS_SPACE, self.heap.narrow_klass_shift().into()],
        };
        let prefix = match self.layout.jdk() {
            ..17 => "Universe::_narrow_klass.",
            17..25 => "CompressedKlassPointers::_narrow_klass.",
            _ => "CompressedKlassPointers::",
        };
        self.set_static(&format!("{prefix}_base"), values[0]);
        self.set_static(&format!("{prefix}_shift"), values[1]);
    }

    fn write_code(&mut self) {
        // The `VMReg` values of registers come before those of stack slots.
        let registers: u32 = match self.layout.jdk() {
            ..17 => 576,
            17..25 => 584,
            _ => 616,
        };
        let code = Mapping::anonymous(CODE..INTERPRETER.end);
        self.memory.mappings.push(Mapping { access: Access::ReadExecute, ..code });
        let (queue, size) = (self.new_struct("StubQueue"), INTERPRETER.end - INTERPRETER.start);
        self.set(queue, "StubQueue::_stub_buffer", INTERPRETER.start);
        self.set(queue, "StubQueue::_buffer_limit", size);
        self.set(queue, "StubQueue::_queue_end", size);
        self.set_static("AbstractInterpreter::_code", queue);
        self.set_static("StubRoutines::_call_stub_return_address", CALL_STUB_RETURN);

        let no_heaps = self.new_struct("GrowableArray<int>");
        self.set_static("CodeCache::_heaps", no_heaps);
        self.set_static("CodeCache::_low_bound", CODE);
        self.set_static("CodeCache::_high_bound", INTERPRETER.end);
        self.set_static("VMRegImpl::stack0", registers);
    }
}
