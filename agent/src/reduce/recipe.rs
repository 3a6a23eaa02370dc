//! What it takes to copy a thread or a stack chunk, which is worked out once for every reduction.
//!
//! A stack is never copied whole. Only the words that link its frames are, and the references.

use std::collections::BTreeSet;
use std::ops::Range;

use rustc_hash::FxHashSet;

use super::copier::Copier;
use super::image::span;
use crate::hotspot::Universe;
use crate::hotspot::code::BlobKind;
use crate::hotspot::frames::{Content, MachineFrame, Position};
use crate::hotspot::threads::Outline;
use crate::profile::Process;
use crate::space::{Address, words};

/// The return address and the saved frame pointer, which lie just below a caller's stack pointer.
const LINK_BYTES: u64 = 16;
const LOCK_STACK_BYTES: u64 = 64;

#[derive(Debug, Default)]
pub(super) struct Recipe {
    /// The numbers to copy, with their widths.
    numbers: Vec<(Address, u64)>,
    /// The numbers that get another value, with their widths.
    changes: Vec<(Address, u64, u64)>,
    zeros: Vec<Range<u64>>,
    /// Where references may be.
    pub slots: Vec<Address>,
    /// The slots without which it is not the thread that it was.
    pub vital_slots: Vec<Address>,
    /// The objects that it names without being their root.
    pub objects: Vec<Address>,
    /// Whether `verify` finds damage in it.
    pub is_damaged: bool,
    /// The `Method` of each activation, and where it stands.
    pub methods: Vec<(Address, Option<u32>)>,
    /// Where its frames stand in the code cache.
    pub pcs: Vec<Address>,
}

impl Recipe {
    /// `sites` are where the core is damaged.
    pub(super) fn of_thread(
        universe: &Universe,
        outline: &Outline,
        sites: &BTreeSet<Address>,
    ) -> Self {
        let mut cook = Cook::new(universe);
        let on_stack = sites.range(outline.stack.start..).next();
        cook.recipe.is_damaged = sites.contains(&outline.address)
            || on_stack.is_some_and(|it| outline.stack.contains(it));
        cook.thread(outline);
        for name in ["JavaThread::_current_pending_monitor", "JavaThread::_current_waiting_monitor"]
        {
            cook.damaged_monitor(outline.address, name, sites);
        }
        cook.recipe
    }

    pub(super) fn of_chunk(universe: &Universe, frames: &[MachineFrame]) -> Self {
        let mut cook = Cook::new(universe);
        frames.iter().for_each(|frame| _ = cook.frame(frame, true));
        cook.recipe
    }

    /// Copies all but the references.
    pub(super) fn follow(&self, copier: &mut Copier<'_>) {
        copier.image.held.extend_from_slice(&self.zeros);
        self.numbers.iter().for_each(|&(at, width)| _ = copier.number(at, width));
        self.changes
            .iter()
            .for_each(|&(at, width, value)| copier.image.put_number(at, width, value));
    }
}

struct Cook<'a> {
    universe: &'a Universe,
    process: &'a Process,
    recipe: Recipe,
    /// The blocks of handles that have been met.
    seen: FxHashSet<Address>,
}

impl<'a> Cook<'a> {
    fn new(universe: &'a Universe) -> Self {
        let (recipe, seen) = Default::default();
        Self { universe, process: &universe.process, recipe, seen }
    }

    fn place(&self, owner: Address, name: &str) -> Option<Address> {
        Some(owner + self.process.offset(name).ok()?)
    }

    fn number(&mut self, at: Address, width: u64) -> Option<u64> {
        self.recipe.numbers.push((at, width));
        self.process.space.unsigned(at, width).ok()
    }

    fn member(&mut self, owner: Address, name: &str, width: u64) -> Option<u64> {
        self.number(self.place(owner, name)?, width)
    }

    fn pointer(&mut self, owner: Address, name: &str) -> Option<Address> {
        Address(self.member(owner, name, 8)?).non_null()
    }

    fn change(&mut self, owner: Address, name: &str, width: u64, value: u64) {
        let at = self.place(owner, name);
        self.recipe.changes.extend(at.map(|at| (at, width, value)));
    }

