//! A path from a root to every object at once: the forest that a breadth-first search leaves.

use std::cell::RefCell;
use std::collections::VecDeque;

use rustc_hash::{FxHashMap, FxHashSet};

use super::Graph;
use super::edges::{Hold, Holding};
use super::index::Index;
use super::path::preference;
use super::shortest::Edges;
use crate::damage::{DamageKind, Decoded};
use crate::hotspot::roots::Root;
use crate::report::RootKind;
use crate::space::Address;

/// References at the start of a path that count as its trunk.
pub(crate) const TRUNK: u32 = 12;
/// The position of one object in this many along a path is kept, so that no long list is walked twice.
const LANDMARK_SPACING: u32 = 64;

/// For each object, the one before it on a shortest path. It takes eight bytes for each.
///
/// As in [`super::path`], a strong path is preferred, then one through a `Reference`, and last one
/// from a weak root. The constants of compiled code come after the other strong roots, however
/// short their paths: they are copies of static fields, and only the field has a name.
pub(crate) struct Spanning<'a> {
    index: Index<'a>,
    holding: Holding<'a>,
    /// By number in the index.
    entries: Vec<Entry>,
    landmarks: RefCell<FxHashMap<u32, (u32, u32)>>,
}

#[derive(Clone, Copy, Default)]
struct Entry {
    /// The number of the object before it, or the index of its root.
    from: u32,
    referrers: u16,
    source: Source,
    is_strong: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Source {
    #[default]
    Unseen,
    Root,
    Object,
}

/// Where an object lies on its path.
pub(crate) struct Position {
    /// How many references come before it.
    pub depth: u32,
    /// The last object of the path's trunk.
    pub trunk_end: Address,
}

impl<'a> Spanning<'a> {
    pub(crate) fn new(live: &'a Graph) -> Decoded<Self> {
        if live.object_count().max(live.roots().len() as u64) > u32::MAX.into() {
            let message = "paths are limited to 4 billion objects; `histo` has no such limit";
            return Err(DamageKind::LimitExceeded.because(message));
        }
        let (index, mut holding) = (Index::new(live), Holding::new(live));
        holding.follows_weak = true;
        let entries = vec![Entry::default(); index.len() as usize];
        let mut all = Self { index, holding, entries, landmarks: RefCell::default() };

        let mut roots: Vec<_> = (0..).zip(live.roots()).collect();
        roots.sort_by_key(|(_, root)| preference(root.kind));
        let (mut named, mut code, mut weak) = (Vec::new(), Vec::new(), Vec::new());
        for (from, root) in roots {
            let Some(number) = all.index.number(root.object) else { continue };
            all.entries[number as usize].count_referrer();
            let wave = match root.kind {
                _ if !live.is_strong(root) => &mut weak,
                RootKind::Code => &mut code,
                _ => &mut named,
            };
            wave.push((from, root.object));
        }
        let mut referents = all.spread(named, Source::Root, true);
        referents.extend(all.spread(code, Source::Root, true));
        all.spread(referents, Source::Object, false);
        all.spread(weak, Source::Root, false);
        Ok(all)
    }

    /// Searches on from `starts`, each with where it comes from. A search that `is_strong` stops
    /// at the references that are not, and gives those.
    fn spread(
        &mut self,
        starts: Vec<(u32, Address)>,
        source: Source,
        is_strong: bool,
    ) -> Vec<(u32, Address)> {
        let Self { index, holding, entries, .. } = self;
        let (mut queue, mut put_off) = (VecDeque::new(), Vec::new());
        for (from, address) in starts {
            let Some(number) = index.number(address) else { continue };
            if entries[number as usize].reach(from, source, is_strong) {
                queue.push_back((number, address));
            }
        }
        while let Some((from, address)) = queue.pop_front() {
            let Ok(object) = index.live.universe.object(address) else { continue };
            holding.for_each(&object, |hold, to| {
                let Some(number) = index.number(to) else { return };
                let entry = &mut entries[number as usize];
                if let Hold::Slot(_) = hold {
                    entry.count_referrer();
                }
                if is_strong && hold.is_weak(&object) {
                    put_off.push((from, to));
                } else if entry.reach(from, Source::Object, is_strong) {
                    queue.push_back((number, to));
                }
            });
        }
        put_off
    }

    fn entry(&self, address: Address) -> Entry {
        self.index.number(address).map(|number| self.entries[number as usize]).unwrap_or_default()
    }

    /// The object before the one at `address`, unless that is first on its path.
    pub(crate) fn holder(&self, address: Address) -> Option<Address> {
        let entry = self.entry(address);
        (entry.source == Source::Object).then(|| self.index.address(entry.from))
    }

    /// The root that holds the object at `address`, if that is first on its path.
    pub(crate) fn root(&self, address: Address) -> Option<&'a Root> {
        let entry = self.entry(address);
        (entry.source == Source::Root).then(|| &self.index.live.roots()[entry.from as usize])
    }

    /// Whether its path keeps the object alive. If not, then no path does.
    pub(crate) fn is_strong(&self, address: Address) -> bool {
        self.entry(address).is_strong
    }

    /// How many roots and slots refer to the object. The count stops at its type's maximum.
    pub(crate) fn referrer_count(&self, address: Address) -> u16 {
        self.entry(address).referrers
    }

    pub(crate) fn position(&self, address: Address) -> Position {
        let Some(mut at) = self.index.number(address) else {
            return Position { depth: 0, trunk_end: address };
        };
        let (mut landmarks, mut walked) = (self.landmarks.borrow_mut(), Vec::new());
        while self.entries[at as usize].source == Source::Object && !landmarks.contains_key(&at) {
            walked.push(at);
            at = self.entries[at as usize].from;
        }
        let (mut depth, mut trunk_end) = landmarks.get(&at).copied().unwrap_or((0, at));
        for number in walked.into_iter().rev() {
            depth += 1;
            if depth <= TRUNK {
                trunk_end = number;
            } else if depth.is_multiple_of(LANDMARK_SPACING) {
                landmarks.insert(number, (depth, trunk_end));
            }
        }
        Position { depth, trunk_end: self.index.address(trunk_end) }
    }

    /// How each of `objects` is held by the one before it. A holder is read once, however large.
    pub(crate) fn holds(&self, objects: impl Iterator<Item = Address>) -> FxHashMap<Address, Hold> {
        let holder_of: FxHashMap<_, _> =
            objects.filter_map(|object| Some((object, self.holder(object)?))).collect();
        let mut holds = FxHashMap::<_, Hold>::default();
        for &holder in holder_of.values().collect::<FxHashSet<_>>() {
            let Ok(from) = self.index.live.universe.object(holder) else { continue };
            self.holding.for_each(&from, |hold, to| {
                if holder_of.get(&to) == Some(&holder) {
                    let known = holds.entry(to).or_insert(hold);
                    if known.is_weak(&from) && !hold.is_weak(&from) {
                        *known = hold;
                    }
                }
            });
        }
        holds
    }
}

impl Entry {
    fn count_referrer(&mut self) {
        self.referrers = self.referrers.saturating_add(1);
    }

    /// Notes the way to it. False means that it has one already.
    fn reach(&mut self, from: u32, source: Source, is_strong: bool) -> bool {
        let is_new = self.source == Source::Unseen;
        if is_new {
            *self = Self { from, source, is_strong, ..*self };
        }
        is_new
    }
}
