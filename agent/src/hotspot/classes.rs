//! Every loaded class.

use std::ops::Index;

use rustc_hash::FxHashMap;

use super::class::{Class, ClassId, ClassReader, Shape, Slots, Tail};
use super::fields::FieldReader;
use super::loaders::{ListWalker, loader_data};
use crate::damage::{DamageKind, DamageLog, Decoded};
use crate::space::Address;
use crate::vmstructs::Vm;

const GUESS_BITS: u32 = 15;

/// A `Klass` takes 200 bytes or more, so neighbours fall into different slots.
#[inline]
fn guess_slot(address: Address) -> usize {
    (address.0 >> 7) as usize % (1 << GUESS_BITS)
}

/// The classes of all loaders. Only these addresses are valid in an object's header.
#[derive(Debug, Default)]
pub(crate) struct Classes {
    all: Vec<Class>,
    by_address: FxHashMap<Address, ClassId>,
    /// A guess at each address's class, which is nearly always right and far cheaper than the map.
    guesses: Vec<u32>,
    /// Address of every `ClassLoaderData`.
    pub loader_data: Vec<Address>,
}

impl Classes {
    pub(super) fn read(vm: &Vm, fields: &FieldReader, log: &mut DamageLog) -> Decoded<Self> {
        let reader = ClassReader::new(vm)?;
        let head = vm.offset("ClassLoaderData::_klasses")?;
        let mut walker = ListWalker::new(&vm.space, "classes", vm.offset("Klass::_next_link")?);
        let mut classes = Self { loader_data: loader_data(vm, log)?, ..Self::default() };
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
        classes.guesses = vec![0; 1 << GUESS_BITS];
        for class in &classes.all {
            classes.guesses[guess_slot(class.address)] = class.id.0;
        }
        classes.link_superclasses(&superclasses, log);
        classes.give_tail("java.lang.Class", Tail::Statics);
        classes.give_tail("jdk.internal.vm.StackChunk", Tail::Frames);
        log.salvage(classes.add_referents(vm, fields, &reference_classes));
        Ok(classes)
    }

    pub(crate) fn all(&self) -> &[Class] {
        &self.all
    }

    /// The class whose `Klass` is at `address`.
    #[inline]
    pub(crate) fn at(&self, address: Address) -> Option<&Class> {
        let guess =
            self.guesses.get(guess_slot(address)).and_then(|&index| self.all.get(index as usize));
        guess.filter(|class| class.address == address).or_else(|| self.look_up(address))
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

    fn give_tail(&mut self, name: &str, given: Tail) {
        let Some(ClassId(index)) = self.well_known(name).map(|class| class.id) else { return };
        if let Shape::Instance { tail, .. } = &mut self.all[index as usize].shape {
            *tail = given;
        }
    }

    /// The oop map of a `Reference` omits the two fields that the collector treats specially.
    fn add_referents(&mut self, vm: &Vm, fields: &FieldReader, ids: &[ClassId]) -> Decoded<()> {
        if ids.is_empty() {
            return Ok(());
        }
        let missing = || {
            DamageKind::BadClass
                .because("java.lang.ref.Reference has no referent, so referents are not followed")
        };
        let fields =
            fields.read(vm, self.well_known("java.lang.ref.Reference").ok_or_else(missing)?)?;
        let offset =
            |name| fields.iter().find(|field| field.name == name).map(|field| field.offset);
        let referent = offset("referent").ok_or_else(missing)?;
        for &ClassId(index) in ids {
            let class = &mut self.all[index as usize];
            let Shape::Instance { size, .. } = class.shape else { continue };
            for offset in [Some(referent), offset("discovered")].into_iter().flatten() {
                let covers = |slots: &Slots| {
                    (slots.offset..slots.offset + slots.count * 8).contains(&offset)
                };
                if offset <= size - 8 && !class.references.iter().any(covers) {
                    class.references.push(Slots { offset, count: 1 });
                }
            }
            class.references.sort_unstable();
            class.referent = Some(referent);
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
