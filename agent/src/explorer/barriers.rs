//! What the barriers of one step keep outside the objects: remembered sets, store barrier buffers,
//! and the colours of stacks and stack chunks.

use rustc_hash::FxHashSet;
use serde::Serialize;

use super::note_cut;
use super::pool::{Pool, Shared, shown};
use crate::damage::DamageLog;
use crate::graph::{Graph, Threads};
use crate::limits::TABLE_ALLOWANCE;
use crate::output::frames::{FrameLister, StackFrame, StackWatermark, ThreadFrames};
use crate::output::remembered::{self, FieldPlace, RememberedPage, StoreBarrierBuffer};
use crate::output::value::Mention;
use crate::report::Hex;
use crate::space::{Address, Budget};
use crate::zgc::{Heap, Offset, Page, RememberedSet, Standing};

/// The share of a step's room that each of the three lists may take.
const PERCENT: usize = 4;
/// Remembered fields that are listed: in all, and of one page.
const MAX_FIELDS: (usize, usize) = (2000, 16);
/// Of the drawing of a bitmap.
const COLUMNS: u64 = 64;
/// Of one thread, of one band, and of one frame.
const MAX_BANDS: usize = 12;
const MAX_FRAMES: usize = 5;
const MAX_SLOTS: usize = 6;

#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct BarrierViews {
    current_bitmap: u8,
    buffer_length: u64,
    sets: Vec<Shared>,
    buffers: Vec<Shared>,
    stacks: Vec<Shared>,
}

/// Objects are given by their offsets, here and below, so none of their contents gets in.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct SetView {
    start: u64,
    /// The current bitmap and the previous one, unless the core lacks them.
    bitmaps: Option<[BitmapView; 2]>,
    column_bytes: u64,
    old_to_young: u64,
    field_count: u64,
    fields: Vec<FieldView>,
}

#[derive(Serialize)]
struct BitmapView {
    bits: u64,
    /// The columns that have a bit.
    columns: Vec<u64>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct FieldView {
    offset: u64,
    place: PlaceView,
    target: Option<u64>,
    is_to_young: bool,
    /// Whether it is in the current bitmap, the previous one, and a buffer.
    records: [bool; 3],
}

#[derive(Serialize)]
struct PlaceView {
    holder: u64,
    name: String,
}

#[derive(Serialize)]
struct BufferView {
    thread: Option<u64>,
    colour: Hex,
    entries: Vec<EntryView>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct EntryView {
    offset: u64,
    place: Option<PlaceView>,
    is_old: bool,
    previous: Hex,
    /// Only if that is still reachable.
    previous_target: Option<u64>,
    was_null: bool,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct StackView {
    thread: Option<u64>,
    watermark: Option<StackWatermark>,
    bands: Vec<BandView>,
    band_count: usize,
}

/// Neighbouring frames that lie in one place and have one colour.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct BandView {
    chunk: Option<u64>,
    colour: Option<Hex>,
    standing: Option<Standing>,
    frames: Vec<FrameView>,
    frame_count: usize,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct FrameView {
    method: String,
    kind: String,
    inlined: usize,
    /// The role of each, its bits, its object, and whether that has moved.
    slots: Vec<(String, Hex, u64, bool)>,
    slot_count: usize,
}

/// `listed` has the objects of the threads that the page shows.
pub(super) fn describe(
    live: &Graph,
    (threads, listed): (&Threads, impl Iterator<Item = Address>),
    pool: &mut Pool,
    cuts: &mut Vec<String>,
    log: &mut DamageLog,
) -> BarrierViews {
    let (viewer, mut views) = (Viewer(&live.universe.heap), BarrierViews::default());
    let remembered = remembered::list(live, MAX_FIELDS, log);
    if let Some(found) = log.salvage(remembered).flatten() {
        (views.current_bitmap, views.buffer_length) = (found.current_bitmap, found.buffer_length);
        let budget = viewer.0.budget("remembered sets", TABLE_ALLOWANCE);
        // The pages that have something to show come first.
        let (full, empty): (Vec<_>, Vec<_>) = found.pages.iter().partition(|it| it.field_count > 0);
        let sets = full.into_iter().chain(empty).filter_map(|page| viewer.set(page, &budget));
        views.sets = pool.list(PERCENT, sets);
        note_cut(cuts, views.sets.len(), found.pages.len() as u64, "remembered sets are drawn");
        let filled = || found.buffers.iter().filter(|buffer| !buffer.entries.is_empty());
        views.buffers = pool.list(PERCENT, filled().map(|buffer| viewer.buffer(buffer, live)));
        let count = filled().count() as u64;
        note_cut(cuts, views.buffers.len(), count, "store barrier buffers are drawn");
    }

    let listed: FxHashSet<_> = listed.collect();
    let has_colours = viewer.0.colours.is_generational();
    let drawn = || {
        let shown = threads.iter().filter(|it| it.object.is_some_and(|it| listed.contains(&it)));
        shown.filter(|thread| (has_colours || thread.is_virtual) && !thread.frames.is_empty())
    };
    let mut lister = FrameLister::new(&live.universe);
    let stacks = drawn().map_while(|thread| {
        let frames = lister.list(thread, log);
        log.salvage(frames).map(|frames| viewer.stack(&frames))
    });
    views.stacks = pool.list(PERCENT, stacks);
    note_cut(cuts, views.stacks.len(), drawn().count() as u64, "listed stacks have their colours");
    views
}

struct Viewer<'a>(&'a Heap);

impl Viewer<'_> {
    fn offset(&self, address: Address) -> u64 {
        self.0.offset_of(address).unwrap_or_default().0
    }

