//! The parts of the original that one reduction keeps: those that are wanted, and all they need.

use rustc_hash::FxHashSet;

use super::classes::needed_by;
use super::forest::Parent;
use super::recipe::Recipe;
use super::survey::Survey;
use super::tables::Tables;
use crate::hotspot::oop::Oop;
use crate::hotspot::roots::Holder;
use crate::space::Address;
use crate::zgc::Offset;

/// A decoder reads a thread's state and its frames through these fields of these classes.
const COMPANIONS: [(&str, &[&str]); 3] = [
    ("java.lang.Thread", &["holder", "cont"]),
    ("jdk.internal.vm.Continuation", &["tail"]),
    ("jdk.internal.vm.StackChunk", &["parent", "cont"]),
];

/// Something that can be left out. A shrink tries them in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Part {
    /// The very values of damaged references and headers, in place of stand-ins.
    DamagedWords,
    Thread(Address),
    /// By its slot.
    Root(Address),
    Object(Address),
    /// Where a reference leads, and no sound object is.
    Broken(Address),
    /// The marks and the forwarding entries of the objects that are left out.
    Marks(Offset),
    Entries(Address),
    Table(Address),
    Page(Offset),
    Class(Address),
    Loader(Address),
}

impl Part {
    /// What several of its kind are called.
    pub(super) fn plural(self) -> &'static str {
        match self {
            Self::DamagedWords => "damaged words",
            Self::Thread(_) => "threads",
            Self::Root(_) => "roots",
            Self::Object(_) | Self::Broken(_) => "objects",
            Self::Marks(_) => "live maps",
            Self::Entries(_) | Self::Table(_) => "forwarding tables",
            Self::Page(_) => "pages",
            Self::Class(_) | Self::Loader(_) => "classes",
        }
    }
}

#[derive(Debug, Default, PartialEq, Eq)]
pub(super) struct Kept(FxHashSet<Part>);

impl Kept {
    /// `wanted`, and whatever a decoder needs to read that.
    pub(super) fn closure(
        wanted: impl Iterator<Item = Part>,
        survey: Option<&Survey<'_>>,
        tables: Option<&Tables<'_>>,
    ) -> Self {
        let mut kept = Self::default();
        let mut waiting: Vec<_> = wanted.collect();
        waiting.extend(survey.into_iter().flat_map(essentials));
        while let Some(part) = waiting.pop() {
            if kept.0.insert(part) {
                survey.map(|survey| Needs { survey, found: &mut waiting }.of(part));
            }
        }
        let needed = tables.map(|tables| tables.needed_by(&kept));
        kept.0.extend(needed.into_iter().flatten());
        kept
    }

    pub(super) fn has(&self, part: Part) -> bool {
        self.0.contains(&part)
    }

    /// Whether a reference to `address` stays.
    pub(super) fn holds(&self, address: Address) -> bool {
        self.has(Part::Object(address)) || self.has(Part::Broken(address))
    }

    /// In no order.
    pub(super) fn iter(&self) -> impl Iterator<Item = Part> {
        self.0.iter().copied()
    }

    /// In address order.
    pub(super) fn objects(&self) -> Vec<Address> {
        let address = |part| if let Part::Object(address) = part { Some(address) } else { None };
        let mut objects: Vec<_> = self.iter().filter_map(address).collect();
        objects.sort_unstable();
        objects
    }
}

fn essentials(survey: &Survey<'_>) -> Vec<Part> {
    let classes = &survey.live.universe.classes;
    let known = ["java.lang.Object", "java.lang.Class"].map(|name| classes.well_known(name));
    let breaks = survey.loaders.iter().flat_map(|loaders| loaders.list.break_points());
    known
        .iter()
        .flatten()
        .map(|it| Part::Class(it.address))
        .chain(breaks.map(Part::Loader))
        .collect()
}

struct Needs<'a, 's> {
    survey: &'a Survey<'s>,
    found: &'a mut Vec<Part>,
}

impl Needs<'_, '_> {
    fn of(&mut self, part: Part) -> Option<()> {
        let (survey, universe) = (self.survey, &*self.survey.live.universe);
        match part {
            Part::Thread(thread) => self.of_recipe(&survey.thread_at(thread)?.1),
            Part::Root(slot) => {
                let root = survey.root_in(slot)?;
                self.found.push(Part::Object(root.object));
                self.found.push(match root.holder {
                    Holder::LoaderData(loader) => Part::Loader(loader),
                    _ => Part::Thread(survey.thread_at(slot)?.0),
                });
            }
            Part::Object(address) => self.of_object(&universe.object(address).ok()?),
            Part::Broken(address) => {
                let offset = universe.heap.offset_of(address)?;
                let page = universe.heap.page_at(offset)?;
                let word = page.view + offset.since(page.start) + universe.header.klass_word();
                let klass = universe.header.klass(universe.process.space.u64(word).ok()?);
                self.found.push(Part::Class(klass));
            }
            Part::Class(klass) => {
                self.found.push(Part::Loader(*survey.loaders.as_ref()?.of_class.get(&klass)?));
                let slot = universe.process.pointer(klass, "Klass::_java_mirror").ok()?;
                self.found.push(Part::Root(slot));
                let needed = needed_by(universe, universe.classes.at(klass)?);
                self.found.extend(needed.into_iter().map(Part::Class));
            }
            Part::Loader(loader) => {
                let classes = survey.loaders.as_ref()?.classes.get(&loader)?;
                self.found.extend(classes.break_points().map(Part::Class));
                let slot = universe.process.pointer(loader, "ClassLoaderData::_class_loader");
                self.found.push(Part::Root(slot.ok()?));
            }
            _ => {}
        }
        Some(())
    }

    fn of_recipe(&mut self, recipe: &Recipe) {
        let universe = &self.survey.live.universe;
        self.found.extend(recipe.vital_slots.iter().copied().map(Part::Root));
        let objects = recipe.objects.iter().copied().filter(|&it| self.survey.live.contains(it));
        self.found.extend(objects.map(Part::Object));
        let methods = recipe.methods.iter().filter_map(|&(at, _)| universe.methods.at(at).ok());
        self.found.extend(methods.map(|it| Part::Class(universe.classes[it.class_id].address)));
    }

    fn of_object(&mut self, object: &Oop<'_>) {
        let (live, classes) = (self.survey.live, &object.universe.classes);
        self.found.extend(self.survey.forest().parent(object.address).map(|parent| match parent {
            Parent::Root(position) => Part::Root(live.roots()[position].slot),
            Parent::Object(address) => Part::Object(address),
        }));
        let own = [object.class].into_iter().chain(object.mirrored());
        self.found.extend(own.map(|class| Part::Class(class.address)));
        if let Some(recipe) = self.survey.chunk(object) {
            self.of_recipe(&recipe);
        }
        let extends = |name| classes.lineage(object.class).any(|class| class.name == name);
        let Some((_, names)) = COMPANIONS.iter().find(|(name, _)| extends(*name)) else { return };
        let fields =
            classes.lineage(object.class).filter_map(|it| classes.fields(it).ok()).flatten();
        for field in fields.filter(|it| !it.is_static && names.contains(&it.name.as_str())) {
            let offset = u64::from(field.offset);
            let other = object.class.has_reference_at(offset).then(|| object.follow(offset));
            let other =
                other.and_then(|it| Some(it.ok()??.address)).filter(|&it| live.contains(it));
            self.found.extend(other.map(Part::Object));
        }
    }
}
