//! What each instruction does to a [`Machine`].

use iced_x86::{
    Decoder, DecoderOptions, FlowControl, Instruction, InstructionInfoFactory, Mnemonic, OpAccess,
    OpKind, Register,
};

use crate::profile::arch::{Flow, Machine};
use crate::space::{Address, AddressSpace};

const MAX_INSTRUCTION_BYTES: u64 = 15;
/// The index in a core's note of each general register, by its number in instructions.
const INDEXES: [usize; 16] = [10, 11, 12, 5, 19, 4, 13, 14, 9, 8, 7, 6, 3, 2, 1, 0];
const SP: usize = INDEXES[4];
const FP: usize = INDEXES[5];
/// The numbers of the registers that a C function need not preserve.
const CALLER_SAVED: [usize; 9] = [0, 1, 2, 6, 7, 8, 9, 10, 11];

fn decode(space: &AddressSpace, pc: Address) -> Option<Instruction> {
    let bytes = space.bytes(pc, MAX_INSTRUCTION_BYTES).or_else(|_| space.run(pc).map(Into::into));
    let instruction = Decoder::with_ip(64, &bytes.ok()?, pc.0, DecoderOptions::NONE).decode();
    (!instruction.is_invalid()).then_some(instruction)
}

pub(super) fn follows_call(space: &AddressSpace, pc: Address) -> bool {
    let mut before = (2..=8).filter_map(|length| decode(space, pc - length));
    before.any(|it| it.mnemonic() == Mnemonic::Call && it.next_ip() == pc.0)
}

pub(super) fn return_at_once(machine: &mut Machine<'_>) -> Option<()> {
    machine.pc = Address(pop(machine)?);
    Some(())
}

pub(super) fn step(machine: &mut Machine<'_>) -> Flow {
    let Some(instruction) = decode(machine.space, machine.pc) else { return Flow::Halt };
    machine.pc = Address(instruction.next_ip());
    Step { machine, instruction }.run()
}

fn pop(machine: &mut Machine<'_>) -> Option<u64> {
    let sp = machine.sp()?;
    machine.set_register(SP, sp + 8);
    machine.load(sp)
}

fn index(register: Register) -> Option<usize> {
    register.is_gpr().then(|| INDEXES.get(register.full_register().number()).copied())?
}

/// One instruction, being carried out.
struct Step<'m, 'a> {
    machine: &'m mut Machine<'a>,
    instruction: Instruction,
}

impl Step<'_, '_> {
    fn run(mut self) -> Flow {
        match (self.instruction.mnemonic(), self.instruction.flow_control()) {
            (Mnemonic::Hlt, _) | (_, FlowControl::Interrupt | FlowControl::Exception) => Flow::Halt,
            (Mnemonic::Call, _) => {
                self.forget_caller_saved();
                Flow::Call
            }
            (Mnemonic::Ret, _) => {
                // The result is that of one path, which the thread need not take.
                self.forget_caller_saved();
                return_at_once(self.machine).map_or(Flow::Halt, |()| Flow::Return)
            }
            (Mnemonic::Jmp, _) => self.read(0).map_or(Flow::Away, |target| {
                self.machine.pc = Address(target);
                Flow::Jump
            }),
            (_, FlowControl::ConditionalBranch) => {
                Flow::Branch(Address(self.instruction.near_branch_target()))
            }
            _ => {
                self.compute();
                Flow::Next
            }
        }
    }

    fn compute(&mut self) {
        let both = |operation: fn(u64, u64) -> u64| Some(operation(self.read(0)?, self.read(1)?));
        let result = match self.instruction.mnemonic() {
            Mnemonic::Nop => return,
            Mnemonic::Push => return self.push(self.read(0)),
            Mnemonic::Pushfq => return self.push(None),
            Mnemonic::Popfq => {
                pop(self.machine);
                return;
            }
            Mnemonic::Leave => {
                self.machine.registers[SP] = self.machine.registers[FP];
                self.machine.registers[FP] = pop(self.machine);
                return;
            }
            Mnemonic::Pop => pop(self.machine),
            Mnemonic::Mov => self.read(1),
            Mnemonic::Lea => self.address().map(|address| address.0),
            Mnemonic::Add => both(u64::wrapping_add),
            Mnemonic::Sub => both(u64::wrapping_sub),
            Mnemonic::And => both(|left, right| left & right),
            _ => return self.forget(),
        };
        self.write(result);
    }

    fn forget_caller_saved(&mut self) {
        CALLER_SAVED.iter().for_each(|&number| self.machine.registers[INDEXES[number]] = None);
    }

    fn push(&mut self, value: Option<u64>) {
        if let Some(sp) = self.machine.sp() {
            self.machine.set_register(SP, sp - 8);
            self.machine.store(sp - 8, value);
        }
    }

    fn register(&self, register: Register) -> Option<u64> {
        self.machine.registers[index(register)?].filter(|_| register.is_gpr64())
    }

    /// Of the operand that is in memory.
    fn address(&self) -> Option<Address> {
        let operand = (0..self.instruction.op_count())
            .find(|&operand| self.instruction.op_kind(operand) == OpKind::Memory)?;
        let value = |register, _, _| match register {
            Register::CS | Register::DS | Register::ES | Register::SS => Some(0),
            _ => self.register(register),
        };
        self.instruction.virtual_address(operand, 0, value).map(Address)
    }

    /// Only whole words are known.
    fn read(&self, operand: u32) -> Option<u64> {
        match self.instruction.op_kind(operand) {
            OpKind::Register => self.register(self.instruction.op_register(operand)),
            OpKind::Memory if self.is_word_in_memory() => self.machine.load(self.address()?),
            OpKind::NearBranch64 => Some(self.instruction.near_branch_target()),
            _ => self.instruction.try_immediate(operand).ok(),
        }
    }

    fn is_word_in_memory(&self) -> bool {
        self.instruction.memory_size().size() == 8
    }

    /// Writes the first operand.
    fn write(&mut self, value: Option<u64>) {
        let register = self.instruction.op0_register();
        match (self.instruction.op0_kind(), self.address()) {
            (OpKind::Register, _) => self.set(register, value.filter(|_| register.is_gpr64())),
            (OpKind::Memory, Some(address)) if self.is_word_in_memory() => {
                self.machine.store(address, value);
            }
            _ => self.forget_memory(),
        }
    }

    fn set(&mut self, register: Register, value: Option<u64>) {
        if let Some(index) = index(register) {
            self.machine.registers[index] = value;
        }
    }

    /// Makes all that the instruction writes unknown.
    fn forget(&mut self) {
        let is_write = |access| {
            use OpAccess::{CondWrite, ReadCondWrite, ReadWrite, Write};
            matches!(access, Write | CondWrite | ReadWrite | ReadCondWrite)
        };
        let mut factory = InstructionInfoFactory::new();
        let info = factory.info(&self.instruction);
        if info.used_memory().iter().any(|used| is_write(used.access())) {
            self.forget_memory();
        }
        for used in info.used_registers().iter().filter(|used| is_write(used.access())) {
            self.set(used.register(), None);
        }
    }

    fn forget_memory(&mut self) {
        const VECTOR_BYTES: usize = 64;
        // `lock add dword [rsp], 0` is a fence, and changes nothing.
        if let Some(start) = self.address().filter(|_| !self.instruction.has_lock_prefix()) {
            let bytes = self.instruction.memory_size().size().min(VECTOR_BYTES) as u64;
            for word in 0..bytes.div_ceil(8) {
                self.machine.store(Address(start.0 & !7).word(word), None);
            }
        }
    }
}