    fn object(&self, object: Option<&Mention>) -> Option<u64> {
        object.map(|object| self.offset(object.address))
    }

    fn place(&self, place: &FieldPlace) -> PlaceView {
        PlaceView {
            holder: self.offset(place.holder.address),
            name: shown(&place.link.to_string()),
        }
    }

    fn set(&self, listed: &RememberedPage, budget: &Budget) -> Option<SetView> {
        let page = self.0.page_at(listed.start)?;
        let column_bytes = page.top.since(page.start).div_ceil(COLUMNS).max(1).next_multiple_of(8);
        // Listing the page has told of any damage to its bitmaps.
        let bitmaps = RememberedSet::read(self.0, page, budget).ok().flatten().map(|set| {
            [(listed.current_bits, set.current), (listed.previous_bits, set.previous)].map(
                |(bits, map)| BitmapView {
                    bits,
                    columns: columns(page, column_bytes, map.fields()),
                },
            )
        });
        let fields = listed.fields.iter().map(|field| FieldView {
            offset: self.offset(field.address),
            place: self.place(&field.place),
            target: self.object(field.target.as_ref()),
            is_to_young: field.is_to_young,
            records: [field.in_current, field.in_previous, field.in_buffer],
        });
        Some(SetView {
            start: page.start.0,
            bitmaps,
            column_bytes,
            old_to_young: listed.old_to_young,
            field_count: listed.field_count,
            fields: fields.collect(),
        })
    }

    fn buffer(&self, buffer: &StoreBarrierBuffer, live: &Graph) -> BufferView {
        let entries = buffer.entries.iter().map(|entry| EntryView {
            offset: self.offset(entry.address),
            place: entry.place.as_ref().map(|place| self.place(place)),
            is_old: entry.is_old,
            previous: entry.previous.into(),
            previous_target: self
                .object(entry.previous_target.as_ref().filter(|it| live.contains(it.address))),
            was_null: self.0.resolve(entry.previous) == Ok(None),
        });
        BufferView { thread: buffer.thread_id, colour: buffer.colour, entries: entries.collect() }
    }

    fn stack(&self, thread: &ThreadFrames) -> StackView {
        let bands = thread.bands().take(MAX_BANDS).map(|band| BandView {
            chunk: band[0].chunk.map(|chunk| self.offset(chunk)),
            colour: band[0].colour,
            standing: band[0].standing,
            frames: band.iter().take(MAX_FRAMES).map(|frame| self.frame(frame)).collect(),
            frame_count: band.len(),
        });
        StackView {
            thread: thread.object.map(|object| self.offset(object)),
            watermark: thread.watermark,
            bands: bands.collect(),
            band_count: thread.bands().count(),
        }
    }

    fn frame(&self, frame: &StackFrame) -> FrameView {
        let all = frame.slots.as_deref().unwrap_or_default();
        let slots = all.iter().take(MAX_SLOTS).map(|slot| {
            (slot.role.to_string(), slot.word, self.offset(slot.object.address), slot.has_moved)
        });
        FrameView {
            method: frame.methods.last().map(|it| shown(it)).unwrap_or_default(),
            kind: frame.kind.clone(),
            inlined: frame.methods.len().saturating_sub(1),
            slots: slots.collect(),
            slot_count: all.len(),
        }
    }
}

fn columns(page: &Page, column_bytes: u64, fields: impl Iterator<Item = Offset>) -> Vec<u64> {
    let used = fields.map(|field| (field.since(page.start) / column_bytes).min(COLUMNS - 1));
    let mask = used.fold(0_u64, |mask, column| mask | 1 << column);
    crate::zgc::set_bits(mask).map(u64::from).collect()
}