    fn thread(&mut self, outline: &Outline) {
        let thread = outline.address;
        if let Some(os_thread) = self.pointer(thread, "JavaThread::_osthread") {
            self.member(os_thread, "OSThread::_thread_id", 4);
        }
        self.own_slots(thread);
        self.lock_stack(thread);
        self.handle_area(thread);
        self.pointer(thread, "JavaThread::_active_handles").map(|first| self.jni_locals(first));
        self.unexported(outline);
        for &entry in &outline.entries {
            self.member(entry, "ContinuationEntry::_parent", 8);
            let slots = ["ContinuationEntry::_cont", "ContinuationEntry::_chunk"];
            let slots = slots.map(|name| self.place(entry, name)).into_iter().flatten();
            self.recipe.vital_slots.extend(slots.clone());
            self.recipe.slots.extend(slots);
        }

        let top = outline.frames.first().and_then(|frame| frame.position);
        let lowest =
            top.iter().map(|top| top.sp - LINK_BYTES).chain(outline.entries.last().copied());
        self.recipe.zeros.extend(lowest.min().map(|lowest| lowest.0..outline.stack.end.0));
        for frame in &outline.frames {
            self.frame(frame, false);
            // In a running thread these are only likely to be references.
            let slots = frame.slots.iter().filter(|_| !outline.is_running);
            self.recipe.slots.extend(slots.map(|slot| slot.address));
        }
        let Some(anchor) = self.place(thread, "JavaThread::_anchor") else { return };
        self.anchor(anchor);
        if outline.is_running {
            self.put_to_rest(thread, anchor, top);
        }
    }

    /// Without its registers, a running thread can only be one that waits in its newest call.
    fn put_to_rest(&mut self, thread: Address, anchor: Address, top: Option<Position>) {
        let blocked = self.process.constant("_thread_blocked").unwrap_or_default();
        self.change(thread, "JavaThread::_thread_state", 4, blocked);
        self.change(thread, "JavaThread::_vframe_array_head", 8, 0);
        let (pc, sp, fp) = match top {
            Some(top) if self.has_frame_pointer(top.pc) => (top.pc, top.sp, top.fp),
            Some(top) => (top.pc, top.unextended_sp, Address::NULL),
            None => Default::default(),
        };
        for (name, value) in [("pc", pc), ("sp", sp), ("fp", fp)] {
            self.change(anchor, &format!("JavaFrameAnchor::_last_Java_{name}"), 8, value.0);
        }
    }

    fn own_slots(&mut self, thread: Address) {
        let direct = &self.process.profile.hotspot.thread_oops;
        let slots: Vec<_> = direct.iter().filter_map(|name| self.place(thread, name)).collect();
        self.recipe.slots.extend(slots);
        for name in ["JavaThread::_threadObj", "JavaThread::_vthread"] {
            let slot = match direct.contains(&name) {
                true => self.place(thread, name),
                false => self.pointer(thread, name),
            };
            self.recipe.vital_slots.extend(slot);
        }
    }

    /// Every object loses its lock with its mark word, so a sound lock stack becomes empty.
    fn lock_stack(&mut self, thread: Address) -> Option<()> {
        let locks = self.place(thread, "JavaThread::_lock_stack")?;
        let base = self.place(locks, "LockStack::_base[0]")?.since(thread);
        if self.member(locks, "LockStack::_top", 4)?.wrapping_sub(base) <= LOCK_STACK_BYTES {
            self.change(locks, "LockStack::_top", 4, base);
        }
        Some(())
    }

    /// A sound monitor goes, since its owner may be left out.
    fn damaged_monitor(
        &mut self,
        thread: Address,
        name: &str,
        sites: &BTreeSet<Address>,
    ) -> Option<()> {
        let monitor = self.process.pointer(thread, name).ok()?.non_null()?;
        let member = self.place(monitor, "ObjectMonitor::_object")?;
        let slot = match self.process.profile.locking.has_object_handle {
            true => self.process.space.pointer(member).unwrap_or_default(),
            false => member,
        };
        [thread, slot].iter().any(|at| sites.contains(at)).then(|| self.pointer(thread, name))?;
        self.recipe.is_damaged = true;
        self.member(thread, "JavaThread::_current_pending_monitor_is_from_java", 1);
        self.member(monitor, "ObjectMonitor::_owner", 8);
        self.number(member, 8);
        self.recipe.vital_slots.push(slot);
        self.recipe.objects.push(self.universe.object_in_slot(slot).ok()??.address);
        Some(())
    }

