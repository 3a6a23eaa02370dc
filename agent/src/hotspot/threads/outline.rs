//! Where a thread keeps its frames and its references, for whoever has to copy them.

use std::ops::Range;

use super::contexts::Contexts;
use super::continuations;
use super::java_thread::{self, JavaThread};
use super::watermark::Watermark;
use crate::damage::DamageLog;
use crate::hotspot::Universe;
use crate::hotspot::frames::{Content, Interruption, MachineFrame, Place, Stack, Walk};
use crate::limits::{LOOKAHEAD_ALLOWANCE, STACK_ALLOWANCE};
use crate::profile::Activity;
use crate::space::{Address, Budget};
use crate::zgc::Colour;

/// One `JavaThread`. What damage hides is empty.
#[derive(Debug, Default)]
pub(crate) struct Outline {
    pub address: Address,
    pub stack: Range<Address>,
    /// It was caught running. Its frames then start with the first that is in a call.
    pub is_running: bool,
    pub frames: Vec<MachineFrame>,
    /// Its `ContinuationEntry`s.
    pub entries: Vec<Address>,
}

impl Outline {
    /// Every thread, the oldest first. Damage to the list itself goes to `log`.
    pub(crate) fn all(universe: &Universe, log: &mut DamageLog) -> Vec<Self> {
        let (process, space) = (&universe.process, &universe.process.space);
        let contexts = Contexts::new(process);
        let allowance = space.core().len() as u64 + STACK_ALLOWANCE + LOOKAHEAD_ALLOWANCE;
        let budget = space.budget("threads and their stacks", allowance);
        let running = universe.stacks().threads.iter().filter(|thread| thread.is_running);
        let running: rustc_hash::FxHashSet<_> = running.filter_map(|it| it.os_id).collect();

        let outline = |address| {
            let mut outline = Self { address, ..Self::default() };
            if let Ok(thread) = JavaThread::read(process, address) {
                let id = java_thread::os_id(process, address).ok().flatten();
                outline.is_running = thread.activity == Activity::InJava
                    || thread.activity == Activity::InVm
                        && id.is_some_and(|id| running.contains(&id));
                outline.stack = thread.stack.clone();
                outline.walk(universe, &thread, &contexts, &budget);
            }
            outline
        };
        java_thread::list(process, log).unwrap_or_default().into_iter().map(outline).collect()
    }

    fn walk(
        &mut self,
        universe: &Universe,
        thread: &JavaThread<'_>,
        contexts: &Contexts<'_>,
        budget: &Budget,
    ) -> Option<()> {
        let colours = universe.heap.colours;
        let watermark = colours.is_generational().then(|| Watermark::find(thread, colours));
        let colour = watermark.transpose().ok()?.map(|watermark| watermark.colour);
        let class_in = |slot| {
            let pointer = Colour::apply(colour, universe.process.space.u64(slot).ok()?);
            Some(universe.object_for(pointer).ok()??.class)
        };
        self.entries =
            continuations::entries(universe, thread, budget, class_in).unwrap_or_default();

        let stack = |sp: Address| {
            budget.spend(thread.stack.end.since(sp)).ok()?;
            let place = Place::Thread { thread: self.address, continuations: self.entries.clone() };
            Stack::new(universe, place, sp..thread.stack.end).ok()
        };
        let walk = if thread.activity == Activity::InJava {
            let context = contexts.on(&thread.stack)?;
            Interruption::unwind(stack(Address(context.sp.0 & !7))?, context, budget).older
        } else {
            let top = thread.last_frame().ok()??;
            Walk::new(stack(top.sp)?, Some(top))
        };
        self.frames = walk.collect();
        // What cannot be read of a running thread is no damage, and must not become any.
        let is_unreadable = |frame: &MachineFrame| matches!(frame.content, Content::Unreadable(_));
        if self.is_running && (thread.is_deoptimising() || self.frames.iter().any(is_unreadable)) {
            self.frames.clear();
        }
        Some(())
    }
}
