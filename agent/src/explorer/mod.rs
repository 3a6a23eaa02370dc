//! The explorer: one HTML file that shows a core, or steps through a series of them.
//!
//! The page's script only draws. Everything that it shows was decoded here, down to each step of
//! the load barrier. `page/data.js` describes the data for the script.

mod choose;
mod follow;
mod html;
mod objects;
mod pages;
mod pool;
mod tables;

use std::collections::BTreeSet;
use std::io::{self, Write};

use serde::Serialize;

use follow::Follower;
use objects::Detailer;
use pool::{Pool, Shared, shown};
use tables::Tables;

use crate::damage::DamageLog;
use crate::error::Error;
use crate::graph::Graph;
use crate::jvm::Jvm;
use crate::output::explain::bits::{BitField, colour_fields};
use crate::output::explain::masks::{Mask, masks};
use crate::output::histogram;
use crate::profile::{Architecture, Layout};
use crate::report::GenerationState;
use crate::space::Address;

const DEFAULT_OBJECT_LIMIT: usize = 2500;
/// A step's objects stop when the step has added this many bytes to the page.
const STEP_BYTES: usize = 8_500_000;
const HISTOGRAM_ROWS: usize = 200;
const DAMAGE_ROWS: usize = 20;

/// Builds the page of `zgc-agent explore`.
///
/// ```no_run
/// use zgc_agent::{Caption, Explorer, Jvm};
///
/// let mut explorer = Explorer::new("orders service", "");
/// explorer.add(&Jvm::open("core")?, Caption::default())?;
/// explorer.write_html(std::fs::File::create("heap.html")?)?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug, Serialize)]
pub struct Explorer {
    title: String,
    description: String,
    shared: Pool,
    steps: Vec<Moment>,
    #[serde(rename = "hasContents")]
    has_contents: bool,
    #[serde(skip)]
    object_limit: usize,
    /// Objects that were asked for, until a step has them.
    #[serde(skip)]
    wanted: BTreeSet<Address>,
    #[serde(skip)]
    follower: Follower,
}

/// What the timeline says of one step.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Caption {
    name: String,
    generation: Option<String>,
    sentence: String,
}

impl Caption {
    /// A step called `name`, such as `mark-start`, with a sentence on what it did.
    pub fn new(name: &str, generation: Option<&str>, sentence: &str) -> Self {
        Self { name: shown(name), generation: generation.map(shown), sentence: sentence.to_owned() }
    }
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
struct Moment {
    #[serde(flatten)]
    caption: Caption,
    version: String,
    layout: Layout,
    arch: Architecture,
    heap_base: u64,
    masks: Vec<Mask>,
    colour_fields: Vec<BitField>,
    generations: Vec<GenerationState>,
    /// Used, capacity and maximum capacity.
    totals: Option<[u64; 3]>,
    object_count: u64,
    byte_count: u64,
    pages: Vec<Shared>,
    tables: Vec<Shared>,
    objects: Vec<Shared>,
    roots: Vec<Shared>,
    histogram: Vec<Shared>,
    left_out: Vec<String>,
    damage: Vec<String>,
}

#[derive(Serialize)]
struct HistogramRow {
    class: String,
    instances: u64,
    bytes: u64,
}

impl Explorer {
    /// A page with no steps yet.
    pub fn new(title: &str, description: &str) -> Self {
        Self {
            title: shown(title),
            description: description.to_owned(),
            shared: Pool::default(),
            steps: Vec::new(),
            has_contents: false,
            object_limit: DEFAULT_OBJECT_LIMIT,
            wanted: BTreeSet::new(),
            follower: Follower::default(),
        }
    }

    /// Whether to show the start of strings and primitive arrays. By default they are left out.
    #[must_use]
    pub fn contents(self, has_contents: bool) -> Self {
        Self { has_contents, ..self }
    }

    /// The most objects that one step shows in detail. Totals count them all.
    #[must_use]
    pub fn object_limit(self, object_limit: usize) -> Self {
        Self { object_limit, ..self }
    }