    fn handle_area(&mut self, thread: Address) -> Option<()> {
        let arena = self.pointer(thread, "JavaThread::_handle_area")?;
        let data = self.process.size_of("Chunk").ok()?;
        let (last, top) =
            (self.pointer(arena, "Arena::_chunk"), self.pointer(arena, "Arena::_hwm"));
        let mut chunk = self.pointer(arena, "Arena::_first")?;
        while self.seen.insert(chunk) {
            let length = self.member(chunk, "Chunk::_len", 8)?;
            let used = if Some(chunk) == last { top?.since(chunk + data) } else { length };
            let stored = self.process.space.bytes(chunk + data, used.min(length)).ok()?;
            self.recipe.zeros.push(span(chunk, data + stored.len() as u64));
            let in_use = (0..).zip(words(&stored)).filter(|slot| slot.1 != 0);
            self.recipe.slots.extend(in_use.map(|(index, _)| (chunk + data).word(index)));
            chunk = Some(chunk).filter(|&it| Some(it) != last)?;
            chunk = self.pointer(chunk, "Chunk::_next")?;
        }
        Some(())
    }

    fn jni_locals(&mut self, first: Address) -> Option<()> {
        let capacity = self.process.offset("JNIHandleBlock::_top").ok()? / 8;
        let mut waiting = vec![(first, true)];
        while let Some((block, starts_chain)) = waiting.pop() {
            if !self.seen.insert(block) {
                continue;
            }
            let link = self.place(block, "JNIHandleBlock::_pop_frame_link")?;
            self.recipe.zeros.push(block.0..(link + 8).0);
            let used = self.member(block, "JNIHandleBlock::_top", 4)?;
            self.recipe.slots.extend((0..used.min(capacity)).map(|index| block.word(index)));
            if used == capacity {
                waiting.extend(self.pointer(block, "JNIHandleBlock::_next").map(|it| (it, false)));
            }
            if starts_chain {
                waiting.extend(Address(self.number(link, 8)?).non_null().map(|it| (it, true)));
            }
        }
        Some(())
    }

    /// The members that are known only by what they lead to: a continuation, or a stack watermark.
    fn unexported(&mut self, outline: &Outline) -> Option<()> {
        let (process, thread) = (self.process, outline.address);
        let bytes = process.space.bytes(thread, process.size_of("JavaThread").ok()?).ok()?;
        let colours = self.universe.heap.colours;
        let is_watermark = |at| {
            let state = process.number(at, "StackWatermark::_state");
            process.pointer(at, "StackWatermark::_jt") == Ok(thread)
                && state.is_ok_and(|state| colours.recognise(state >> 1).is_some())
        };
        for (index, target) in (0..).zip(words(&bytes).map(Address)).filter(|it| !it.1.is_null()) {
            if outline.entries.contains(&target) {
                self.number(thread.word(index), 8);
            } else if colours.is_generational() && is_watermark(target) {
                self.number(thread.word(index), 8);
                self.watermark(target);
            }
        }
        Some(())
    }

    fn watermark(&mut self, at: Address) -> Option<()> {
        /// Pairs of an earlier colour and a stack pointer.
        const EARLIER: u64 = 3;
        self.member(at, "StackWatermark::_jt", 8);
        let is_done = self.member(at, "StackWatermark::_state", 4)? & 1 == 1;
        let iterator = self.pointer(at, "StackWatermark::_iterator").filter(|_| !is_done)?;
        self.member(iterator, "StackWatermarkFramesIterator::_caller", 8);
        let newest = self.member(at, "ZStackWatermark::_old_watermarks_newest", 4)?;
        let first = self.place(at, "ZStackWatermark::_old_watermarks")?;
        for index in 0..EARLIER.min(newest + 1) {
            let pair = first.element(index, self.process.size_of("ZColorWatermark").ok()?);
            self.member(pair, "ZColorWatermark::_color", 8);
            self.member(pair, "ZColorWatermark::_watermark", 8);
        }
        Some(())
    }

    /// Compiled code uses the frame pointer's register for any value of the program's.
    fn has_frame_pointer(&self, pc: Address) -> bool {
        let fixed = self.universe.code.fixed.as_ref();
        fixed.is_ok_and(|it| it.interpreter.contains(&pc) || pc == it.call_stub_return)
    }

    /// The one just below `sp`, without any signature.
    fn return_address(&self, sp: Address) -> Option<Address> {
        let space = &self.process.space;
        Some(self.process.profile.arch.return_address(space, space.u64(sp - 8).ok()?))
    }

