//! The pages of one step, their live maps, and their totals by age and by fullness.

use std::collections::BTreeMap;

use rustc_hash::FxHashSet;
use serde::Serialize;

use super::note_cut;
use super::pool::{Pool, Shared};
use super::tables::Tables;
use crate::damage::DamageLog;
use crate::graph::Graph;
use crate::report::{Generation, PageKind};
use crate::zgc::{LiveMap, Offset, Page};

/// The share of a step's room that the pages may take. In a page of one core, that is some 17,000.
const PERCENT: usize = 35;
/// Pages are grouped by how many of this many parts of them are reachable.
const BANDS: u64 = 10;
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

/// The totals of the pages that have one age, and are about as full.
#[derive(Default, Serialize)]
struct GroupTotals {
    pages: usize,
    size: u64,
    used: u64,
    live: u64,
}

#[derive(Serialize)]
struct GroupView {
    generation: Generation,
    age: Option<u8>,
    band: u64,
    #[serde(flatten)]
    totals: GroupTotals,
}

/// Every page, with the count and the bytes of its reachable objects.
pub(super) struct Pages<'a> {
    live: &'a Graph,
    pages: Vec<(&'a Page, u64, u64)>,
}

impl<'a> Pages<'a> {
    pub(super) fn read(live: &'a Graph) -> Self {
        let pages = live.universe.heap.pages().iter().enumerate().map(|(index, page)| {
            let objects = live.objects_in(index);
            let (count, bytes) = objects.fold((0, 0), |sum, it| (sum.0 + 1, sum.1 + it.size));
            (page, count, bytes)
        });
        Self { live, pages: pages.collect() }
    }

    /// These count every page, however few are on the map.
    pub(super) fn describe_groups(&self, pool: &mut Pool) -> Vec<Shared> {
        let mut groups = BTreeMap::<_, GroupTotals>::new();
        for &(page, _, live) in &self.pages {
            let band = (BANDS * live / page.size.max(1)).min(BANDS - 1);
            let totals = groups.entry((page.generation, page.age, band)).or_default();
            totals.pages += 1;
            totals.size += page.size;
            totals.used += page.top.since(page.start);
            totals.live += live;
        }
        let groups = groups.into_iter().map(|((generation, age, band), totals)| {
            pool.count_index();
            pool.share(&GroupView { generation, age, band, totals })
        });
        groups.collect()
    }

    /// The pages that hold one of `objects` come first, in case there is not room for all.
    pub(super) fn describe(
        &self,
        objects: &[Offset],
        tables: &Tables<'_>,
        pool: &mut Pool,
        left_out: &mut Vec<String>,
        log: &mut DamageLog,
    ) -> Vec<Shared> {
        let heap = &self.live.universe.heap;
        let wanted: FxHashSet<_> =
            objects.iter().filter_map(|&offset| Some(heap.page_at(offset)?.start)).collect();
        let mut pages = self.pages.clone();
        pages.sort_by_key(|(page, ..)| !wanted.contains(&page.start));
        let mut live_maps = 0;
        let views = pages.into_iter().map(|(page, objects, live)| {
            let marks = log.salvage(heap.live_map(page)).flatten();
            live_maps += usize::from(marks.is_some());
            PageView {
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
                live,
                marked: marks.as_ref().map(LiveMap::count),
                live_map: marks.filter(|_| live_maps <= MAX_LIVE_MAPS).map(|it| draw(page, &it)),
            }
        });
        let views = pool.list(PERCENT, views);
        note_cut(left_out, views.len(), self.pages.len() as u64, "pages are on the map");
        note_cut(left_out, MAX_LIVE_MAPS, live_maps as u64, "live maps are drawn");
        views
    }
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
