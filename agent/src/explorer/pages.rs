//! The pages of one step, and their live maps.

use serde::Serialize;

use super::note_cut;
use super::pool::{Pool, Shared};
use super::tables::Tables;
use crate::damage::DamageLog;
use crate::graph::Graph;
use crate::report::{Generation, PageKind};
use crate::zgc::{LiveMap, Page};

/// That many small pages make a heap of 40 GiB.
const MAX_PAGES: usize = 20_000;
/// Pages whose live map is drawn.
const MAX_LIVE_MAPS: usize = 2000;
/// The most columns in the drawing of a live map.
const COLUMNS: u64 = 128;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct PageView {
    start: u64,
    size: u64,
    /// Bytes below the top.
    used: u64,
    kind: PageKind,
    generation: Generation,
    age: Option<u8>,
    seqnum: u32,
    shift: u32,
    allocating: bool,
    selected: bool,
    /// Reachable objects, and their bytes.
    objects: u64,
    live: u64,
    marked: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    live_map: Option<LiveMapView>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct LiveMapView {
    column_bytes: u64,
    /// A digit for each column from start to top: 0 for no mark, up to 9 for the most.
    columns: String,
}

pub(super) fn describe(
    live: &Graph,
    tables: &Tables<'_>,
    pool: &mut Pool,
    left_out: &mut Vec<String>,
    log: &mut DamageLog,
) -> Vec<Shared> {
    let heap = &live.universe.heap;
    let mut live_maps = 0;
    let pages = heap.pages().iter().take(MAX_PAGES).enumerate().map(|(index, page)| {
        let marks = log.salvage(heap.live_map(page)).flatten();
        live_maps += usize::from(marks.is_some());
        let (objects, bytes) =
            live.objects_in(index).fold((0, 0), |sum, object| (sum.0 + 1, sum.1 + object.size));
        pool.share(&PageView {
            start: page.start.0,
            size: page.size,
            used: page.top.since(page.start),
            kind: page.kind,
            generation: page.generation,
            age: page.age,
            seqnum: page.seqnum,
            shift: page.alignment_shift,
            allocating: page.is_allocating,
            selected: tables.is_being_emptied(page.start),
            objects,
            live: bytes,
            marked: marks.as_ref().map(LiveMap::count),
            live_map: marks.filter(|_| live_maps <= MAX_LIVE_MAPS).map(|marks| draw(page, &marks)),
        })
    });
    let pages = pages.collect();
    note_cut(left_out, MAX_PAGES, heap.pages().len() as u64, "pages are on the map");
    note_cut(left_out, MAX_LIVE_MAPS, live_maps as u64, "live maps are drawn");
    pages
}

fn draw(page: &Page, marks: &LiveMap) -> LiveMapView {
    let positions = page.limit.since(page.start).div_ceil(1 << page.alignment_shift).max(1);
    let per_column = positions.div_ceil(COLUMNS);
    let column_bytes = per_column << page.alignment_shift;
    let mut counts = vec![0_u32; positions.div_ceil(per_column) as usize];
    for mark in marks.marks() {
        if let Some(count) = counts.get_mut((mark.offset.since(page.start) / column_bytes) as usize)
        {
            *count += 1;
        }
    }
    let most = counts.iter().fold(1, |most, &count| count.max(most));
    let digits = counts.iter().filter_map(|count| char::from_digit((9 * count).div_ceil(most), 10));
    LiveMapView { column_bytes, columns: digits.collect() }
}