    /// Shows the objects at `addresses` ahead of any others, from the first step that has them.
    #[must_use]
    pub fn include(mut self, addresses: impl IntoIterator<Item = Address>) -> Self {
        self.wanted.extend(addresses);
        self
    }

    /// Appends the state of `jvm` to the timeline, and gives the damage met in it. Objects keep
    /// their identity from the step before by their addresses and the new forwarding entries.
    pub fn add(&mut self, jvm: &Jvm, caption: Caption) -> Result<DamageLog, Error> {
        let (heap, live) = (jvm.heap(), jvm.live_set()?.graph());
        let (mut log, mut left_out) = (live.damage().clone(), Vec::new());
        let pool = &mut self.shared;
        let byte_limit = pool.bytes() + STEP_BYTES;

        let tables = Tables::read(heap, &mut log);
        let pages = pages::describe(live, &tables, pool, &mut left_out, &mut log);
        let table_views = tables.describe(pool, &mut left_out);
        let histogram = histogram(live, pool, &mut left_out);

        let followed = self.follower.advance(live, &tables);
        let asked: Vec<_> = self.wanted.extract_if(.., |&at| live.contains(at)).collect();
        let chosen = choose::objects(live, &asked, &followed, self.object_limit);
        let ids = self.follower.remember(&chosen, &followed, live, &tables);
        let detailer = Detailer::new(live, &tables, &chosen, pool, self.has_contents, byte_limit);
        let (objects, roots) = detailer.describe(&chosen, &ids, &mut log);
        note_cut(&mut left_out, objects.len(), live.object_count(), "reachable objects are shown");

        self.steps.push(Moment {
            caption,
            version: shown(&jvm.version()),
            layout: heap.layout(),
            arch: heap.architecture(),
            heap_base: heap.colours.heap_base().0,
            masks: masks(heap.colours),
            colour_fields: colour_fields(heap.colours, heap.good_mask()),
            generations: heap.generations().to_vec(),
            totals: heap.totals().ok().map(|sum| [sum.used, sum.capacity, sum.max_capacity]),
            object_count: live.object_count(),
            byte_count: live.byte_count(),
            pages,
            tables: table_views,
            objects,
            roots,
            histogram,
            left_out,
            damage: log.iter().take(DAMAGE_ROWS).map(|damage| shown(&damage.to_string())).collect(),
        });
        Ok(log)
    }

    /// The addresses given to [`Self::include`] at which no step had a reachable object.
    pub fn not_found(&self) -> impl Iterator<Item = Address> {
        self.wanted.iter().copied()
    }

    /// What the most abridged step leaves out for lack of room. The page says so for each step.
    pub fn left_out(&self) -> Vec<String> {
        let most = self.steps.iter().max_by_key(|step| (step.left_out.len(), step.object_count));
        most.map(|step| step.left_out.clone()).unwrap_or_default()
    }

    /// Writes the page, which needs no other file and no network. It fails if there is no step.
    pub fn write_html(&self, out: impl Write) -> io::Result<()> {
        if self.steps.is_empty() {
            return Err(io::Error::new(
                io::ErrorKind::InvalidInput,
                "the page has no step to show",
            ));
        }
        html::write(out, self)
    }
}

fn histogram(live: &Graph, pool: &mut Pool, left_out: &mut Vec<String>) -> Vec<Shared> {
    let rows = histogram::rows(live);
    note_cut(left_out, HISTOGRAM_ROWS, rows.len() as u64, "classes are in the histogram");
    let rows = rows.iter().take(HISTOGRAM_ROWS).map(|row| HistogramRow {
        class: shown(&row.class),
        instances: row.instances,
        bytes: row.bytes,
    });
    rows.map(|row| pool.share(&row)).collect()
}

fn note_cut(left_out: &mut Vec<String>, kept: usize, total: u64, what: &str) {
    if (kept as u64) < total {
        left_out.push(format!("{kept} of {total} {what}"));
    }
}
