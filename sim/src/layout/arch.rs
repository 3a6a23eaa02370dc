//! What depends on the processor: the ELF machine, registers in notes, and the shape of frames.

/// One processor architecture under Linux.
#[derive(Debug)]
pub(crate) struct Arch {
    /// Its name in the VM's version string.
    pub vm_name: &'static str,
    pub elf_machine: u16,
    /// All the machine code that a stub has: breakpoints. gdb refuses a library without any.
    pub breakpoints: [u8; 16],
    pub status: StatusNote,
    /// `VMRegImpl::stack0`, the number of `VMReg` values for registers, from each JDK on.
    registers: &'static [(u32, u32)],
    pub interpreted: InterpretedFrame,
    pub entry: EntryFrame,
}

/// The size of an `NT_PRSTATUS` note, and the offsets of registers in it.
#[derive(Debug)]
pub(crate) struct StatusNote {
    pub size: usize,
    pub pc: usize,
    /// Where the array of registers starts, and the index in it of each general one, by number.
    pub registers: usize,
    pub general: &'static [usize],
}

/// The slots of an interpreted frame, in words below its frame pointer.
#[derive(Debug)]
pub(crate) struct InterpretedFrame {
    pub sender_sp: u64,
    pub last_sp: u64,
    pub method: u64,
    pub mirror: u64,
    pub cache: u64,
    pub locals: u64,
    pub bytecode: u64,
    /// The last of the fixed slots. Monitors start below it.
    pub monitor_top: u64,
}

/// The frame of the call stub, in words below its frame pointer.
#[derive(Debug)]
pub(crate) struct EntryFrame {
    pub call_wrapper: u64,
    pub end: u64,
}

impl Arch {
    pub const X86_64: Self = Self {
        vm_name: "amd64",
        elf_machine: 62,
        breakpoints: [0xcc; 16],
        status: StatusNote {
            size: 336,
            pc: 112 + 8 * 16,
            registers: 112,
            general: &[10, 11, 12, 5, 19, 4, 13, 14, 9, 8, 7, 6, 3, 2, 1, 0],
        },
        registers: &[(11, 576), (17, 584), (25, 616)],
        interpreted: InterpretedFrame {
            sender_sp: 1,
            last_sp: 2,
            method: 3,
            mirror: 4,
            cache: 6,
            locals: 7,
            bytecode: 8,
            monitor_top: 9,
        },
        entry: EntryFrame { call_wrapper: 6, end: 12 },
    };

    /// The `VMReg` value of the first stack slot in the JDK `feature`.
    pub fn first_stack_slot(&self, feature: u32) -> u32 {
        self.registers.iter().rfind(|(since, _)| *since <= feature).map_or(0, |row| row.1)
    }
}
