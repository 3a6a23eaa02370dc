//! Random programs: building a graph, changing it, and defining classes.

use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde::{Deserialize, Serialize};

use super::{Call, ClassSpec, Declaration, Hold, Mutator, Result};
use crate::code::LocalKind;
use crate::heap::{BasicType, ClassId, Consistency, ObjectId, ReferenceKind, Shape, ThreadState};

/// The graph that [`Op::Populate`](crate::Op::Populate) builds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Graph {
    /// A little of everything: classes, arrays, strings, References, roots and threads.
    #[default]
    Mixed,
    /// A list of nodes, each with a random link and a small array.
    Nodes,
    /// One long list.
    List,
    /// One array that holds every other object.
    Array,
}

const CLASS_NAMES: [&str; 8] = [
    "shop.Order",
    "shop.Order$Line",
    "shop.Customer",
    "cache.Entry",
    "Plugin",
    "gr\u{f6}\u{df}e.Stra\u{df}e",
    "\u{65e5}\u{672c}.\u{6ce8}\u{6587}",
    "math.\u{1d4b3}Ray",
];
const LOADERS: [&str; 6] = ["app", "app", "plugin-a", "plugin-b", "platform", "boot"];
const TEXTS: [&str; 5] = ["", "order", "caf\u{e9}", "\u{6ce8}\u{6587} \u{1f600}", "<b>&\"\n"];
const REFERENCE_KINDS: [ReferenceKind; 4] =
    [ReferenceKind::Soft, ReferenceKind::Weak, ReferenceKind::Final, ReferenceKind::Phantom];

fn app_class(name: &str, fields: Vec<Declaration>) -> ClassSpec<'_> {
    let superclass = Some(ClassId::OBJECT);
    ClassSpec { name, superclass, loader: "app", fields, ..ClassSpec::default() }
}

/// A mutator that makes its own choices.
pub(crate) struct Random<'a> {
    mutator: &'a mut Mutator,
    rng: ChaCha8Rng,
}

/// A mixed graph while it grows.
#[derive(Default)]
struct Growing {
    live: Vec<ObjectId>,
    /// Null slots of live objects, where new ones can be hung.
    free_slots: Vec<(ObjectId, u32)>,
}

impl<'a> Random<'a> {
    pub fn new(mutator: &'a mut Mutator, seed: u64, stream: u32) -> Self {
        let mut rng = ChaCha8Rng::seed_from_u64(seed);
        rng.set_stream(stream.into());
        Self { mutator, rng }
    }

    fn percent(&mut self, chance: u8) -> bool {
        self.rng.random_range(0..100) < chance
    }

    fn below(&mut self, bound: usize) -> usize {
        self.rng.random_range(0..bound as u32) as usize
    }

    fn any<T: Copy>(&mut self, items: &[T]) -> T {
        items[self.below(items.len())]
    }

    /// Allocates `objects` objects, or the few more that the last one brings with it.
    pub fn populate(&mut self, objects: u64, garbage: u8, graph: Graph) -> Result<()> {
        if objects == 0 {
            return Ok(());
        }
        let end = self.mutator.heap.graph.len() + objects as usize;
        match graph {
            Graph::Mixed => self.mixed(end, garbage),
            _ => self.regular(end, garbage, graph),
        }
    }

    fn allocated(&self) -> usize {
        self.mutator.heap.graph.len()
    }

    fn regular(&mut self, end: usize, garbage: u8, graph: Graph) -> Result<()> {
        const NEXT: usize = 0;
        const DATA: usize = 2;
        let room = (end - self.allocated()) as u32;
        let (node_class, ints) =
            (self.mutator.class_named("Node")?, self.mutator.class_named("int[]")?);
        let head = if graph == Graph::Array {
            let class = self.mutator.class_named("Object[]")?;
            self.mutator.allocate(class, room)?
        } else {
            self.mutator.allocate(node_class, 0)?
        };
        self.mutator.hold(head, Hold::JniGlobal)?;
        let (mut nodes, mut links) = (vec![head], Vec::new());
        while self.allocated() < end {
            let (node, last) = (self.mutator.allocate(node_class, 0)?, nodes.len() - 1);
            if garbage > 0 && self.percent(garbage) {
                continue;
            }
            match graph {
                Graph::Array => self.mutator.store(head, last, Some(node)),
                _ => self.mutator.store(nodes[last], NEXT, Some(node)),
            }
            nodes.push(node);
            if graph == Graph::Nodes {
                links.push(self.below(nodes.len()) as u32);
                let data = self.mutator.allocate(ints, 4)?;
                self.mutator.store(node, DATA, Some(data));
            }
        }
        self.link(&nodes, &links);
        Ok(())
    }

