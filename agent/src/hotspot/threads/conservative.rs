//! Judges the words of a thread that was caught running, where no map says what they are.
//!
//! A dead word may name a dead object, whose fields the collector has left to dangle, and a new
//! object holds whatever was there before. Tracing from either would report damage that is none.

use std::cell::OnceCell;
use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};

use super::java_thread::unallocated;
use crate::damage::DamageLog;
use crate::hotspot::Universe;
use crate::hotspot::class::{BasicType, Shape};
use crate::hotspot::oop::Oop;
use crate::limits::{MAX_VETTED_OBJECTS, VETTING_ALLOWANCE};
use crate::report::{PageKind, Phase};
use crate::space::{Address, Budget};
use crate::zgc::{LiveMap, Offset, Pointer};

/// Tells the words that can be references to live objects from those that cannot.
pub(super) struct Vetter<'a> {
    universe: &'a Universe,
    budget: Budget,
    /// For the searches for an array's start.
    searches: Budget,
    threads: &'a [Address],
    /// The start and the end of what each of them has yet to allocate.
    unallocated: OnceCell<BTreeMap<Offset, Offset>>,
    /// By the start of the page. `None` if the map says nothing of what is alive.
    live_maps: FxHashMap<Offset, Option<LiveMap>>,
    /// Whether each object that has been looked at can be alive.
    verdicts: FxHashMap<Address, bool>,
}

impl<'a> Vetter<'a> {
    pub(super) fn new(universe: &'a Universe, threads: &'a [Address]) -> Self {
        let budget =
            universe.process.space.budget("objects near a running thread", VETTING_ALLOWANCE);
        Self {
            universe,
            budget,
            searches: universe.process.space.budget("arrays being copied", VETTING_ALLOWANCE),
            threads,
            unallocated: OnceCell::new(),
            live_maps: FxHashMap::default(),
            verdicts: FxHashMap::default(),
        }
    }

    /// The object that `pointer` leads to, or into, if it can be alive.
    pub(super) fn object_for(&mut self, pointer: Pointer) -> Option<Oop<'a>> {
        let heap = &self.universe.heap;
        let offset = heap.barrier().resolve_running(pointer).ok()??;
        let object = self
            .universe
            .object(heap.address_of(offset))
            .ok()
            .or_else(|| self.array_around(offset))?;
        if self.is_unallocated(heap.offset_of(object.address)?, object.size) {
            return None;
        }
        let verdict = self.known(&object).unwrap_or_else(|| self.is_sound(object));
        self.verdicts.insert(object.address, verdict);
        verdict.then_some(object)
    }

    /// The array of references that has an element at `offset`, or ends there. A stub that copies
    /// one keeps no other pointer to it.
    fn array_around(&self, offset: Offset) -> Option<Oop<'a>> {
        /// The most that a header has.
        const HEADER_WORDS: u64 = 3;
        let heap = &self.universe.heap;
        let page = heap
            .page_at(Offset(offset.0.checked_sub(8)?))
            .filter(|_| offset.0.is_multiple_of(8))?;
        let within = Some(offset.since(page.start)).filter(|_| offset <= page.limit)?;
        let is_element = |end: &u64| {
            let word = self.universe.process.space.u64(page.view + *end - 8);
            self.searches.spend(8).is_ok()
                && word.is_ok_and(|it| heap.barrier().start(Pointer(it)).is_ok())
        };
        let header_end = match page.kind {
            PageKind::Large => 8,
            _ => (1..=within / 8).rev().map(|words| 8 * words).find(|end| !is_element(end))?,
        };
        let starts = (1..=HEADER_WORDS).filter_map(|back| header_end.checked_sub(8 * back));
        let mut objects = starts
            .filter_map(|start| self.universe.object(heap.address_of(page.start + start)).ok());
        objects.find(|object| {
            matches!(object.class.shape, Shape::Array { element: BasicType::Reference, .. })
                && heap.address_of(offset).since(object.address) <= object.size
        })
    }

    /// Whether the `size` bytes at `start` reach into the unused part of an allocation buffer.
    fn is_unallocated(&self, start: Offset, size: u64) -> bool {
        let Universe { process, heap, .. } = self.universe;
        let free = |&thread: &Address| {
            let free = unallocated(process, thread).ok().filter(|free| !free.is_empty())?;
            Some((heap.offset_of(free.start)?, heap.offset_of(free.end)?))
        };
        let all = self.unallocated.get_or_init(|| self.threads.iter().filter_map(free).collect());
        all.range(..start + size).next_back().is_some_and(|(_, &end)| start < end)
    }

    fn known(&mut self, object: &Oop<'_>) -> Option<bool> {
        self.verdicts.get(&object.address).copied().or_else(|| self.is_marked(object))
    }

    /// What the collector found, if it has finished marking the object's page.
    fn is_marked(&mut self, object: &Oop<'_>) -> Option<bool> {
        let heap = &self.universe.heap;
        let offset = heap.offset_of(object.address)?;
        let page = heap.page_at(offset)?;
        let map = self.live_maps.entry(page.start).or_insert_with(|| {
            let is_complete = heap.generation(page.generation).phase != Phase::Mark;
            is_complete.then(|| heap.live_map(page).ok()?)?
        });
        map.as_ref().map(|map| map.is_marked(offset))
    }

    /// Whether `candidate` and the objects near it have only references that ZGC could have written.
    fn is_sound(&mut self, candidate: Oop<'a>) -> bool {
        let mut seen = FxHashSet::from_iter([candidate.address]);
        let (mut near, mut next) = (vec![candidate], 0);
        while let Some(&object) = near.get(next) {
            next += 1;
            match self.known(&object) {
                Some(true) => continue,
                Some(false) => return false,
                None => {}
            }
            let is_sound = self.has_sound_slots(object, |target| {
                if near.len() < MAX_VETTED_OBJECTS && seen.insert(target.address) {
                    near.push(target);
                }
            });
            if !is_sound {
                return false;
            }
        }
        self.verdicts.extend(near.iter().map(|object| (object.address, true)));
        true
    }

    fn has_sound_slots(&self, object: Oop<'a>, mut visit: impl FnMut(Oop<'a>)) -> bool {
        let is_primitive = matches!(object.class.shape, Shape::Array { element, .. } if element != BasicType::Reference);
        if is_primitive || self.budget.spend(object.size).is_err() {
            return true;
        }
        let (mut damage, mut is_sound) = (DamageLog::default(), true);
        object.try_each_slot(&mut damage, |_, pointer| {
            is_sound = is_sound
                && self.universe.heap.colours.has_legal_marks(pointer)
                && self.universe.object_for(pointer).map(|it| it.map(&mut visit)).is_ok();
            Ok(())
        });
        is_sound && damage.is_empty()
    }
}
