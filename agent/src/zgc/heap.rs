//! The heap of one core: its pages and tables, found by offset.

use std::sync::{Arc, OnceLock};

use super::colours::{Colours, single};
use super::forwarding::{Forwarding, ForwardingReader, Relocation, RelocationState};
use super::granules::GranuleMap;
use super::page::{Page, read_page_table};
use super::pointer::{Offset, Pointer};
use super::state::State;
use super::totals::Totals;
use super::{Barrier, FastPath, LiveMap};
use crate::damage::{Damage, DamageKind, DamageLog, Decoded};
use crate::error::Error;
use crate::limits::TABLE_ALLOWANCE;
use crate::profile::{Architecture, ForwardingHome, Layout, Process};
use crate::report::{Generation, GenerationState};
use crate::space::{Address, AddressSpace, Budget};

/// ZGC's view of a core: totals, phases, pages and forwarding tables.
#[derive(Debug)]
pub struct Heap {
    pub(super) process: Arc<Process>,

    pub(crate) colours: Colours,
    pub(super) fast_path: Box<FastPath>,
    generations: Vec<GenerationState>,
    totals: Decoded<Totals>,
    pages: GranuleMap<Page>,
    /// In the order of `generations`.
    forwarding: Vec<GranuleMap<Forwarding>>,
    /// The outcome of each [`Slide`](super::Slide) that has destroyed its original, by old offset in
    /// order. It takes the classes to tell, so a higher layer sets this as the core is opened.
    pub(crate) slides: OnceLock<Vec<(Offset, Decoded<Offset>)>>,
    /// The collector's members that took a search to find, with their offsets.
    pub(crate) searched: Vec<(&'static str, u64)>,
}

impl Heap {
    pub(crate) fn read(process: Arc<Process>, log: &mut DamageLog) -> Result<Self, Error> {
        let state = State::read(&process, log)?;
        let totals = Totals::read(&process, state.page_allocator);
        log.salvage(totals.as_ref().map_err(Damage::clone));

        let (mut pages, tables_in_pages) = read_page_table(&process, &state, log)?;
        let tables = if process.profile.zgc.forwarding == ForwardingHome::Page {
            vec![tables_in_pages]
        } else {
            let reader = ForwardingReader::new(&process)?;
            let maps = state.generations.iter().zip(&state.forwarding_maps);
            maps.map(|(state, &map)| reader.read_map(state.generation, map, log)).collect()
        };
        let budget = process.space.budget("forwarding tables", TABLE_ALLOWANCE);
        let forwarding: Vec<_> = tables
            .into_iter()
            .map(|tables| index_tables(&process.space, tables, &budget, log))
            .collect();
        for page in &mut pages {
            let mut tables = forwarding.iter().filter_map(|tables| tables.find(page.start));
            if tables.any(|(_, table)| table.progress() == RelocationState::Compacting) {
                page.limit = page.end();
            }
            choose_view(&process.space, state.colours, page);
        }
        let covered = forwarding.iter().flat_map(GranuleMap::items).map(|it| (it.start, it.size));
        Ok(Self {
            colours: state.colours,
            fast_path: Box::new(FastPath::new(state.colours, covered)),
            generations: state.generations,
            totals,
            pages: GranuleMap::new(pages, |page| (page.start, page.size)),
            forwarding,
            slides: OnceLock::new(),
            searched: state.searched,
            process,
        })
    }

    /// Which ZGC this is.
    pub fn layout(&self) -> Layout {
        self.process.profile.layout
    }

    /// The CPU that it ran on, which decides how generational ZGC colours a pointer.
    pub fn architecture(&self) -> Architecture {
        self.process.profile.arch.name
    }

    /// Whether [`Forwarding::progress`] tells a page that has yet to be emptied from one that has
    /// been used again. In JDK 11 it does not.
    pub fn records_progress(&self) -> bool {
        self.process.profile.zgc.forwarding != ForwardingHome::Page
    }

    /// Used and committed bytes.
    pub fn totals(&self) -> Result<&Totals, Damage> {
        self.totals.as_ref().map_err(Damage::clone)
    }

    /// The good mask, or the store-good mask of generational ZGC.
    pub fn good_mask(&self) -> u64 {
        self.colours.good
    }

    /// The single generation, or the young and then the old.
    pub fn generations(&self) -> &[GenerationState] {
        &self.generations
    }

    /// The pages in use, in address order.
    pub fn pages(&self) -> &[Page] {
        self.pages.items()
    }

    /// The forwarding tables, by generation and then in address order.
    pub fn forwarding(&self) -> impl Iterator<Item = &Forwarding> {
        self.forwarding.iter().flat_map(GranuleMap::items)
    }

    /// The sound entries of `table`, in the order of the old offsets. The rest go to `log`.
    pub fn relocations(&self, table: &Forwarding, log: &mut DamageLog) -> Vec<Relocation> {
        self.barrier().relocations(table, log)
    }

    /// The marks of `page`, if the current cycle has marked any. They are complete only once its
    /// generation has left the mark phase.
    pub fn live_map(&self, page: &Page) -> Result<Option<LiveMap>, Damage> {
        LiveMap::read(self, page).map_err(|damage| {
            let context = format!("the live map of the page at offset {}", page.start);
            damage.context(context).blame(DamageKind::BadLiveMap, page.descriptor)
        })
    }

