//! Every loaded class.

use std::ops::Index;
use std::sync::{Arc, OnceLock};

use rustc_hash::FxHashMap;

use super::class::{Class, ClassId, Shape, Slots, Tail};
use super::encoding::Symbols;
use super::fields::{Field, FieldReader, Source};
use super::flat::FlatValue;
use super::klass::ClassReader;
use super::lists::ListWalker;
use crate::damage::{Damage, DamageKind, DamageLog, Decoded};
use crate::profile::Process;
use crate::space::Address;

/// Slots of the table of guesses for each class, most of which take about 1 KiB.
const GUESSES_PER_CLASS: usize = 16;

/// A guess at each address's class, which is nearly always right and far cheaper than a map.
#[derive(Clone, Copy)]
pub(crate) struct Guesses<'a>(&'a [u32]);

impl Guesses<'_> {
    /// A `Klass` takes 200 bytes or more, so neighbours fall into different slots.
    #[inline]
    fn slot(self, address: Address) -> usize {
        (address.0 >> 7) as usize & self.0.len().wrapping_sub(1)
    }

    /// A position among [`Classes::all`].
    #[inline]
    pub(crate) fn of(self, address: Address) -> usize {
        self.0.get(self.slot(address)).map_or(0, |&index| index as usize)
    }
}

/// The classes of all loaders. Only these addresses are valid in an object's header.
#[derive(Debug)]
pub(crate) struct Classes {
    process: Arc<Process>,
    all: Vec<Class>,
    by_address: FxHashMap<Address, ClassId>,
    /// As many as a power of two.
    guesses: Vec<u32>,
    /// Address of every `ClassLoaderData`.
    pub loader_data: Vec<Address>,
    field_reader: FieldReader,
    /// For each class, read on first use.
    fields: Vec<OnceLock<Decoded<Vec<Field>>>>,
}

impl Classes {
    pub(super) fn read(process: Arc<Process>, log: &mut DamageLog) -> Decoded<Self> {
        let reader = ClassReader::new(&process)?;
        let head = process.offset("ClassLoaderData::_klasses")?;
        let mut walker =
            ListWalker::new(&process.space, "classes", process.offset("Klass::_next_link")?);
        let mut loaders = ListWalker::new(
            &process.space,
            "class loaders",
            process.offset("ClassLoaderData::_next")?,
        );
        let mut classes = Self {
            process: process.clone(),
            all: Vec::new(),
            by_address: FxHashMap::default(),
            guesses: Vec::new(),
            loader_data: loaders.walk(process.address("ClassLoaderDataGraph::_head")?, log),
            field_reader: FieldReader::new(&process)?,
            fields: Vec::new(),
        };
        let (mut superclasses, mut reference_classes) = (Vec::new(), Vec::new());
        for &loader in &classes.loader_data {
            for address in walker.walk(loader + head, log) {
                let id = ClassId(classes.all.len() as u32);
                let raw = reader.read(id, address, loader).map_err(|damage| {
                    damage
                        .context("a class and its instances are left out")
                        .blame(DamageKind::BadClass, address)
                });
                let Some(raw) = log.salvage(raw) else { continue };
                classes.by_address.insert(address, id);
                classes.all.push(raw.class);
                superclasses.push(raw.superclass);
                reference_classes.extend(raw.is_reference.then_some(id));
            }
        }
        classes.fields.resize_with(classes.all.len(), OnceLock::new);
        let slots = (GUESSES_PER_CLASS * classes.all.len()).next_power_of_two();
        classes.guesses = vec![0; slots];
        for class in &classes.all {
            let slot = classes.guesses().slot(class.address);
            classes.guesses[slot] = class.id.0;
        }
        classes.link_superclasses(&superclasses, log);
        classes.give_tail("java.lang.Class", Tail::Statics);
        classes.give_tail("jdk.internal.vm.StackChunk", Tail::Frames);
        log.salvage(classes.add_referents(&reference_classes));
        classes.link_flat_arrays(log);
        Ok(classes)
    }

    pub(crate) fn all(&self) -> &[Class] {
        &self.all
    }

    pub(crate) fn symbols(&self) -> Symbols {
        self.field_reader.symbols
    }

    /// The class whose `Klass` is at `address`.
    #[inline]
    pub(crate) fn at(&self, address: Address) -> Option<&Class> {
        let guess = self.all.get(self.guesses().of(address));
        guess.filter(|class| class.address == address).or_else(|| self.look_up(address))
    }

