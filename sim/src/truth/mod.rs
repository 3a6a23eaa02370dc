//! The ground truth: what a decoder should find, told from the model.
//!
//! The live set is what the roots reach, through referents and weak storages too, as in the JVM's
//! own histogram. On `jdk11` and `jdk13` weak storages are no roots.

mod builder;
mod dominators;
mod file;
mod items;
mod java;
mod lanes;
mod leeway;
mod locks;
mod records;
mod sections;
mod stack_states;
mod stacks;
mod states;
mod survey;

use std::collections::{BTreeMap, BTreeSet};
use std::io::Read;
use std::path::Path;

pub use dominators::Dominators;
pub use file::ReadError;
pub(crate) use file::{FILE_NAME, rewrite, section, write};
pub use items::*;
pub use locks::{Locks, Monitor, Wait, WaitKind};
pub(crate) use records::{Stored, stored_as_is};
pub(crate) use sections::Writer;
pub use states::HardState;

use crate::heap::Heap;
use crate::layout::{Arch, Layout};

/// Everything that is true of one fixture.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Truth {
    /// The era of ZGC.
    pub layout: Layout,
    /// The processor.
    pub arch: Arch,
    /// The TOML of a scenario that makes the fixture again.
    pub recipe: String,
    /// Totals and collector state.
    pub totals: Totals,
    /// The pages in use, in address order.
    pub pages: Vec<Page>,
    /// The forwarding tables.
    pub forwarding: Vec<Forwarding>,
    /// The roots that are not null.
    pub roots: Vec<Root>,
    /// The reachable objects, in order of [`Object::id`].
    pub objects: Vec<Object>,
    /// The loaded classes, with the histogram.
    pub types: Vec<Type>,
    /// The platform threads, and then the virtual ones that are alive and reachable.
    pub threads: Vec<Thread>,
    /// Those of them that hold or wait for a lock. A fixture of an earlier release does not say.
    pub locks: Option<Vec<Locks>>,
    /// The names that the scenario gave to objects, by id.
    pub names: BTreeMap<u32, String>,
    /// The hard states that the heap is in.
    pub states: BTreeSet<HardState>,
    /// What a decoder may count besides. The rest of the truth is the least that it must.
    pub leeway: Leeway,
}

impl Truth {
    /// Reads the truth of a fixture, given its folder or the file itself.
    pub fn read(path: impl AsRef<Path>) -> Result<Self, ReadError> {
        file::read(file::open(path.as_ref())?)
    }

    /// Reads [`Self::recipe`] alone, which takes no longer for a large heap.
    pub fn read_recipe(path: impl AsRef<Path>) -> Result<String, ReadError> {
        file::read_recipe(file::open(path.as_ref())?)
    }

    /// Reads the bytes of a `truth.bin`. Time and memory follow their number.
    pub fn from_reader(reader: impl Read) -> Result<Self, ReadError> {
        file::read(reader)
    }

    /// A truth whose lists are all empty.
    fn new(layout: Layout, recipe: String, totals: Totals) -> Self {
        Self {
            layout,
            arch: Arch::default(),
            recipe,
            totals,
            pages: Vec::new(),
            forwarding: Vec::new(),
            roots: Vec::new(),
            objects: Vec::new(),
            types: Vec::new(),
            threads: Vec::new(),
            locks: None,
            names: BTreeMap::new(),
            states: BTreeSet::new(),
            leeway: Leeway::default(),
        }
    }

    /// The truth of `heap`, given the address of each of its root slots.
    pub(crate) fn of(heap: &Heap, root_slots: &[u64]) -> Self {
        let builder = builder::TruthBuilder::new(heap, root_slots);
        let mut truth = builder.outline();
        truth.forwarding =
            builder.tables().into_iter().map(builder::TruthBuilder::forwarding).collect();
        let whole =
            |id| Object { references: builder.references(id).collect(), ..builder.object(id) };
        truth.objects = builder.reachable.iter().map(whole).collect();
        truth.states = builder.states();
        truth
    }

    /// The reachable object with this id.
    pub fn object(&self, id: u32) -> Option<&Object> {
        let position = self.objects.binary_search_by_key(&id, |object| object.id).ok()?;
        Some(&self.objects[position])
    }

    /// The reachable object that the scenario calls `name`.
    pub fn named(&self, name: &str) -> Option<&Object> {
        self.object(*self.names.iter().find(|(_, known)| *known == name)?.0)
    }

    /// The name of an object's class.
    pub fn class_name(&self, object: &Object) -> &str {
        self.type_at(object.class).map_or("?", |class| &class.name)
    }

    fn type_at(&self, position: u32) -> Option<&Type> {
        self.types.get(position as usize)
    }

    /// What to call an object: the scenario's name for it, `Node.class`, or else `Node#17`.
    pub fn object_name(&self, id: u32) -> String {
        let object = self.object(id);
        let mirrored = object.and_then(|object| self.type_at(object.mirror_of?));
        match (self.names.get(&id), mirrored) {
            (Some(name), _) => name.clone(),
            (None, Some(class)) => format!("{}.class", class.name),
            (None, None) => format!("{}#{id}", object.map_or("object", |o| self.class_name(o))),
        }
    }

    /// What to call the slot at `offset` in an object: a field's name, an index such as `[3]`,
    /// or in a flat array both, as in `[3].name`.
    pub fn field_name(&self, object: &Object, offset: u64) -> String {
        let class = self.type_at(object.class);
        if let Some(base) = class.and_then(|class| class.array_base) {
            let offset = offset.saturating_sub(base.into());
            let Some(flat) = class.and_then(|class| class.flat) else {
                return format!("[{}]", offset / 8);
            };
            let size = u64::from(flat.size.max(1));
            let value = self.type_at(flat.class).and_then(|value| value.class.as_ref());
            let fields = value.iter().flat_map(|class| &class.fields);
            let name = name_at(fields, offset % size + u64::from(flat.payload_offset));
            return format!("[{}].{name}", offset / size);
        }
        let fields = class.iter().flat_map(|class| &class.class).flat_map(|class| &class.fields);
        let mirrored = object.mirror_of.and_then(|position| self.type_at(position)?.class.as_ref());
        let statics = mirrored.iter().flat_map(|class| &class.statics).map(|(field, _)| field);
        name_at(fields.chain(statics), offset)
    }

    /// The addresses that an object has left, as far as forwarding tables still tell of them.
    pub fn old_copies(&self, id: u32) -> Vec<u64> {
        let moves = self.forwarding.iter().flat_map(|table| &table.entries);
        let own = moves.filter(|entry| entry.id == id && entry.from != entry.to);
        own.map(|entry| self.totals.base | entry.from).collect()
    }

    /// The ids of the objects that stay reachable if those in `lost` cannot be read.
    pub fn reachable_without(&self, lost: &[u32]) -> BTreeSet<u32> {
        let lost: BTreeSet<_> = lost.iter().collect();
        let mut stack: Vec<_> = self.roots.iter().map(|root| root.link.id).collect();
        let mut seen = BTreeSet::new();
        while let Some(id) = stack.pop() {
            if let Some(object) = self.object(id).filter(|_| !lost.contains(&id) && seen.insert(id))
            {
                stack.extend(object.references.iter().map(|reference| reference.link.id));
            }
        }
        seen
    }
}

fn name_at<'a>(mut fields: impl Iterator<Item = &'a Field>, offset: u64) -> String {
    let found = fields.find(|field| u64::from(field.offset) == offset);
    found.map_or_else(|| format!("+{offset}"), |field| field.name.clone())
}
