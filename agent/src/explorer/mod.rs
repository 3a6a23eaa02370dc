//! The explorer: one HTML file that shows a core, or steps through a series of them.
//!
//! The page's script only draws. Everything that it shows was decoded here, down to each step of
//! the load barrier. `page/data.js` describes the data for the script.

mod barriers;
mod choose;
mod follow;
mod html;
mod objects;
mod pages;
mod pointers;
mod pool;
mod retention;
mod room;
mod tables;
mod threads;

use std::collections::BTreeMap;
use std::io::{self, Write};

use serde::Serialize;

use choose::Claims;
use follow::Follower;
use objects::{Detailer, Survey};
use pages::Pages;
use pool::{Pool, Shared, shown, to_script_json};
use retention::{RetainedView, Retention};
use room::Room;
use tables::Tables;
use threads::{Listing, StateCount};

use crate::damage::DamageLog;
use crate::error::Error;
use crate::graph::Graph;
use crate::graph::spanning::Spanning;
use crate::jvm::Jvm;
use crate::output::explain::bits::{BitField, colour_fields};
use crate::output::explain::masks::{Mask, masks};
use crate::output::query;
use crate::profile::{Architecture, Layout};
use crate::report::GenerationState;
use crate::space::Address;

const DEFAULT_OBJECT_LIMIT: usize = 2500;
/// Instances that are shown of a class that was asked for.
const ASKED_INSTANCES: usize = 10;
const DAMAGE_ROWS: usize = 20;
/// Characters kept of a description or a caption.
const PROSE_CHARS: usize = 2000;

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
    command: Option<Command>,
    #[serde(skip)]
    has_retained_sizes: bool,
    #[serde(skip)]
    object_limit: usize,
    /// The objects and classes that were asked for, and whether some step has had each.
    #[serde(skip)]
    wanted: BTreeMap<Address, bool>,
    #[serde(skip)]
    wanted_classes: BTreeMap<String, bool>,
    #[serde(skip)]
    room: Room,
    #[serde(skip)]
    follower: Follower,
}

/// How the page was made, so that it can say how to bring in what it leaves out.
#[derive(Debug, Serialize)]
struct Command {
    input: String,
    options: Vec<String>,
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
        Self { name: shown(name), generation: generation.map(shown), sentence: prose(sentence) }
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
    /// What the strong roots retain.
    retained: Option<RetainedView>,
    piles: Vec<Shared>,
    class_count: usize,
    page_groups: Vec<Shared>,
    pages: Vec<Shared>,
    thread_states: Vec<StateCount>,
    threads: Vec<Shared>,
    barriers: barriers::BarrierViews,
    /// The coloured pointers that were asked for, and the addresses that they lead to.
    aliases: Vec<(Address, Address)>,
    tables: Vec<Shared>,
    objects: Vec<Shared>,
    roots: Vec<Shared>,
    histogram: Vec<Shared>,
    left_out: Vec<String>,
    damage: Vec<String>,
}

