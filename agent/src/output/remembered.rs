//! The fields by which old objects hold young ones, and where the collector has each on record.

use rustc_hash::FxHashMap;
use serde::Serialize;

use super::path::{Link, link};
use super::value::Mention;
use crate::damage::{DamageLog, Decoded};
use crate::graph::Graph;
use crate::graph::edges::Hold;
use crate::hotspot::inheritance::Inheritance;
use crate::hotspot::oop::Oop;
use crate::hotspot::threads::barrier_state::store_buffers;
use crate::limits::TABLE_ALLOWANCE;
use crate::report::{Generation, Hex};
use crate::space::{Address, Budget};
use crate::zgc::{Offset, Pointer, RememberedSet, StoreBuffer};

/// The remembered sets and store barrier buffers of generational ZGC.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Remembered {
    /// Which of each page's two bitmaps is the current one: 0 or 1.
    pub current_bitmap: u8,
    /// Every old page, in address order.
    pub pages: Vec<RememberedPage>,
    /// How many entries a store barrier buffer has room for.
    pub buffer_length: u64,
    /// The store barrier buffer of each platform thread.
    pub buffers: Vec<StoreBarrierBuffer>,
}

/// The remembered set of one old page.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct RememberedPage {
    /// Where the page starts.
    pub start: Offset,
    /// False if the core lacks its bitmaps, as a reduced core does. They then count as empty.
    pub has_bitmaps: bool,
    /// The bits that are set in the current bitmap, those of dead objects included.
    pub current_bits: u64,
    /// The same for the previous bitmap, which young marking reads and clears.
    pub previous_bits: u64,
    /// The fields of its reachable objects that point to young objects.
    pub old_to_young: u64,
    /// Those of them that have no bit, and are in a store barrier buffer.
    pub only_buffered: u64,
    /// Those that have neither. Promotion and relocation set an object's bits after the fact.
    pub unrecorded: u64,
    /// How many fields of its reachable objects point to a young one, have a bit, or are buffered.
    pub field_count: u64,
    /// The first of those fields.
    pub fields: Vec<RememberedField>,
}

/// A reference field of a reachable object.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct FieldPlace {
    /// The object.
    pub holder: Mention,
    /// Which of its fields it is.
    #[serde(flatten)]
    pub link: Link,
}

/// A field of an old object, and the collector's records of it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct RememberedField {
    /// Its address.
    pub address: Address,
    /// The number of its bit in the page's bitmaps.
    pub bit: u64,
    /// Whose field it is.
    #[serde(flatten)]
    pub place: FieldPlace,
    /// The coloured pointer in it.
    pub pointer: Pointer,
    /// The object that the pointer leads to, unless it is null.
    pub target: Option<Mention>,
    /// Whether that object is young.
    pub is_to_young: bool,
    /// Whether its bit is set in the current bitmap.
    pub in_current: bool,
    /// Whether its bit is set in the previous bitmap.
    pub in_previous: bool,
    /// Whether a store barrier buffer has an entry for it.
    pub in_buffer: bool,
}

/// The stores of one thread whose barriers have yet to be carried out.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct StoreBarrierBuffer {
    /// The thread's name.
    pub thread: String,
    /// What `Thread.threadId()` gives for it.
    pub thread_id: Option<u64>,
    /// The address of the `ZStoreBarrierBuffer`.
    pub address: Address,
    /// The store-good mask at the time of the stores.
    pub colour: Hex,
    /// The stores, the oldest first.
    pub entries: Vec<BufferedStore>,
}

/// One entry of a store barrier buffer.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct BufferedStore {
    /// The field's address as the entry has it.
    pub recorded: Address,
    /// Its address now, which differs if its object has been relocated since.
    pub address: Address,
    /// Whose field it is, unless that object is no longer reachable.
    pub place: Option<FieldPlace>,
    /// Whether the field is in an old page, and so will get a bit.
    pub is_old: bool,
    /// The pointer that the store overwrote.
    pub previous: Pointer,
    /// The object that this leads to, unless it is null or that object is gone.
    pub previous_target: Option<Mention>,
}

/// Lists up to `limit` fields in all, and up to `page_limit` of one page. `None` stands for
/// single-generation ZGC, which has no store barrier.
pub(crate) fn list(
    live: &Graph,
    (mut limit, page_limit): (usize, usize),
    log: &mut DamageLog,
) -> Decoded<Option<Remembered>> {
    let (universe, heap) = (&*live.universe, &*live.universe.heap);
    if !heap.colours.is_generational() {
        return Ok(None);
    }
    let buffers = store_buffers(universe, log);
    let entries = buffers.iter().flat_map(|(_, buffer)| &buffer.entries);
    let mut survey = Survey {
        live,
        inheritance: Inheritance::new(&universe.classes),
        text: universe.process.space.listing_budget("remembered fields"),
        buffered: entries.map(|entry| (entry.field, None)).collect(),
        log,
    };
    let in_buffers = survey.buffered.keys().filter_map(|&field| heap.page_at(field));
    let in_buffers: rustc_hash::FxHashSet<_> = in_buffers.map(|page| page.start).collect();
    let (bitmaps, mut pages) = (heap.budget("remembered sets", TABLE_ALLOWANCE), Vec::new());
    for (index, page) in heap.pages().iter().enumerate() {
        if in_buffers.contains(&page.start) {
            survey.name_buffered(index)?;
        }
        if page.generation == Generation::Old {
            let set = survey.log.salvage(RememberedSet::read(heap, page, &bitmaps)).flatten();
            let page = survey.old_page(index, set.as_ref(), limit.min(page_limit))?;
            limit -= page.fields.len();
            pages.push(page);
        }
    }
    let buffers = buffers.iter().map(|(thread, buffer)| {
        Ok(StoreBarrierBuffer {
            thread: thread.map(|it| it.name.clone()).unwrap_or_default(),
            thread_id: thread.and_then(|it| it.id),
            address: buffer.address,
            colour: Hex(buffer.colour.mask()),
            entries: survey.entries(buffer)?,
        })
    });
    Ok(Some(Remembered {
        current_bitmap: RememberedSet::current_index(heap),
        pages,
        buffer_length: StoreBuffer::LENGTH,
        buffers: buffers.collect::<Decoded<_>>()?,
    }))
}