    #[inline]
    pub(crate) fn guesses(&self) -> Guesses<'_> {
        Guesses(&self.guesses)
    }

    #[inline(never)]
    fn look_up(&self, address: Address) -> Option<&Class> {
        self.all.get(self.by_address.get(&address)?.0 as usize)
    }

    /// One of the JDK's own classes. Another loader could define the name too, but the boot loader
    /// is the last in the list.
    pub(crate) fn well_known(&self, name: &str) -> Option<&Class> {
        self.all.iter().rev().find(|class| class.name == name)
    }

    /// `class`, then its superclass, and so on. It ends, because cycles have been cut.
    pub(crate) fn lineage<'a>(&'a self, class: &'a Class) -> impl Iterator<Item = &'a Class> {
        std::iter::successors(Some(class), |class| class.superclass.map(|id| &self[id]))
    }

    /// The class that Java code sees. With value objects, an array class has a subclass of the same
    /// name and mirror for each way to lay out its elements.
    pub(crate) fn unrefined<'a>(&'a self, class: &'a Class) -> &'a Class {
        let superclass = class.superclass.map(|id| &self[id]);
        superclass.filter(|it| it.is_array() && it.name == class.name).unwrap_or(class)
    }

    /// The fields that `class` itself declares, static ones too.
    pub(crate) fn fields(&self, class: &Class) -> Decoded<&[Field]> {
        let fields = self.fields[class.id.0 as usize]
            .get_or_init(|| self.field_reader.read(&self.process, self, class));
        fields.as_deref().map_err(Damage::clone)
    }

    /// Where the fields that `class` declares have their names and types, as far as that can be read.
    pub(crate) fn field_sources(&self, class: &Class) -> Vec<Source> {
        self.field_reader.sources(&self.process, class)
    }

    /// The instance field `name` that `class` declares or inherits. Where a subclass hides a field
    /// of the JDK's, it is the JDK's that is meant, so the search starts at the root.
    pub(crate) fn field(&self, class: &Class, name: &str) -> Decoded<Option<&Field>> {
        let lineage: Vec<_> = self.lineage(class).map(|class| class.id).collect();
        for &id in lineage.iter().rev() {
            let mut fields = self.fields(&self[id])?.iter();
            if let Some(field) = fields.find(|field| !field.is_static && field.name == name) {
                return Ok(Some(field));
            }
        }
        Ok(None)
    }

    /// Gives what `read` makes of `class`, with the damage that it meets in `log`.
    ///
    /// The JVM lists a class before it has finished building it, and keeps the drafts of a
    /// redefined class in the same list. What is amiss in those is no damage.
    pub(crate) fn read_class<T>(
        &self,
        class: &Class,
        log: &mut DamageLog,
        read: impl FnOnce(&mut DamageLog) -> Decoded<T>,
    ) -> Option<T> {
        let mut ignored = DamageLog::default();
        let log = if self.is_unfinished(class) { &mut ignored } else { log };
        let outcome = read(log);
        log.salvage(outcome)
    }

    fn is_unfinished(&self, class: &Class) -> bool {
        let (process, allocated) =
            (&self.process, self.process.constant("InstanceKlass::allocated"));
        let has_state = |state| {
            process.space.u8(class.address + state).is_ok_and(|state| allocated == Ok(state.into()))
        };
        class.mirror_slot.is_null()
            || !class.is_array()
                && process.offset("InstanceKlass::_init_state").is_ok_and(has_state)
    }

    fn link_superclasses(&mut self, superclasses: &[Address], log: &mut DamageLog) {
        for (class, superclass) in self.all.iter_mut().zip(superclasses) {
            class.superclass = self.by_address.get(superclass).copied();
            // An array class and a class being defined can name one that is not listed yet.
            if class.superclass.is_none()
                && !superclass.is_null()
                && !class.is_array()
                && !class.mirror_slot.is_null()
            {
                let message =
                    format!("the superclass of {} at {superclass} is no loaded class", class.name);
                log.record(DamageKind::BadClass.at(class.address, message));
            }
        }
        // Each class is stamped with the first climb that reaches it, so all climbs together are linear.
        let mut reached_from = vec![usize::MAX; self.all.len()];
        for start in 0..self.all.len() {
            let mut at = start;
            while reached_from[at] == usize::MAX {
                reached_from[at] = start;
                let class = &mut self.all[at];
                let Some(ClassId(parent)) = class.superclass else { break };
                at = parent as usize;
                if reached_from[at] == start {
                    log.record(
                        DamageKind::Cycle
                            .at(class.address, format!("{} is its own superclass", class.name)),
                    );
                    class.superclass = None;
                }
            }
        }
    }

    fn link_flat_arrays(&mut self, log: &mut DamageLog) {
        for index in 0..self.all.len() {
            let class = &self.all[index];
            let element = FlatValue::of_array(&self.process, self, class).map_err(|damage| {
                let loss = format_args!("the elements of every {} are lost", class.name);
                damage.context(loss).blame(DamageKind::BadClass, class.address)
            });
            self.all[index].flat_element = log.salvage(element).flatten();
        }
    }

    fn give_tail(&mut self, name: &str, given: Tail) {
        let Some(ClassId(index)) = self.well_known(name).map(|class| class.id) else { return };
        if let Shape::Instance { tail, .. } = &mut self.all[index as usize].shape {
            *tail = given;
        }
    }

    /// The oop map of a `Reference` omits the two fields that the collector treats specially.
    fn add_referents(&mut self, ids: &[ClassId]) -> Decoded<()> {
        if ids.is_empty() {
            return Ok(());
        }
        let missing = || {
            DamageKind::BadClass
                .because("java.lang.ref.Reference has no referent, so referents are not followed")
        };
        let fields =
            self.fields(self.well_known("java.lang.ref.Reference").ok_or_else(missing)?)?;
        let offset =
            |name| fields.iter().find(|field| field.name == name).map(|field| field.offset);
        let weak_slots = [Some(offset("referent").ok_or_else(missing)?), offset("discovered")];
        for &ClassId(index) in ids {
            let class = &mut self.all[index as usize];
            let Shape::Instance { size, .. } = class.shape else { continue };
            for offset in weak_slots.into_iter().flatten() {
                let covers = |slots: &Slots| {
                    (slots.offset..slots.offset + slots.count * 8).contains(&offset)
                };
                if offset <= size - 8 && !class.references.iter().any(covers) {
                    class.references.push(Slots { offset, count: 1 });
                }
            }
            class.references.sort_unstable();
            class.weak_slots = weak_slots;
        }
        Ok(())
    }
}

impl Index<ClassId> for Classes {
    type Output = Class;

    fn index(&self, ClassId(index): ClassId) -> &Class {
        &self.all[index as usize]
    }
}