impl Explorer {
    /// A page with no steps yet.
    pub fn new(title: &str, description: &str) -> Self {
        Self {
            title: shown(title),
            description: prose(description),
            shared: Pool::default(),
            steps: Vec::new(),
            has_contents: false,
            object_limit: DEFAULT_OBJECT_LIMIT,
            command: None,
            has_retained_sizes: true,
            wanted: BTreeMap::new(),
            wanted_classes: BTreeMap::new(),
            room: Room::for_steps(1),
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

    /// Whether to work out what each object retains, which costs time and memory. By default it is.
    #[must_use]
    pub fn retained_sizes(self, has_retained_sizes: bool) -> Self {
        Self { has_retained_sizes, ..self }
    }

    /// How many steps will share the page's 10 MB. By default it is one, and each step beyond the
    /// planned ones may add as much again.
    #[must_use]
    pub fn planned_steps(self, count: usize) -> Self {
        Self { room: Room::for_steps(count), ..self }
    }

    /// The arguments of `zgc-agent explore` that make this page, from which it builds the command
    /// that brings in something more. An `input` that starts with `./` or `../` is taken from the
    /// page's folder.
    #[must_use]
    pub fn command(self, input: &str, options: Vec<String>) -> Self {
        Self { command: Some(Command { input: input.to_owned(), options }), ..self }
    }

    /// Shows the objects at `addresses` ahead of any others, in each step that has them. A coloured
    /// pointer stands for its object.
    #[must_use]
    pub fn include(mut self, addresses: impl IntoIterator<Item = Address>) -> Self {
        self.wanted.extend(addresses.into_iter().map(|address| (address, false)));
        self
    }

    /// As [`Self::include`], for the ten instances that retain most of each class in `names`.
    #[must_use]
    pub fn include_classes(mut self, names: impl IntoIterator<Item = String>) -> Self {
        self.wanted_classes.extend(names.into_iter().map(|name| (name, false)));
        self
    }

    /// Appends the state of `jvm` to the timeline, and gives the damage met in it. Objects keep
    /// their identity from the step before by their addresses and the new forwarding entries.
    pub fn add(&mut self, jvm: &Jvm, caption: Caption) -> Result<DamageLog, Error> {
        let (heap, live, all_threads) = (jvm.heap(), jvm.live_set()?.graph(), jvm.threads()?);
        let (mut log, mut left_out) = (live.damage().clone(), Vec::new());
        log.merge(all_threads.damage());
        // The dominators come first, so that their peak of memory does not add to the paths'.
        let retention = Retention::new(live, self.has_retained_sizes, &mut log);
        let paths = Spanning::new(live)?;
        let (tables, pages) = (Tables::read(heap, &mut log), Pages::read(live));
        let threads = Listing::new(live, &all_threads, &retention);

        let (asked, aliases) = self.find_wanted(live, &retention);
        let followed = self.follower.advance(live, &tables);
        let claims =
            Claims { asked: &asked, followed: &followed, retention: &retention, threads: &threads };
        let chosen = choose::objects(live, &paths, claims, self.object_limit);
        let ids = self.follower.remember(&chosen, &followed, live, &tables);

        let pool = &mut self.shared;
        pool.start_step(self.room.for_step(self.steps.len(), pool.bytes()));
        let page_groups = pages.describe_groups(pool);
        let piles = retention.describe_piles(pool, &mut left_out);
        let pages = pages.describe(&chosen, &tables, pool, &mut left_out, &mut log);
        let table_views = tables.describe(pool, &mut left_out);
        let histogram = retention.describe_classes(pool, &mut left_out);
        let thread_views = threads.describe(pool, &mut left_out, &mut log);
        let listed = (&all_threads, threads.thread_objects());
        let barriers = barriers::describe(live, listed, pool, &mut left_out, &mut log);
        // The objects take whatever room is left.
        let survey = Survey { live, tables: &tables, paths: &paths, retention: &retention };
        let (objects, roots) =
            Detailer::new(survey, &chosen, pool, self.has_contents).describe(&ids, &mut log);
        note_cut(&mut left_out, objects.len(), live.object_count(), "reachable objects are shown");
        let cut = chosen[objects.len()..].iter().map(|&offset| heap.address_of(offset));
        let kept = asked.len() - cut.filter(|it| asked.binary_search(it).is_ok()).count();
        note_cut(&mut left_out, kept, asked.len() as u64, "objects that were asked for fit");

        let moment = Moment {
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
            retained: retention.of_roots(),
            piles,
            class_count: retention.class_count(),
            page_groups,
            pages,
            thread_states: threads.states(),
            threads: thread_views,
            barriers,
            aliases,
            tables: table_views,
            objects,
            roots,
            histogram,
            left_out,
            damage: log.iter().take(DAMAGE_ROWS).map(|damage| shown(&damage.to_string())).collect(),
        };
        self.room.count_outline(to_script_json(&moment).map_or(0, |json| json.len()));
        self.steps.push(moment);
        Ok(log)
    }

    /// The objects of `live` that were asked for, in order, and the pointers that name some of them.
    fn find_wanted(
        &mut self,
        live: &Graph,
        retention: &Retention<'_>,
    ) -> (Vec<Address>, Vec<(Address, Address)>) {
        let (mut asked, mut aliases) = (Vec::new(), Vec::new());
        for (&word, is_found) in &mut self.wanted {
            let Ok(address) = query::identify(live, word.0) else { continue };
            *is_found = true;
            asked.push(address);
            aliases.extend((address != word).then_some((word, address)));
        }
        for (name, is_found) in &mut self.wanted_classes {
            let Ok(classes) = query::classes_named(&live.universe, name) else { continue };
            let instances = retention.instances(&classes, ASKED_INSTANCES);
            *is_found |= !instances.is_empty();
            asked.extend(instances);
        }
        asked.sort_unstable();
        asked.dedup();
        (asked, aliases)
    }

    /// The addresses given to [`Self::include`] at which no step had a reachable object.
    pub fn not_found(&self) -> impl Iterator<Item = Address> {
        self.wanted.iter().filter(|(_, is_found)| !**is_found).map(|(&address, _)| address)
    }

    /// The names given to [`Self::include_classes`] of which no step had a reachable instance.
    pub fn classes_not_found(&self) -> impl Iterator<Item = &str> {
        self.wanted_classes.iter().filter(|(_, is_found)| !**is_found).map(|(name, _)| &**name)
    }

    /// What the most abridged step leaves out for lack of room. The page says so for each step.
    pub fn left_out(&self) -> Vec<String> {
        let most = self.steps.iter().max_by_key(|step| (step.left_out.len(), step.object_count));
        most.map(|step| step.left_out.clone()).unwrap_or_default()
    }

    /// Writes the page, which needs no other file and no network. It fails if there is no step,
    /// or if there are so many that their captions alone would overfill the page.
    pub fn write_html(&self, mut out: impl Write) -> io::Result<()> {
        let refusal = |reason| Err(io::Error::new(io::ErrorKind::InvalidInput, reason));
        if self.steps.is_empty() {
            return refusal("the page has no step to show");
        }
        let mut page = Vec::new();
        html::write(&mut page, self)?;
        if page.len() > self.room.page_limit(self.steps.len()) {
            return refusal("the steps do not fit in a page of 10 MB; explore a shorter trace");
        }
        out.write_all(&page).and_then(|()| out.flush())
    }
}

fn prose(text: &str) -> String {
    text.chars().take(PROSE_CHARS).collect()
}

fn note_cut(left_out: &mut Vec<String>, kept: usize, total: u64, what: &str) {
    if (kept as u64) < total {
        left_out.push(format!("{kept} of {total} {what}"));
    }
}
