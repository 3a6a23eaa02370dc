//! The newest frames of a thread that was interrupted in Java code, at any instruction.

use std::sync::Arc;

use super::interpreted::InterpretedFrame;
use super::lookahead::{Code, Exit, Lookahead, is_stop};
use super::{Content, LINK_BYTES, MachineFrame, Position, Stack, Walk};
use crate::damage::{Damage, DamageKind};
use crate::hotspot::code::{Blob, BlobKind, Scope};
use crate::limits::{MAX_HANDLER_BYTES, MAX_INTERRUPTED_FRAMES};
use crate::profile::arch::{Context, Machine, SignalFrame};
use crate::space::{Address, Budget};

/// The frames of a running thread.
pub(crate) struct Interruption<'a> {
    /// Its registers as they were before any signal handler began.
    pub context: Option<Context>,
    /// The frames that have no map, the newest first.
    pub newest: Vec<MachineFrame>,
    /// The frames below those.
    pub older: Walk<'a>,
    /// If the older frames can be trusted: where the words end that only their values can judge.
    pub unmapped_end: Option<Address>,
    /// What has cut the way down short, if no healthy thread could be so.
    pub damage: Option<Damage>,
}

impl<'a> Interruption<'a> {
    /// Unwinds from `context`.
    pub(crate) fn unwind(stack: Stack<'a>, context: Context, budget: &Budget) -> Self {
        let start = |context| Unwinder {
            stack: &stack,
            budget,
            context,
            newest: Vec::new(),
            has_reached_java: false,
            damage: None,
        };
        let mut unwinder = start(context.clone());
        let mut caller = unwinder.run();
        if !unwinder.has_reached_java
            && let Some(context) = oldest_signal(&stack, budget)
        {
            let mut second = start(context);
            let is_sound = |&caller: &Position| {
                Walk::below_interruption(stack.clone(), Some(caller)).reads_soundly(3)
            };
            caller = second.run().filter(is_sound);
            if caller.is_some() {
                unwinder = second;
            }
        }
        let Unwinder { context, newest, damage, .. } = unwinder;
        // With no Java frame to vouch for the way down, the first few callers must.
        let walk = |caller| Walk::below_interruption(stack.clone(), Some(caller));
        match caller.filter(|&caller| !newest.is_empty() || walk(caller).reads_soundly(3)).map(walk)
        {
            Some(older) => {
                let unmapped_end = Some(older.end_of_arguments().unwrap_or(stack.range.end));
                Self { context: Some(context), newest, older, unmapped_end, damage }
            }
            None => {
                let mut lost = Self::lost(stack, Some(context));
                lost.newest.splice(..0, newest);
                Self { damage, ..lost }
            }
        }
    }

    /// For a thread whose newest frames cannot be found.
    pub(crate) fn lost(stack: Stack<'a>, context: Option<Context>) -> Self {
        let sp = stack.range.start;
        let newest = vec![MachineFrame::bare(sp, Content::Missing)];
        Self {
            context,
            newest,
            older: Walk::searching(stack, sp),
            unmapped_end: None,
            damage: None,
        }
    }
}

/// Goes from function to function, until it reaches a frame that is in a call.
struct Unwinder<'s, 'a> {
    stack: &'s Stack<'a>,
    budget: &'s Budget,
    context: Context,
    newest: Vec<MachineFrame>,
    /// Whether it has got past the C functions at the top of the stack.
    has_reached_java: bool,
    damage: Option<Damage>,
}