    /// Links each node after the first to the one at its position in `links`.
    fn link(&mut self, nodes: &[ObjectId], links: &[u32]) {
        const LINK: usize = 1;
        const BATCH: usize = 256;
        for (holders, links) in nodes[1..].chunks(BATCH).zip(links.chunks(BATCH)) {
            let targets: Vec<_> = links.iter().map(|&link| nodes[link as usize]).collect();
            self.mutator.heap.graph.preload(targets.iter().copied());
            for (&holder, target) in holders.iter().zip(targets) {
                self.mutator.store(holder, LINK, Some(target));
            }
        }
    }

    fn mixed(&mut self, end: usize, garbage: u8) -> Result<()> {
        let objects = end - self.allocated();
        let mut graph = Growing::default();
        self.mutator.class_named("Node")?;
        for _ in 0..(objects / 60).min(12) {
            let class = self.class()?;
            if let Some(mirror) = self.mutator.mirror_of(class) {
                self.offer_slots(&mut graph, mirror);
            }
        }
        let roomy = self.mutator.heap.partitions[0].max_capacity >= 128 << 20;
        if objects >= 500 && roomy {
            let bytes = self.mutator.class_named("byte[]")?;
            for length in [300_000, 270_000, 5_000_000] {
                let array = self.mutator.allocate(bytes, length)?;
                self.attach(&mut graph, array)?;
            }
        }
        while graph.live.is_empty() || self.allocated() < end {
            let object = self.object(&graph)?;
            if self.percent(garbage) {
                self.leave_as_garbage(&graph, object)?;
            } else {
                self.attach(&mut graph, object)?;
            }
        }
        (0..(objects / 20).min(1) + (objects / 300).min(2))
            .try_for_each(|_| self.thread(&graph.live))
    }

    fn object(&mut self, graph: &Growing) -> Result<ObjectId> {
        match self.below(100) {
            0..55 => {
                let class = self.instance_class(graph)?;
                self.mutator.allocate(class, 0)
            }
            55..70 => {
                let name = self.any(&["Object[]", "Object[]", "Object[]", "Object[][]"]);
                let (class, length) = (self.mutator.class_named(name)?, self.below(9));
                self.mutator.allocate(class, if name == "Object[]" { length as u32 } else { 0 })
            }
            70..85 => self.primitive_array(),
            85..90 if !graph.live.is_empty() => {
                let live = self.percent(50).then(|| self.any(&graph.live));
                let referent = match live.filter(|&id| self.mutator.heap.has_identity(id)) {
                    Some(referent) => referent,
                    None => self.node_before(graph.live.last().copied())?,
                };
                let kind = self.any(&REFERENCE_KINDS);
                self.mutator.new_reference(kind, referent)
            }
            _ => {
                let text = self.any(&TEXTS);
                self.mutator.new_string(text)
            }
        }
    }

    /// A large graph is mostly nodes, so that it stays compact and needs few roots whatever
    /// classes the seed has made.
    fn instance_class(&mut self, graph: &Growing) -> Result<ClassId> {
        const SMALL_GRAPH: usize = 4096;
        const COMPACT_BYTES: u64 = 128;
        let index = self.below(self.mutator.program_classes.len());
        let class = self.mutator.program_classes[index];
        let is_wide = self.mutator.heap.size_of((class, 0)) > COMPACT_BYTES;
        if graph.live.len() > SMALL_GRAPH && (is_wide || self.percent(75)) {
            return self.mutator.class_named("Node");
        }
        Ok(class)
    }

    fn node_before(&mut self, next: Option<ObjectId>) -> Result<ObjectId> {
        let class = self.mutator.class_named("Node")?;
        let node = self.mutator.allocate(class, 0)?;
        if !self.mutator.writable_slots(node).is_empty() {
            self.mutator.store(node, 0, next);
        }
        Ok(node)
    }

    /// A short array of noise. A `long[]` starts with what looks like a pointer.
    fn primitive_array(&mut self) -> Result<ObjectId> {
        let (kind, name, _) = self.any(&BasicType::PRIMITIVES);
        let (class, length) =
            (self.mutator.class_named(&format!("{name}[]"))?, self.below(12) as u32);
        let array = self.mutator.allocate(class, length)?;
        let heap = &self.mutator.heap;
        let Shape::Array(shape) = heap.class(class).shape else { return Ok(array) };
        let pointer = heap.colours.paint_good(Some(heap.graph.offset(array))).0;
        for index in 0..length {
            let bits = match kind {
                BasicType::Long if index == 0 => pointer,
                BasicType::Boolean => self.rng.random_range(0..2),
                _ => self.rng.random(),
            };
            self.mutator.set_bits(array, shape.base + index * kind.size(), kind.size(), bits);
        }
        Ok(array)
    }

