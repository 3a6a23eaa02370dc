//! Runs a thread ahead from any instruction, to the point at which its frame is known.
//!
//! In a prologue, an epilogue, a stub or an adapter, no table says where the caller is. But the code
//! itself must find it again. So this follows the instructions, down both sides of each branch and
//! past each call, until they return or reach a place for which the JVM has a map.

use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::{LINK_BYTES, Stack};
use crate::hotspot::code::{Blob, BlobKind};
use crate::limits::MAX_INSTRUCTIONS_AHEAD;
use crate::profile::arch::{Flow, Machine};
use crate::space::{Address, Budget};

/// Of the stack pointer, in a compiled Java method that makes a call and in a C function.
const CALL_ALIGNMENT: u64 = 16;

/// What kind of code an instruction is in.
#[derive(Clone)]
pub(super) enum Code {
    Interpreter,
    Blob(Arc<Blob>),
    Native,
}

impl Code {
    pub(super) fn at(stack: &Stack<'_>, pc: Address) -> Self {
        match stack.is_interpreter(pc) {
            true => Self::Interpreter,
            false => stack.universe.code.blob_at(pc).map_or(Self::Native, Self::Blob),
        }
    }

    fn is_same(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Blob(one), Self::Blob(other)) => one.address == other.address,
            (Self::Interpreter, Self::Interpreter) | (Self::Native, Self::Native) => true,
            _ => false,
        }
    }

    pub(super) fn is_method(&self) -> bool {
        matches!(self, Self::Blob(blob) if matches!(blob.kind, BlobKind::Method { .. }))
    }
}

/// Where the code has got to.
pub(super) enum Exit<'a> {
    /// Into an older frame.
    Left(Machine<'a>),
    /// To the bytecodes of the interpreted frame at the frame pointer.
    Interpreting(Machine<'a>),
}

/// One way through the code.
struct Path<'a> {
    machine: Machine<'a>,
    code: Code,
    /// A call that never returns is followed by unrelated code.
    has_called: bool,
    /// It has jumped to other code, which may expect a frame that only some paths build.
    has_left: bool,
}

/// The search for the way out of one function.
pub(super) struct Lookahead<'s, 'a> {
    stack: &'s Stack<'a>,
    budget: &'s Budget,
    waiting: Vec<Path<'a>>,
    /// Those that have jumped to other code. They come last, as the thread may never take them.
    elsewhere: Vec<Path<'a>>,
    /// With whether the stack was aligned, since a path that runs astray after a call that never
    /// returns must not hide the right one.
    seen: FxHashSet<(Address, bool)>,
    /// Whether their turn has come.
    has_set_out: bool,
    /// Where a jump to an unknown address probably leads.
    guess: Option<Machine<'a>>,
}

impl<'s, 'a> Lookahead<'s, 'a> {
    pub(super) fn new(stack: &'s Stack<'a>, budget: &'s Budget) -> Self {
        Self {
            stack,
            budget,
            waiting: Vec::new(),
            elsewhere: Vec::new(),
            seen: FxHashSet::default(),
            has_set_out: false,
            guess: None,
        }
    }