impl<'a> Unwinder<'_, 'a> {
    fn run(&mut self) -> Option<Position> {
        let stack = self.stack;
        let mut machine = Machine::new(stack.arch, stack.space, &self.context);
        // An interrupted instruction may only happen to follow a call that never returns.
        let mut has_returned = false;
        for _ in 0..MAX_INTERRUPTED_FRAMES {
            let code = Code::at(stack, machine.pc);
            if matches!(code, Code::Native) {
                let signal = machine.signal_frame();
                has_returned = signal.is_none();
                machine = match signal {
                    Some(signal) => {
                        self.check(&signal, &machine)?;
                        self.context = signal.interrupted;
                        Machine::new(stack.arch, stack.space, &self.context)
                    }
                    None => self.leave_native(machine)?,
                };
                continue;
            }
            self.has_reached_java = true;
            stack.set_thread(&mut machine);
            if (has_returned || is_resuming(&code, &machine)) && is_stop(stack, &machine) {
                self.come_to(machine.sp()?, machine.pc);
                return self.position(&machine);
            }
            if let Code::Blob(blob) = &code {
                self.add_compiled(blob, &machine)?;
            }
            let is_method = code.is_method();
            machine = match Lookahead::new(stack, self.budget).run(
                machine.clone(),
                code,
                has_returned,
            )? {
                Exit::Left(caller) if is_method && stack.is_interpreter(caller.pc) => {
                    return self.position(&caller);
                }
                Exit::Left(caller) => caller,
                Exit::Interpreting(later) => return self.leave_interpreted(&later),
            };
            has_returned = true;
        }
        None
    }

    /// Whatever a signal interrupted had a stack. `machine` is at the signal's frame.
    fn check(&mut self, signal: &SignalFrame, machine: &Machine<'_>) -> Option<()> {
        let sp = signal.interrupted.sp;
        let is_known = self.stack.range.contains(&sp) || signal.alternate_stack.contains(&sp);
        if is_known || self.stack.space.u8(sp).is_ok() {
            return Some(());
        }
        let message = format!("a signal frame has the stack pointer {sp}, which is on no stack");
        let damage = DamageKind::BadFrame.at(machine.sp()?, message);
        self.damage = Some(damage.context("the newest frames of a thread are lost"));
        None
    }

    /// Compiled code uses the frame pointer for anything, so it need not be known.
    fn position(&self, machine: &Machine<'_>) -> Option<Position> {
        // These two have a frame pointer, and their frames may have grown on the way.
        let can_grow = machine.pc == self.stack.fixed.call_stub_return
            || self.stack.is_interpreter(machine.pc);
        let sp = machine.sp().map(|sp| if can_grow { sp.max(self.stack.range.start) } else { sp });
        let sp = sp.filter(|sp| self.stack.range.contains(sp))?;
        Some(Position::new(machine.pc, sp, machine.fp().unwrap_or_default()))
    }

    /// An exception leads from a method through a stub to the same frame again, at `sp`. Another
    /// method shares the `sp` of its caller while its return address is in a register.
    fn come_to(&mut self, sp: Address, pc: Address) {
        let is_other = |frame: &MachineFrame| matches!(&frame.content, Content::Compiled { blob, .. } if !blob.contains(pc));
        self.newest.pop_if(|frame| frame.sp > sp || frame.sp == sp && !is_other(frame));
    }

    /// Lists the frame of a compiled method. `None` if nothing can be said of its callers.
    fn add_compiled(&mut self, blob: &Arc<Blob>, machine: &Machine<'_>) -> Option<()> {
        /// A deopt handler makes up its own return address.
        const HANDLER_BYTES: u64 = 16;
        let BlobKind::Method { method, deopt_handlers, .. } = &blob.kind else { return Some(()) };
        // The linker of a method handle only passes the call on.
        if blob.frame_bytes < LINK_BYTES {
            return Some(());
        }
        let method = self.stack.universe.methods.at(*method).ok()?;
        // These move frames between the stack and the heap.
        if method.is_native && method.class == "jdk.internal.vm.Continuation" {
            return None;
        }
        let (sp, content) =
            (machine.sp()?, Content::Compiled { blob: blob.clone(), method, pc: None });
        self.come_to(sp, machine.pc);
        self.newest.push(MachineFrame::bare(sp, content));
        deopt_handlers
            .iter()
            .all(|&handler| machine.pc.since(handler) >= HANDLER_BYTES)
            .then_some(())
    }

    /// `machine` has run ahead to the bytecodes of a frame, which it may have built on the way.
    fn leave_interpreted(&mut self, machine: &Machine<'_>) -> Option<Position> {
        let (stack, slots) = (self.stack, &self.stack.arch.frame);
        let fp = machine.fp()?;
        if [slots.method, slots.sender_sp].iter().any(|&slot| machine.has_written(fp.slot(slot))) {
            let mut caller = machine.returned_through(fp)?;
            let sender_sp = Address(machine.load(fp.slot(slots.sender_sp))?);
            caller.set_register(stack.arch.registers.sp, sender_sp);
            return self.position(&caller);
        }
        let frame = InterpretedFrame { stack, at: self.position(machine)? };
        if frame.is_calling() {
            return Some(frame.at);
        }
        // The frame has the index only of its last call. The register is busy now and then.
        let method = frame.method().ok()?;
        let bci = machine.register(stack.arch.registers.bytecode).and_then(|at| method.bci_of(at));
        self.newest
            .push(MachineFrame::bare(frame.at.sp, Content::Interpreted(Scope { method, bci })));
        frame.caller().ok()?
    }

    /// Java code calls some C functions without leaving a record, and a signal handler is one too.
    fn leave_native(&self, machine: Machine<'a>) -> Option<Machine<'a>> {
        match Lookahead::new(self.stack, self.budget).run(machine.clone(), Code::Native, false) {
            Some(Exit::Left(caller)) => Some(caller),
            _ => self.leave_by_frame_pointer(&machine),
        }
    }

    /// For a function that never returns, or whose code the core lacks. libjvm.so keeps a frame
    /// pointer; in another library it may still be that of a Java frame, which must not be skipped.
    fn leave_by_frame_pointer(&self, machine: &Machine<'a>) -> Option<Machine<'a>> {
        let stack = self.stack;
        let (sp, fp) = (machine.sp()?, machine.fp()?);
        let skipped = fp.0.checked_sub(sp.0).filter(|_| stack.range.contains(&fp))?;
        let skipped = stack.space.metered(self.budget, sp, skipped).ok()?;
        let mut caller = machine.returned_through(fp)?;
        let code = Code::at(stack, caller.pc);
        let skips_java = stack.returns_to_call_stub(&skipped)
            || match code {
                Code::Native => false,
                _ => !caller.follows_call() || is_stop(stack, &caller),
            };
        // The links then do not say where the frame ends, unless the caller's own links do.
        match (stack.arch.links_end_c_frames, code) {
            (true, _) | (_, Code::Interpreter) => {}
            (_, Code::Native) => caller.set_register(stack.arch.registers.sp, caller.fp()?),
            (_, Code::Blob(_)) => caller.forget_register(stack.arch.registers.sp),
        }
        (!skips_java).then_some(caller)
    }
}

/// What the oldest signal frame on `stack` interrupted, for a handler that cannot be unwound. Stale
/// frames lie in the handler's own part of the stack, since Java's frames have no room for one.
fn oldest_signal(stack: &Stack<'_>, budget: &Budget) -> Option<Context> {
    let (start, end) = (stack.range.start.0.checked_next_multiple_of(16)?, stack.range.end.0);
    let end = end.min(start.saturating_add(MAX_HANDLER_BYTES));
    budget.spend(end.checked_sub(start)?).ok()?;
    let frame_at = |at| {
        let context = (stack.arch.signal_frame)(stack.space, at)?.interrupted;
        (at..stack.range.end).contains(&context.sp).then_some(context)
    };
    (start..end).step_by(16).map(Address).filter_map(frame_at).last()
}

/// Whether `machine` is at an address that only a return leads to.
fn is_resuming(code: &Code, machine: &Machine<'_>) -> bool {
    match code {
        Code::Blob(blob) => match &blob.kind {
            BlobKind::Method { deopt_handlers, .. } => deopt_handlers.contains(&machine.pc),
            BlobKind::Upcall => false,
            BlobKind::Stub { .. } => true,
        },
        _ => false,
    }
}
