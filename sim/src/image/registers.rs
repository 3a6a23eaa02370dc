//! The registers of a running thread, and the signal frame that holds those of a crashed one.

use super::frames::Link;
use super::process::Process;
use super::stack::Stack;
use crate::code::{Register, Site};
use crate::heap::{
    Activation, Frame, Interruption, Offset, Place, Point, RootKind, SignalStack, Thread,
};
use crate::layout::arch::{LOCALS_BYTES, Registers, Stage};

/// Puts `value` into the first of `choices` that holds nothing, if there is one.
fn lend(registers: &mut Registers, choices: impl IntoIterator<Item = Register>, value: u64) {
    if let Some(free) = choices.into_iter().find(|&register| registers[register] == 0) {
        registers[free] = value;
    }
}

impl Process<'_> {
    /// The registers of a running top frame, but for those that hold its slots.
    pub(super) fn registers_at(
        &mut self,
        thread: &Thread,
        frame: &Frame,
        at: &Activation,
        point: Point,
        caller: Link,
    ) -> Registers {
        let mut registers = match frame.code() {
            None => self.interpreter_registers(frame, at),
            Some(code) => self.compiled_registers(code.0, at, point, caller),
        };
        registers[self.heap.arch.registers.thread] = thread.address;
        registers
    }

    fn interpreter_registers(&mut self, frame: &Frame, at: &Activation) -> Registers {
        let (file, slots) = (&self.heap.arch.registers, &self.heap.arch.interpreted);
        // The frame's own copy of the bytecode pointer is only brought up to date for a call.
        let stale = self.bytecode_pointer(frame, Site::Elsewhere);
        self.memory.put_u64(at.fp - 8 * slots.bytecode, stale);
        let mut registers = file.at(self.places.code.interpreter + 0x100, at.machine_sp);
        registers[file.bytecode] = self.bytecode_pointer(frame, at.site);
        registers[file.locals] = at.locals;
        registers[file.fp] = at.fp;
        let is_cached = at.slots.contains(&Place::Register(file.result));
        let top = slots.aligned.as_ref().map_or(file.sp, |stack| stack.operand_top);
        registers[top] = at.sp + 8 * u64::from(is_cached);
        file.link.into_iter().for_each(|link| registers[link] = self.places.code.interpreter);
        registers
    }

    fn compiled_registers(
        &self,
        nmethod: usize,
        at: &Activation,
        point: Point,
        caller: Link,
    ) -> Registers {
        let (file, place) = (&self.heap.arch.registers, &self.places.code.nmethods[nmethod]);
        let end = at.fp + 16;
        let half_built = |stage: Stage| {
            (place.pc(stage.pc), end - 8 * u64::from(stage.words), self.heap.signed(caller.pc))
        };
        let body = place.pc(place.machine.between_sites);
        let (pc, sp, link) = match point {
            Point::Body | Point::Leaf => (body, at.sp, body),
            Point::Prologue => half_built(place.machine.entering),
            Point::Epilogue => half_built(place.machine.leaving),
            Point::Dispatch => {
                (self.places.code.dispatch, end - 8 * u64::from(file.link.is_none()), caller.pc)
            }
        };
        let mut registers = file.at(pc, sp);
        registers[file.fp] = caller.fp;
        file.link.into_iter().for_each(|register| registers[register] = link);
        registers
    }

    /// The registers that the kernel records for a thread.
    pub(super) fn last_registers(&mut self, thread: &Thread, stack: &Stack) -> Registers {
        let file = &self.heap.arch.registers;
        let native = file.at(self.native_pc(), stack.native_sp());
        let Some(interruption) = &thread.interruption else { return native };
        let mut registers = stack.registers.clone().unwrap_or(native);
        if let Some((top, at)) = stack.frames.last().zip(interruption.point) {
            if !at.has_frame() {
                // The caller's frame pointer is still there, or back already.
                registers[file.fp] = self.memory.word(top.fp);
            }
            if self.is_unsaved(thread, at) {
                self.memory.put_words(top.fp, &[0, 0]);
            }
            if at == Point::Leaf {
                let (start, code) = self.native_code();
                match file.link {
                    Some(_) => registers.pc = start + code.in_leaf,
                    None => self.call_native(&mut registers, start + code.in_leaf, 0),
                }
            }
            self.add_leftovers(thread, interruption, &mut registers);
        }
        match interruption.crash {
            None => registers,
            Some(stack) => self.handle_signal(&registers, stack, interruption.point.is_some()),
        }
    }

    /// Whether the way back from a thread's top frame is in registers alone.
    fn is_unsaved(&self, thread: &Thread, point: Point) -> bool {
        let code = thread.frames.last().and_then(Frame::code);
        code.is_some_and(|code| match point {
            Point::Prologue => self.places.code.nmethods[code.0].machine.entering.is_unsaved,
            Point::Dispatch => self.heap.arch.registers.link.is_some(),
            _ => false,
        })
    }

    /// Pushes the frames of a SIGSEGV and of a handler that aborts, and gives the registers then.
    fn handle_signal(
        &mut self,
        registers: &Registers,
        stack: SignalStack,
        was_running: bool,
    ) -> Registers {
        let kernel = self.heap.arch.kernel;
        let alternate = (stack == SignalStack::Alternate).then(|| {
            let start = self.c_heap.take_aligned(kernel.signal_room(), 16);
            start..start + kernel.signal_room()
        });
        let (start, code) = self.native_code();
        let frame = kernel.signal_frame(registers, alternate, start);
        self.memory.put(frame.address, &frame.bytes);
        // Only a thread that ran Java code needs it, and only on its own stack is it sure to be found.
        let is_needed = was_running && stack != SignalStack::Alternate;
        self.places.saved_stack_pointers.extend(is_needed.then_some(frame.saved_sp));
        let mut handler = frame.caller;
        self.call_native(&mut handler, start + code.in_handler, LOCALS_BYTES);
        self.call_native(&mut handler, start + code.in_abort, LOCALS_BYTES);
        handler
    }

    /// Pushes the frame of a C function that has got to `pc`.
    fn call_native(&mut self, registers: &mut Registers, pc: u64, locals: u64) {
        let file = &self.heap.arch.registers;
        let (fp, link) = (registers[file.sp] - 16, self.heap.signed(registers.pc));
        self.memory.put_words(fp, &[registers[file.fp], link]);
        file.link.into_iter().for_each(|register| registers[register] = link);
        (registers[file.fp], registers[file.sp], registers.pc) = (fp, fp - locals, pc);
    }

    /// Adds the addresses that no slot of a frame holds: of dead objects, and of work in hand.
    fn add_leftovers(&mut self, thread: &Thread, what: &Interruption, registers: &mut Registers) {
        let (heap, file) = (self.heap, &self.heap.arch.registers);
        let bits = |offset: Offset| heap.root_bits(heap.is_plain(RootKind::Frame), Some(offset));
        let general =
            || file.scratch.iter().chain(file.allocatable).copied().map(Register::General);
        if let Some(unfinished) = what.unfinished {
            for offset in [unfinished.offset].into_iter().chain(unfinished.original) {
                lend(registers, general(), bits(offset));
            }
            if unfinished.original.is_none() {
                let (tlab, start) =
                    (self.at(thread.address, "Thread::_tlab"), bits(unfinished.offset));
                self.set(tlab, "ThreadLocalAllocBuffer::_start", start);
                self.set(tlab, "ThreadLocalAllocBuffer::_top", start + unfinished.size);
                self.set(tlab, "ThreadLocalAllocBuffer::_end", start + unfinished.size);
            }
        }
        for (index, &object) in what.dead.iter().enumerate() {
            let value = bits(heap.graph.offset(object));
            match index % 3 {
                0 => lend(registers, general(), value),
                1 => lend(registers, (0..file.vectors).map(Register::Vector), value),
                _ => self.memory.put_u64(registers[file.sp] - 64, value),
            }
        }
    }
}