    /// The address of the object that `pointer` refers to, or `None` for null.
    pub fn resolve(&self, pointer: Pointer) -> Result<Option<Address>, Damage> {
        Ok(self.barrier().resolve(pointer)?.map(|offset| self.address_of(offset)))
    }

    #[inline]
    pub(crate) fn barrier(&self) -> Barrier<'_> {
        Barrier(self)
    }

    /// The page that holds `offset`.
    pub(crate) fn page_at(&self, offset: Offset) -> Option<&Page> {
        self.pages.find(offset).map(|(_, page)| page)
    }

    /// The address of `offset`, without colour. In single-generation ZGC it is in the Marked0 view.
    #[inline]
    pub fn address_of(&self, offset: Offset) -> Address {
        self.colours.heap_base() + offset.0
    }

    /// The offset of an address in the heap, in any of its views.
    #[inline]
    pub(crate) fn offset_of(&self, address: Address) -> Option<Offset> {
        let is_view = views(self.colours).contains(&(address.0 >> self.colours.offset_bits));
        is_view.then_some(Offset(address.0 & self.colours.offset_mask()))
    }

    /// The young or single generation comes first.
    #[inline]
    fn position(generation: Generation) -> usize {
        usize::from(generation == Generation::Old)
    }

    pub(crate) fn generation(&self, generation: Generation) -> &GenerationState {
        &self.generations[Self::position(generation).min(self.generations.len() - 1)]
    }

    /// The table of `generation` that covers `offset`.
    #[inline]
    pub(crate) fn forwarding_at(
        &self,
        generation: Generation,
        offset: Offset,
    ) -> Option<&Forwarding> {
        self.forwarding.get(Self::position(generation))?.find(offset).map(|(_, table)| table)
    }

    /// The page, and its index, in which an object may start at `offset`.
    #[inline]
    pub(crate) fn page_of_object(&self, offset: Offset) -> Decoded<(usize, &Page)> {
        match self.pages.find(offset) {
            Some((index, page)) if page.admits(offset) => Ok((index, page)),
            found => Err(self.no_object(offset, found.map(|(_, page)| page))),
        }
    }

    #[cold]
    fn no_object(&self, offset: Offset, page: Option<&Page>) -> Damage {
        let reason = match page {
            None => "is in no page",
            Some(page) if offset >= page.limit => "is above its page's top",
            Some(_) => "is not aligned as its page requires",
        };
        DamageKind::DanglingPointer.because(format!("{} {reason}", self.address_of(offset)))
    }

    /// As much of `page` as lies together in the core file: all of it, in a real core.
    #[inline]
    pub(crate) fn stored_bytes(&self, page: &Page) -> &[u8] {
        self.process.space.core().clipped(page.stored.0, page.stored.1)
    }

    /// A budget of the core's size plus `allowance`.
    pub(crate) fn budget(&self, what: &'static str, allowance: u64) -> Budget {
        self.process.space.budget(what, allowance)
    }

    /// Whether there are objects, and the core holds none of their bytes.
    pub(crate) fn is_absent(&self) -> bool {
        let mut filled = self.pages().iter().filter(|page| page.limit > page.start).peekable();
        filled.peek().is_some()
            && filled.all(|page| self.process.space.present(page.view, page.size).next().is_none())
    }
}

/// The addresses at which the heap is mapped, in units of the heap base.
#[inline]
fn views(colours: Colours) -> &'static [u64] {
    if colours.is_generational {
        &[1]
    } else {
        &[single::MARKED_0, single::MARKED_1, single::REMAPPED]
    }
}

/// A core can lack views: a diagnostic flag unmaps the bad ones, and truncation cuts the later ones.
fn choose_view(space: &AddressSpace, colours: Colours, page: &mut Page) {
    let mut views =
        views(colours).iter().map(|view| Address(view << colours.offset_bits) + page.start.0);
    let used = page.limit.since(page.start);
    page.view = views.find(|&view| space.require(view, used).is_ok()).unwrap_or(page.view);
    page.stored =
        space.locate(page.view).map(|(at, len)| (at, len.min(page.size))).unwrap_or_default();
}

fn index_tables(
    space: &AddressSpace,
    mut tables: Vec<Forwarding>,
    budget: &Budget,
    log: &mut DamageLog,
) -> GranuleMap<Forwarding> {
    tables.sort_by_key(|table| table.start);
    tables.dedup_by(|next, last| {
        let overlaps = next.start < last.start + last.size;
        if overlaps && next.descriptor != last.descriptor {
            let message = format!(
                "the forwarding tables for offsets {} and {} overlap",
                last.start, next.start
            );
            log.record(DamageKind::BadForwarding.at(next.descriptor, message));
        }
        overlaps
    });
    for table in &mut tables {
        if let Err(damage) = budget.spend(table.slot_count * 8) {
            (table.slot_count, table.damage) = (0, Some(damage));
        }
        table.stored = space.locate(table.slots).unwrap_or_default();
        log.salvage(table.damage.clone().map_or(Ok(()), Err));
    }
    GranuleMap::new(tables, |table| (table.start, table.size))
}