    /// Hangs an object from a live one or from a root, and lets it refer to others.
    fn attach(&mut self, graph: &mut Growing, object: ObjectId) -> Result<()> {
        let needs_root = graph.free_slots.is_empty();
        if needs_root || self.mutator.held.len() < 200 && self.percent(6) {
            let places =
                [Hold::JniGlobal, Hold::VmGlobal, Hold::JniGlobal, Hold::JniLocal, Hold::Handle];
            let hold = self.any(&places[..if needs_root { 2 } else { places.len() }]);
            self.mutator.hold(object, hold)?;
        } else {
            let (holder, slot) = graph.free_slots.swap_remove(self.below(graph.free_slots.len()));
            self.mutator.store(holder, slot as usize, Some(object));
        }
        graph.live.push(object);
        self.offer_slots(graph, object);
        Ok(())
    }

    fn offer_slots(&mut self, graph: &mut Growing, object: ObjectId) {
        const ENOUGH: usize = 4096;
        for slot in self.mutator.writable_slots(object) {
            if !graph.live.is_empty() && self.percent(25) {
                let value = self.any(&graph.live);
                self.mutator.store(object, slot, Some(value));
            } else if graph.free_slots.len() < ENOUGH {
                graph.free_slots.push((object, slot as u32));
            }
        }
    }

    fn leave_as_garbage(&mut self, graph: &Growing, object: ObjectId) -> Result<()> {
        if let Some(slot) = self.mutator.writable_slots(object).next() {
            self.mutator.store(object, slot, graph.live.choose(&mut self.rng).copied());
        }
        if self.mutator.held.len() < 200 && self.percent(4) {
            self.mutator.hold(object, Hold::Weak)?;
        }
        Ok(())
    }

    fn thread(&mut self, live: &[ObjectId]) -> Result<()> {
        let states = [
            ThreadState::Runnable,
            ThreadState::Blocked,
            ThreadState::Waiting,
            ThreadState::TimedWaiting,
        ];
        let (name, state) =
            (format!("worker-{}", self.mutator.heap.threads.len()), self.any(&states));
        let thread = self.mutator.start_thread(&name, state)?;
        for method in &["run", "handle", "process", "await"][..2 + self.below(3)] {
            let class = self.mutator.frame_class(self.rng.random())?;
            let kinds =
                [LocalKind::Reference, LocalKind::Reference, LocalKind::Int, LocalKind::Dead];
            let mut call = Call {
                method,
                line: self.percent(85).then(|| self.rng.random_range(1..2000)),
                locals: (0..self.below(5)).map(|_| (self.any(&kinds), self.any(live))).collect(),
                operands: (0..self.below(2)).map(|_| self.any(live)).collect(),
                monitors: (0..self.below(4) / 3).map(|_| self.any(live)).collect(),
            };
            call.monitors.retain(|&id| self.mutator.heap.has_identity(id));
            self.mutator.call(thread, class, &call)?;
        }
        Ok(())
    }

    /// Defines a class. Its name may well be that of another loader's.
    pub fn class(&mut self) -> Result<ClassId> {
        let (mut name, loader) = (self.any(&CLASS_NAMES).to_owned(), self.any(&LOADERS));
        let hidden = self.percent(15);
        if hidden {
            name += "$$Lambda";
        } else if self.mutator.find_class(&name, Some(loader)).is_some() {
            name += &format!("${}", self.mutator.heap.classes.len());
        }
        let parents = self.mutator.extensible.len();
        let parent = (parents > 0 && self.percent(40)).then(|| self.below(parents));
        let superclass = parent.map_or(ClassId::OBJECT, |index| self.mutator.extensible[index]);
        let count = if self.percent(10) { 65 + self.below(70) } else { self.below(8) };
        let fields = (0..count).map(|index| self.field(index)).collect();
        let spec = ClassSpec {
            name: &name,
            superclass: Some(superclass),
            loader,
            hidden,
            fields,
            ..ClassSpec::default()
        };
        let class = self.mutator.define_program_class(&spec)?;
        let constants = self.any(&[0, 0, 1, 3, 12, 24]);
        self.mutator.add_constants(class, constants)?;
        Ok(class)
    }