    /// `has_returned` says that `machine` has come from a callee, and was not just interrupted there.
    pub(super) fn run(
        mut self,
        machine: Machine<'a>,
        code: Code,
        has_returned: bool,
    ) -> Option<Exit<'a>> {
        let path = Path { machine, code, has_called: false, has_left: false };
        if has_returned && let Some(caller) = self.leave_by_map(&path) {
            return Some(Exit::Left(caller));
        }
        self.waiting.push(path);
        self.drain().or_else(|| {
            self.waiting = std::mem::take(&mut self.elsewhere);
            self.has_set_out = true;
            self.drain()
        })
    }

    fn drain(&mut self) -> Option<Exit<'a>> {
        while let Some(path) = self.waiting.pop() {
            if let Some(exit) = self.follow(path) {
                return Some(exit);
            }
        }
        self.guess.take().map(Exit::Left)
    }

    fn follow(&mut self, mut path: Path<'a>) -> Option<Exit<'a>> {
        loop {
            if path.has_left && !self.has_set_out {
                self.elsewhere.push(path);
                return None;
            }
            if matches!(path.code, Code::Interpreter) && self.is_interpreting(&path.machine) {
                return Some(Exit::Interpreting(self.with_sender_sp(path.machine)));
            }
            let place = (path.machine.pc, is_aligned(&path.machine));
            if self.seen.len() >= MAX_INSTRUCTIONS_AHEAD || !self.seen.insert(place) {
                return None;
            }
            self.budget.spend(64).ok()?;
            let flow = path.machine.step();
            path.has_called |= flow == Flow::Call;
            let left = match flow {
                Flow::Next | Flow::Call => self.leave_by_map(&path),
                Flow::Branch(target) => {
                    self.budget.spend(path.machine.size()).ok()?;
                    let (machine, code) = (path.machine.at(target), path.code.clone());
                    let mut taken = Path { machine, code, ..path };
                    let left = self.leave_by_jump(&mut taken);
                    self.waiting.push(taken);
                    left
                }
                Flow::Jump => self.leave_by_jump(&mut path),
                Flow::Return => return self.can_return(&path).then_some(Exit::Left(path.machine)),
                Flow::Away => {
                    self.guess = self.guess.take().or_else(|| self.guess_for(&path));
                    return None;
                }
                Flow::Halt => return None,
            };
            if let Some(machine) = left {
                return Some(Exit::Left(machine));
            }
        }
    }

    /// Whether the frame pointer is that of a whole interpreted frame that is in no call. Compiled
    /// code may leave an older frame's in the register, but that one is in a call.
    fn is_interpreting(&self, machine: &Machine<'_>) -> bool {
        let (slots, methods) = (&self.stack.arch.frame, &self.stack.universe.methods);
        let (Some(sp), Some(fp)) = (machine.sp(), machine.fp()) else { return false };
        (sp.slot(-slots.monitor_top)..self.stack.range.end).contains(&fp)
            && machine.load(fp.slot(slots.last_sp)) == Some(0)
            && machine.load(fp.slot(slots.method)).is_some_and(|at| methods.at(Address(at)).is_ok())
    }

    /// A frame that is being built can look whole by its stale words, just before the instruction
    /// that stores its caller's stack pointer.
    fn with_sender_sp(&self, machine: Machine<'a>) -> Machine<'a> {
        let mut next = machine.clone();
        let slot = machine.fp().map(|fp| fp.slot(self.stack.arch.frame.sender_sp));
        let stores_it = next.step() == Flow::Next && slot.is_some_and(|at| next.has_written(at));
        if stores_it && next.fp() == machine.fp() { next } else { machine }
    }

    /// Where there is an oop map, the frame is whole and has the size that its blob says.
    fn leave_by_map(&self, Path { machine, code, has_left, .. }: &Path<'a>) -> Option<Machine<'a>> {
        let Code::Blob(blob) = code else { return None };
        if machine.pc == self.stack.fixed.call_stub_return {
            return Some(machine.clone());
        }
        if *has_left
            || blob.frame_bytes == 0
            || !self.stack.universe.code.has_oop_map(blob, machine.pc)
        {
            return None;
        }
        let caller_sp = blob.caller_sp(machine.sp()?, |at| machine.load(at))?;
        let machine = machine.returned_through(caller_sp - LINK_BYTES)?;
        let path = Path { machine, code: code.clone(), has_called: false, has_left: false };
        self.can_return(&path).then_some(path.machine)
    }

    /// A jump to other code returns, or passes a call on, or goes to an exception's handler.
    fn leave_by_jump(&self, path: &mut Path<'a>) -> Option<Machine<'a>> {
        let target = Code::at(self.stack, path.machine.pc);
        if target.is_same(&path.code) {
            return None;
        }
        self.budget.spend(path.machine.size()).ok()?;
        (path.code, path.has_left) = (target, true);
        if !matches!(path.code, Code::Blob(_)) {
            return None;
        }
        if is_stop(self.stack, &path.machine) {
            return Some(path.machine.clone());
        }
        self.caller_of_new_call(&path.machine).or_else(|| {
            (path.code.is_method() && is_aligned(&path.machine)).then(|| path.machine.clone())
        })
    }

    /// A jump to an unknown address passes a call on, or an exception.
    fn guess_for(&self, Path { machine, code, .. }: &Path<'a>) -> Option<Machine<'a>> {
        self.budget.spend(2 * machine.size()).ok()?;
        if matches!(code, Code::Native) {
            return machine.returned_at_once().filter(|it| is_aligned(it) && it.follows_call());
        }
        let thrown_at = || {
            let machine = machine.at(machine.register(self.stack.arch.registers.throwing_pc)?);
            (self.stack.is_interpreter(machine.pc) || is_stop(self.stack, &machine))
                .then_some(machine)
        };
        // Or the stub has put the handler in the place of its return address, and popped that.
        let popped = || {
            let machine =
                machine.at(machine.return_address(self.stack.space.u64(machine.sp()? - 8).ok()?));
            (!code.is_method()
                && Code::at(self.stack, machine.pc).is_method()
                && is_stop(self.stack, &machine))
            .then_some(machine)
        };
        // The interpreter may have moved the stack pointer, which a compiled caller must not see.
        let compiled =
            || self.caller_of_new_call(machine).filter(|_| !matches!(code, Code::Interpreter));
        self.caller_of_interpreted_call(machine)
            .or_else(compiled)
            .or_else(thrown_at)
            .or_else(popped)
    }

    /// As [`Self::caller_of_new_call`], where a method handle passes an interpreted call on.
    fn caller_of_interpreted_call(&self, machine: &Machine<'a>) -> Option<Machine<'a>> {
        let caller = machine.returned_at_once()?;
        // A linker takes its last argument off the stack.
        let (sp, registers) = (caller.sp()?, self.stack.arch.registers.sender_sp.iter());
        let mut sender_sps = registers.filter_map(|&index| machine.register(index));
        (self.stack.is_interpreter(caller.pc) && sender_sps.any(|it| sp.since(it) <= 8))
            .then_some(caller)
    }

    /// The Java frame that a method would return to, if `machine` is at its entry.
    fn caller_of_new_call(&self, machine: &Machine<'a>) -> Option<Machine<'a>> {
        let caller = machine.returned_at_once().filter(is_aligned)?;
        (self.stack.is_interpreter(caller.pc) || is_stop(self.stack, &caller)).then_some(caller)
    }

    /// Whether `path` is at an address that its code can have returned to.
    fn can_return(&self, Path { machine, code, has_called, .. }: &Path<'a>) -> bool {
        if machine.sp().is_none() {
            return false;
        }
        if matches!(code, Code::Native) {
            return (is_aligned(machine) || !has_called)
                && (machine.follows_call() || machine.signal_frame().is_some());
        }
        let target = Code::at(self.stack, machine.pc);
        // The stub of a safepoint poll returns to the poll, and the interpreter pushes its own.
        matches!(target, Code::Interpreter)
            || target.is_method() && !code.is_method()
            || is_stop(self.stack, machine)
            || machine.follows_call() && !code.is_method()
    }
}

fn is_aligned(machine: &Machine<'_>) -> bool {
    machine.sp().is_some_and(|sp| sp.0.is_multiple_of(CALL_ALIGNMENT))
}

/// Whether `machine` is at a place, outside the interpreter, from which a walk can start.
pub(super) fn is_stop(stack: &Stack<'_>, machine: &Machine<'_>) -> bool {
    let Code::Blob(blob) = Code::at(stack, machine.pc) else { return false };
    match &blob.kind {
        BlobKind::Method { deopt_handlers, .. } => {
            is_aligned(machine)
                && (deopt_handlers.contains(&machine.pc)
                    || stack.universe.code.has_oop_map(&blob, machine.pc))
        }
        BlobKind::Upcall => true,
        BlobKind::Stub { .. } => {
            machine.pc == stack.fixed.call_stub_return || is_return_barrier(stack, machine)
        }
    }
}

/// The stub that fetches a continuation's older frames starts by cutting the stack back to its entry.
fn is_return_barrier(stack: &Stack<'_>, machine: &Machine<'_>) -> bool {
    let Some(entry) = machine.sp().and_then(|sp| stack.continuation_entry(sp)) else {
        return false;
    };
    let mut machine = machine.clone();
    stack.set_thread(&mut machine);
    machine.set_register(stack.arch.registers.sp, stack.range.start - LINK_BYTES);
    // It may need a second instruction to get the entry into the stack pointer.
    (0..2).any(|_| machine.step() == Flow::Next && machine.sp() == Some(entry))
}
