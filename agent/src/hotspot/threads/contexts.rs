//! Finds the registers of a running thread.
//!
//! They are matched by stack pointer, since a core of a container that was taken from the host has
//! other thread ids than the JVM knows.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::ops::Range;

use super::vm_error::VmError;
use crate::limits::{MAX_HANDLER_BYTES, STACK_ALLOWANCE};
use crate::profile::Process;
use crate::profile::arch::Context;
use crate::space::{Address, Budget};

/// By stack pointer.
type BySp = BTreeMap<Address, Context>;

/// The contexts in a core. Each kind is read when first needed, and an idle JVM needs none.
pub(super) struct Contexts<'a> {
    process: &'a Process,
    of_crash: OnceCell<BySp>,
    in_notes: OnceCell<BySp>,
    on_alternate_stacks: OnceCell<BySp>,
}

impl<'a> Contexts<'a> {
    pub(super) fn new(process: &'a Process) -> Self {
        let [of_crash, in_notes, on_alternate_stacks] = Default::default();
        Self { process, of_crash, in_notes, on_alternate_stacks }
    }

    /// That of the thread whose stack is `stack`. It may still be that of a signal handler.
    pub(super) fn on(&self, stack: &Range<Address>) -> Option<Context> {
        let find = |contexts: &BySp| {
            let found = contexts.range(stack.start..).next().map(|found| found.1);
            found.filter(|context| stack.contains(&context.sp)).cloned()
        };
        find(self.of_crash())
            .or_else(|| find(self.in_notes()))
            .or_else(|| find(self.on_alternate_stacks()))
    }

    fn of_crash(&self) -> &BySp {
        self.of_crash.get_or_init(|| by_sp(VmError::find(self.process).and_then(|it| it.context)))
    }

    fn in_notes(&self) -> &BySp {
        let (notes, arch) = (&self.process.space.notes().threads, self.process.profile.arch);
        self.in_notes
            .get_or_init(|| by_sp(notes.iter().filter_map(|it| Context::of_note(arch, it))))
    }

    fn on_alternate_stacks(&self) -> &BySp {
        self.on_alternate_stacks.get_or_init(|| {
            let budget = self.process.space.budget("alternate stacks", STACK_ALLOWANCE);
            by_sp(self.in_notes().keys().filter_map(|&sp| self.before_alternate_stack(sp, &budget)))
        })
    }

    /// If `sp` is on an alternate stack: what the first signal frame there interrupted. Each handler
    /// that starts on that stack overwrites the frame of the one before, so none is stale.
    fn before_alternate_stack(&self, sp: Address, budget: &Budget) -> Option<Context> {
        let (space, arch) = (&self.process.space, self.process.profile.arch);
        let start = Address(sp.0 & !15);
        let bytes = (space.run(start).ok()?.len() as u64).min(MAX_HANDLER_BYTES);
        budget.spend(bytes).ok()?;
        let frames = (0..bytes).step_by(16).filter_map(|at| (arch.signal_frame)(space, start + at));
        let mut first = frames.filter(|frame| {
            frame.alternate_stack.contains(&sp)
                && !frame.alternate_stack.contains(&frame.interrupted.sp)
        });
        first.next().map(|frame| frame.interrupted)
    }
}

fn by_sp(contexts: impl IntoIterator<Item = Context>) -> BySp {
    contexts.into_iter().map(|context| (context.sp, context)).collect()
}