    fn anchor(&mut self, at: Address) {
        let sp = self.pointer(at, "JavaFrameAnchor::_last_Java_sp");
        let below = || self.return_address(sp?);
        let pc = self.process.pointer(at, "JavaFrameAnchor::_last_Java_pc").ok();
        let pc = pc.and_then(Address::non_null).or_else(below);
        self.member(at, "JavaFrameAnchor::_last_Java_pc", 8);
        match pc.is_some_and(|pc| sp.is_some() && self.has_frame_pointer(pc)) {
            true => _ = self.member(at, "JavaFrameAnchor::_last_Java_fp", 8),
            false => self.change(at, "JavaFrameAnchor::_last_Java_fp", 8, 0),
        }
    }

    fn frame(&mut self, frame: &MachineFrame, is_in_chunk: bool) -> Option<()> {
        let (at, space) = (frame.position?, &self.process.space);
        // Below an anchor, these two words can be anything.
        if self.return_address(at.sp) == Some(at.pc) {
            self.number(at.sp - 8, 8);
        }
        let is_linked = is_in_chunk || space.pointer(at.sp - LINK_BYTES) == Ok(at.fp);
        if self.has_frame_pointer(at.pc) && is_linked {
            self.number(at.sp - LINK_BYTES, 8);
        }
        if let Content::Entry { handles } = frame.content {
            handles.non_null().map(|first| self.jni_locals(first));
        }
        let fixed = self.universe.code.fixed.as_ref().ok()?;
        match at.pc {
            pc if fixed.interpreter.contains(&pc) => self.interpreted(at, &frame.content),
            pc if pc == fixed.call_stub_return => self.call_stub(at),
            _ => self.compiled(at, &frame.content),
        }
    }

    fn interpreted(&mut self, at: Position, content: &Content) -> Option<()> {
        let it = &self.process.profile.arch.frame;
        for slot in [it.sender_sp, it.last_sp, it.method, it.locals, it.bytecode, it.monitor_top] {
            self.number(at.fp.slot(slot), 8);
        }
        self.recipe.vital_slots.push(at.fp.slot(it.mirror));
        if let Content::Interpreted(scope) = content {
            self.recipe.methods.push((scope.method.address, scope.bci));
            return Some(());
        }
        // The frame is damaged, and that may be in its method or in its links.
        let method = self.process.space.pointer(at.fp.slot(it.method)).ok()?;
        self.recipe.methods.push((method, None));
        self.recipe.numbers.extend([(at.fp, 8), (at.fp.word(1), 8)]);
        Some(())
    }

    fn call_stub(&mut self, at: Position) -> Option<()> {
        let wrapper =
            Address(self.number(at.fp.slot(self.process.profile.arch.frame.call_wrapper), 8)?);
        self.member(wrapper, "JavaCallWrapper::_handles", 8);
        self.anchor(self.place(wrapper, "JavaCallWrapper::_anchor")?);
        Some(())
    }

    fn compiled(&mut self, at: Position, content: &Content) -> Option<()> {
        let universe = self.universe;
        let blob = universe.code.blob_at(at.pc).ok()?;
        self.recipe.pcs.push(at.pc);
        if blob.needs_stack_repair {
            self.number(at.unextended_sp + blob.frame_bytes - LINK_BYTES - 8, 8);
        }
        match &blob.kind {
            BlobKind::Stub { .. } => {}
            BlobKind::Upcall => {
                let offset = self.member(blob.address, "UpcallStub::_frame_data_offset", 4)?;
                let data = at.unextended_sp + offset;
                self.anchor(data);
                self.member(data, "UpcallStub::FrameData::thread", 8);
                self.member(data, "UpcallStub::FrameData::old_handles", 8);
            }
            BlobKind::Method { method, original_pc, .. } => {
                self.recipe.methods.push((*method, None));
                let Content::Compiled { method, pc: Some(pc), .. } = content else { return None };
                if *pc != at.pc {
                    self.number(at.unextended_sp + *original_pc, 8);
                    self.recipe.pcs.push(*pc);
                }
                let scopes = universe.code.scopes(&universe.methods, &blob, method, *pc).ok()?;
                self.recipe.methods.extend(scopes.iter().map(|it| (it.method.address, it.bci)));
            }
        }
        Some(())
    }
}