struct Survey<'a> {
    live: &'a Graph,
    inheritance: Inheritance<'a>,
    text: Budget,
    /// Each field that a buffer has, with whose it is once that is known.
    buffered: FxHashMap<Offset, Option<FieldPlace>>,
    log: &'a mut DamageLog,
}

impl Survey<'_> {
    /// Visits the reference fields of the reachable objects in the page at `index`. The trace has
    /// told of those that cannot be read.
    fn each_field(live: &Graph, index: usize, mut visit: impl FnMut(&Oop<'_>, u64, Pointer)) {
        for object in live.objects_in(index) {
            object.try_each_slot(&mut DamageLog::default(), |slot, pointer| {
                visit(&object, slot, pointer);
                Ok(())
            });
        }
    }

    fn offset_of(&self, holder: &Oop<'_>, slot: u64) -> Offset {
        self.live.universe.heap.offset_of(holder.address).unwrap_or_default() + slot
    }

    fn is_in(&self, generation: Generation, offset: Offset) -> bool {
        self.live.universe.heap.page_at(offset).is_some_and(|page| page.generation == generation)
    }

    fn mention(&mut self, object: &Oop<'_>) -> Decoded<Mention> {
        let mention = Mention::of(object, self.log);
        self.text.spend(size_of::<Mention>() as u64 + mention.text_bytes()).map(|()| mention)
    }

    fn target(&mut self, pointer: Pointer) -> Decoded<Option<Mention>> {
        let object = self.live.universe.object_for(pointer).ok().flatten();
        object.map(|object| self.mention(&object)).transpose()
    }

    fn place(&mut self, holder: &Oop<'_>, slot: u64) -> Decoded<FieldPlace> {
        let link = link(&self.live.universe, &self.inheritance, holder, Hold::Slot(slot), self.log);
        Ok(FieldPlace { holder: self.mention(holder)?, link })
    }

    fn name_buffered(&mut self, index: usize) -> Decoded<()> {
        let mut outcome = Ok(());
        Self::each_field(self.live, index, |holder, slot, _| {
            let field = self.offset_of(holder, slot);
            if outcome.is_ok() && self.buffered.contains_key(&field) {
                outcome =
                    self.place(holder, slot).map(|it| _ = self.buffered.insert(field, Some(it)));
            }
        });
        outcome
    }

    fn old_page(
        &mut self,
        index: usize,
        set: Option<&RememberedSet<'_>>,
        limit: usize,
    ) -> Decoded<RememberedPage> {
        let heap = &*self.live.universe.heap;
        let mut page = RememberedPage {
            start: heap.pages()[index].start,
            has_bitmaps: set.is_some(),
            current_bits: set.map_or(0, |set| set.current.fields().count() as u64),
            previous_bits: set.map_or(0, |set| set.previous.fields().count() as u64),
            ..RememberedPage::default()
        };
        let mut outcome = Ok(());
        Self::each_field(self.live, index, |holder, slot, pointer| {
            let field = self.offset_of(holder, slot);
            let target = heap.barrier().resolve(pointer).ok().flatten();
            let is_to_young = target.is_some_and(|it| self.is_in(Generation::Young, it));
            let in_current = set.is_some_and(|set| set.current.has(field));
            let in_previous = set.is_some_and(|set| set.previous.has(field));
            let (has_bit, in_buffer) =
                (in_current || in_previous, self.buffered.contains_key(&field));
            if !(is_to_young || has_bit || in_buffer) {
                return;
            }
            page.field_count += 1;
            page.old_to_young += u64::from(is_to_young);
            page.only_buffered += u64::from(is_to_young && !has_bit && in_buffer);
            page.unrecorded += u64::from(!has_bit && !in_buffer);
            if outcome.is_ok() && page.fields.len() < limit {
                outcome = self.place(holder, slot).and_then(|place| {
                    page.fields.push(RememberedField {
                        address: heap.address_of(field),
                        bit: field.since(page.start) / 8,
                        place,
                        pointer,
                        target: self.target(pointer)?,
                        is_to_young,
                        in_current,
                        in_previous,
                        in_buffer,
                    });
                    Ok(())
                });
            }
        });
        outcome.map(|()| page)
    }

    fn entries(&mut self, buffer: &StoreBuffer) -> Decoded<Vec<BufferedStore>> {
        let entries = buffer.entries.iter().map(|entry| {
            Ok(BufferedStore {
                recorded: entry.recorded,
                address: self.live.universe.heap.address_of(entry.field),
                place: self.buffered.get(&entry.field).cloned().flatten(),
                is_old: self.is_in(Generation::Old, entry.field),
                previous: entry.previous,
                previous_target: self.target(entry.previous)?,
            })
        });
        entries.collect()
    }
}
