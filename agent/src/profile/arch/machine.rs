//! A thread's registers, and a model of them that can be run ahead through machine code.

use std::collections::BTreeMap;
use std::ops::Range;

use super::Arch;
use crate::space::{Address, AddressSpace, Registers};

/// No kernel lists more registers for a thread.
const REGISTERS: usize = 34;

/// The registers of a thread at the instruction where it was interrupted.
#[derive(Clone, Debug)]
pub(crate) struct Context {
    pub pc: Address,
    pub sp: Address,
    /// In the order in which the kernel lists them in a core.
    values: Vec<u64>,
    /// The contents of every register that can hold a reference.
    pub words: Vec<u64>,
}

impl Context {
    /// `vectors` is the kernel's record of the vector registers.
    pub(super) fn new(arch: &Arch, values: &[u64], vectors: &[u8]) -> Option<Self> {
        let file = &arch.registers;
        Some(Self {
            pc: Address(*values.get(file.pc)?),
            sp: Address(*values.get(file.sp)?),
            values: values.iter().copied().take(REGISTERS).collect(),
            words: [values.get(..file.general)?, &(file.vectors)(vectors)].concat(),
        })
    }

    pub(crate) fn of_note(arch: &Arch, note: &Registers) -> Option<Self> {
        let vectors = arch.elf.vectors.iter().find_map(|kind| note.sets.get(kind));
        Self::new(arch, &note.values, vectors.map_or(&[], Vec::as_slice))
    }
}

/// What the kernel puts on a stack before it calls a signal handler.
#[derive(Debug)]
pub(crate) struct SignalFrame {
    pub interrupted: Context,
    /// The thread's alternate stack, which is empty if it has none.
    pub alternate_stack: Range<Address>,
}

/// Where one instruction leads. Unless it says otherwise, the machine is there.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Flow {
    Next,
    /// Past a call, which is taken to return.
    Call,
    /// To the next instruction, or else to this one.
    Branch(Address),
    Jump,
    Return,
    /// To an address that is not known.
    Away,
    /// Nowhere: the instruction traps, or cannot be read.
    Halt,
}

/// What is known of a thread's registers and memory, some instructions after its interruption.
///
/// It knows how to move and add words, which is all that builds a frame and takes it down. Any
/// other instruction makes what it writes unknown.
#[derive(Clone, Debug)]
pub(crate) struct Machine<'a> {
    arch: &'static Arch,
    pub(super) space: &'a AddressSpace,
    pub pc: Address,
    pub(super) registers: [Option<u64>; REGISTERS],
    /// The words that it has changed.
    written: BTreeMap<Address, Option<u64>>,
}

impl<'a> Machine<'a> {
    pub(crate) fn new(arch: &'static Arch, space: &'a AddressSpace, context: &Context) -> Self {
        let registers = std::array::from_fn(|index| context.values.get(index).copied());
        Self { arch, space, pc: context.pc, registers, written: BTreeMap::new() }
    }

    /// Carries out one instruction.
    pub(crate) fn step(&mut self) -> Flow {
        (self.arch.step)(self)
    }

    /// The register with this index in the [`RegisterFile`](super::RegisterFile).
    pub(crate) fn register(&self, index: usize) -> Option<Address> {
        self.registers[index].map(Address)
    }

    pub(crate) fn set_register(&mut self, index: usize, value: Address) {
        self.registers[index] = Some(value.0);
    }

    pub(crate) fn forget_register(&mut self, index: usize) {
        self.registers[index] = None;
    }

    pub(crate) fn sp(&self) -> Option<Address> {
        self.register(self.arch.registers.sp)
    }

    pub(crate) fn fp(&self) -> Option<Address> {
        self.register(self.arch.registers.fp)
    }

    pub(crate) fn load(&self, at: Address) -> Option<u64> {
        self.written.get(&at).copied().unwrap_or_else(|| self.space.u64(at).ok())
    }

    pub(super) fn store(&mut self, at: Address, value: Option<u64>) {
        self.written.insert(at, value);
    }

    /// Whether the word at `at` is no longer the core's.
    pub(crate) fn has_written(&self, at: Address) -> bool {
        self.written.contains_key(&at)
    }

    /// Bytes that a copy of it takes.
    pub(crate) fn size(&self) -> u64 {
        (size_of::<Self>() + 32 * self.written.len()) as u64
    }

    /// The same machine at another instruction.
    pub(crate) fn at(&self, pc: Address) -> Self {
        Self { pc, ..self.clone() }
    }

    /// The machine after a return from the function whose first instruction it is at.
    pub(crate) fn returned_at_once(&self) -> Option<Self> {
        let mut machine = self.clone();
        (self.arch.return_at_once)(&mut machine).map(|()| machine)
    }

    /// The machine after a return through the frame pointer and return address that lie at `links`.
    pub(crate) fn returned_through(&self, links: Address) -> Option<Self> {
        let pc = self.return_address(self.load(links.word(1))?);
        let mut machine = Self { registers: [None; REGISTERS], ..self.at(pc) };
        machine.registers[self.arch.registers.fp] = self.load(links);
        machine.set_register(self.arch.registers.sp, links.word(2));
        Some(machine)
    }

    pub(crate) fn return_address(&self, word: u64) -> Address {
        self.arch.return_address(self.space, word)
    }

    /// The signal frame that it is at, if it has just returned from a handler.
    pub(crate) fn signal_frame(&self) -> Option<SignalFrame> {
        (self.arch.signal_frame)(self.space, self.sp()? + self.arch.signal_context)
    }

    /// Whether the instruction before the one it is at may be a call.
    pub(crate) fn follows_call(&self) -> bool {
        (self.arch.follows_call)(self.space, self.pc)
    }
}
