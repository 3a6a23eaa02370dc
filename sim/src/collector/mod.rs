//! The collector: ZGC's cycle in small steps, for one generation or two.
//!
//! It finds everything through the heap's bytes, colours and tables, as ZGC does. Threads that run
//! concurrently in a JVM take turns here, so every state between two steps is one that a core of
//! a JVM could show.

mod barrier;
mod code;
mod mark;
mod references;
mod relocate;
mod remembered;
mod select;
mod stacks;
mod store_buffer;

use crate::heap::{Generation, Heap, Phase, Step};

/// A step that the collector has taken.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Event {
    /// The generation that took it.
    pub generation: Generation,
    /// Which step it was.
    pub step: Step,
    /// What it did and why, for people.
    pub sentence: String,
}

/// The collector at work on a heap, whose generations hold all its state. The barriers are its
/// code too, though the mutator's threads run them.
pub(crate) struct Collector<'a> {
    heap: &'a mut Heap,
}

impl<'a> Collector<'a> {
    pub(crate) fn of(heap: &'a mut Heap) -> Self {
        Self { heap }
    }

    /// Takes the next step of `wanted`, or of the young generation if the old one must wait for it.
    ///
    /// `work` bounds the objects that it marks or relocates. Without it, the first such step does a
    /// part, and the second the rest.
    pub(crate) fn advance(&mut self, wanted: Generation, work: Option<u32>) -> Event {
        let wanted = self.heap.generation(wanted).id;
        let waits = wanted == Generation::Old && self.old_must_wait();
        let (generation, work) = if waits { (Generation::Young, None) } else { (wanted, work) };
        if self.next_step(generation) == Step::MarkEnd {
            self.flush_all_stores();
        }
        let step = self.next_step(generation);
        let is_first =
            std::mem::replace(&mut self.heap.generation_mut(generation).step, step) != step;
        let work = work.map(|work| work as usize);
        let sentence = match step {
            Step::MarkStart => self.mark_start(generation),
            Step::Mark => self.mark_some(generation, is_first, work),
            Step::MarkEnd => self.mark_end(generation),
            Step::References => self.process_references(generation),
            Step::Select => self.select(generation),
            Step::RelocateStart => self.relocate_start(generation),
            Step::Relocate => self.relocate_some(generation, is_first, work),
            Step::Idle => self.end_cycle(generation),
        };
        Event { generation, step, sentence }
    }

    /// Starts the pause of a relocate start, if that is the next step of `wanted`. It says whether.
    pub(crate) fn start_pause(&mut self, wanted: Generation) -> bool {
        let generation = self.heap.generation(wanted).id;
        let waits = generation == Generation::Old && self.old_must_wait();
        if waits || self.next_step(generation) != Step::RelocateStart {
            return false;
        }
        let state = self.heap.generation_mut(generation);
        (state.step, state.is_in_pause) = (Step::RelocateStart, true);
        self.relocate_start(generation);
        true
    }

    pub(crate) fn end_pause(&mut self) {
        let states = self.heap.generations.iter_mut();
        if states.fold(false, |was, state| was | std::mem::take(&mut state.is_in_pause)) {
            self.heal_roots_in_pause();
        }
    }

    /// The old generation flips colours only between young cycles, and gets its roots from one.
    fn old_must_wait(&self) -> bool {
        let young = self.heap.generation(Generation::Young);
        let flips =
            matches!(self.next_step(Generation::Old), Step::MarkStart | Step::RelocateStart);
        young.step != Step::Idle && (flips || young.marking.major)
    }

    fn next_step(&self, generation: Generation) -> Step {
        let state = self.heap.generation(generation);
        match state.step {
            Step::Idle => Step::MarkStart,
            Step::Mark if state.marking.stack.is_empty() => Step::MarkEnd,
            Step::MarkStart | Step::Mark => Step::Mark,
            Step::MarkEnd if generation != Generation::Young => Step::References,
            Step::MarkEnd | Step::References => Step::Select,
            Step::Select => Step::RelocateStart,
            Step::Relocate if state.relocating == state.tables.all.len() => Step::Idle,
            Step::RelocateStart | Step::Relocate => Step::Relocate,
        }
    }

    fn is_in(&self, generation: Generation, phase: Phase) -> bool {
        self.heap.generation(generation).phase() == phase
    }

    fn end_cycle(&mut self, generation: Generation) -> String {
        let state = self.heap.generation_mut(generation);
        state.marking.major = false;
        let tables = state.tables.all.len();
        for object in std::mem::take(&mut state.promoted) {
            self.remember_promoted(object);
        }
        if tables == 0 {
            return "The cycle is over. It moved nothing, so stale pointers only need a new colour."
                .to_owned();
        }
        format!(
            "The cycle is over, but pointers that nobody has loaded are still stale, so the next \
             marking will need its {}.",
            count(tables, "forwarding table")
        )
    }
}

/// A number with its noun, such as "1 page" or "3 pages".
pub(crate) fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