    fn field(&mut self, index: usize) -> Declaration {
        let descriptor = if self.percent(50) {
            "Ljava/lang/Object;"
        } else {
            self.any(&BasicType::PRIMITIVES).2
        };
        let stem = self.any(&["f", "f", "value", "gr\u{f6}\u{df}e"]);
        let is_static = self.percent(20);
        Declaration {
            name: format!("{stem}{index}"),
            descriptor: descriptor.to_owned(),
            is_static,
            ..Declaration::default()
        }
    }

    /// Defines two value classes, of which the second may hold the first, and a class with fields
    /// of both. Then it gives roots to `objects` instances and arrays of those.
    pub fn values(&mut self, objects: u32) -> Result<()> {
        let inner = self.value_class(&[])?;
        let outer = self.value_class(&[inner])?;
        let name = format!("value.Holder{}", self.mutator.heap.classes.len());
        let fields = self.value_fields(&[inner, outer, outer], None);
        let holder = self.mutator.define_program_class(&app_class(&name, fields))?;
        for _ in 0..objects {
            let value = self.any(&[inner, outer]);
            let (class, length) = match self.below(5) {
                0 => (value, 0),
                1 | 2 => (holder, 0),
                _ => {
                    let can_be_flat =
                        self.mutator.heap.value_class(value).0.in_array(true).is_some();
                    let bang = if can_be_flat && self.percent(70) { "!" } else { "" };
                    let name = format!("{}{bang}[]", self.mutator.heap.class(value).name);
                    (self.mutator.class_named(&name)?, self.below(6) as u32)
                }
            };
            let object = self.mutator.allocate(class, length)?;
            self.mutator.hold(object, Hold::JniGlobal)?;
            for slot in self.mutator.writable_slots(object) {
                if self.percent(70) {
                    let node = self.node_before(None)?;
                    self.mutator.store(object, slot, Some(node));
                }
            }
        }
        Ok(())
    }

    fn value_class(&mut self, values: &[ClassId]) -> Result<ClassId> {
        let name = format!("value.Value{}", self.mutator.heap.classes.len());
        let consistency = Some(self.any(&[Consistency::Atomic, Consistency::Loose]));
        let fields = self.value_fields(values, consistency);
        self.mutator.define_value_class(ClassSpec { consistency, ..app_class(&name, fields) })
    }

    /// One to three plain fields, and mostly one for each of `values`.
    fn value_fields(
        &mut self,
        values: &[ClassId],
        holder: Option<Consistency>,
    ) -> Vec<Declaration> {
        let plain = |index| Declaration { is_static: false, ..self.field(index) };
        let mut fields: Vec<_> = (0..3).map(plain).collect();
        fields.truncate(1 + self.below(3));
        for (index, &class) in values.iter().enumerate() {
            let (value, _) = self.mutator.heap.value_class(class);
            let null_free = value.in_field(true, holder).is_some() && self.percent(70);
            let descriptor = format!("L{};", self.mutator.heap.class(class).symbol);
            let name = format!("part{index}");
            let field = Declaration { name, descriptor, null_free, ..Declaration::default() };
            fields.extend(self.percent(75).then_some(field));
        }
        fields
    }

    /// Walks from a root with real loads, and changes the field where the walk ends, `count` times.
    pub fn churn(&mut self, count: u32) -> Result<()> {
        let mut previous = None;
        for _ in 0..count {
            let Some((holder, slot)) = self.walk() else {
                self.node_before(None)?;
                continue;
            };
            match self.below(10) {
                0 => self.mutator.store(holder, slot, None),
                1 | 2 => self.mutator.store(holder, slot, previous),
                3..7 => {
                    let next = self.mutator.load(holder, slot);
                    let node = self.node_before(next)?;
                    self.mutator.store(holder, slot, Some(node));
                }
                _ => drop(self.node_before(Some(holder))?),
            }
            previous = Some(holder);
        }
        Ok(())
    }

    /// The last slot that a short walk from a root could have stored into.
    fn walk(&mut self) -> Option<(ObjectId, usize)> {
        let roots = self.mutator.held.len();
        let index = (roots > 0).then(|| self.below(roots));
        let root = index.and_then(|index| self.mutator.held.nth(index));
        let mut object = root.and_then(|root| self.mutator.load_root(root));
        let mut last = None;
        for _ in 0..=self.below(6) {
            let Some(holder) = object else { break };
            let slots = self.mutator.writable_slots(holder);
            if slots.is_empty() {
                break;
            }
            let slot = slots.start + self.below(slots.len());
            (last, object) = (Some((holder, slot)), self.mutator.load(holder, slot));
        }
        last
    }
}
