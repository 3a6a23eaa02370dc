//! From the parts that are kept to the memory of a reduced core.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashSet;

use super::copier::Copier;
use super::image::Image;
use super::kept::{Kept, Part};
use super::library::copy_c_string;
use super::names::Names;
use super::objects::Objects;
use super::pools::Pools;
use super::recipe::Recipe;
use super::roots::Roots;
use super::survey::Survey;
use super::{Inventory, Reducer, code, collector};
use crate::space::Address;

impl Reducer<'_> {
    pub(super) fn image(&self, kept: &Kept) -> (Image, Inventory) {
        let (image, mut inventory) = (self.libjvm.clone(), Inventory::default());
        let (Some(process), Some(members)) = (self.original.process(), &self.members) else {
            return (image, inventory);
        };
        let classes = self.survey.iter().flat_map(Survey::classes).filter(|&it| !kept.has(it));
        let address = |part| if let Part::Class(at) = part { Some(at) } else { None };
        let dropped: FxHashSet<_> = classes.filter_map(address).collect();
        let is_damaged = !self.original.damage().is_empty();
        let mut copier = Copier::new(process, members, image, dropped, is_damaged);

        copier.statics();
        if let Ok(version) = process.static_pointer("Abstract_VM_Version::_s_vm_release") {
            copy_c_string(&process.space, &mut copier.image, version);
        }
        collector::copy(&mut copier, self.tables.as_ref(), kept);
        if let Some(tables) = &self.tables {
            tables.count(kept, &mut inventory);
        }
        if let Some(survey) = &self.survey {
            self.copy_java(&mut copier, survey, kept, &mut inventory);
        }
        (copier.image, inventory)
    }

    fn copy_java(
        &self,
        copier: &mut Copier<'_>,
        survey: &Survey<'_>,
        kept: &Kept,
        inventory: &mut Inventory,
    ) {
        let universe = &*survey.live.universe;
        let mut names = Names::new(universe.classes.symbols(), self.aliases.as_ref());
        let (mut pools, mut running) = (Pools::default(), Running::default());
        if let Some(loaders) = &survey.loaders {
            loaders.copy(copier, universe, kept, &mut names, &mut pools);
        }

        let mut objects = Objects { survey, kept, damaged_words: Vec::new() };
        for &address in survey.broken.iter().filter(|&&it| kept.has(Part::Broken(it))) {
            objects.copy_broken(copier, address);
        }
        for object in kept.objects().into_iter().filter_map(|it| universe.object(it).ok()) {
            if let Some(recipe) = survey.chunk(&object) {
                recipe.follow(copier);
                running.add(&recipe);
            }
            objects.copy(copier, &object);
            inventory.objects += 1;
        }
        inventory.moved_roots = Roots::copy(copier, &mut objects);
        for (thread, recipe) in survey.threads.iter().filter(|it| kept.has(Part::Thread(it.0))) {
            running.add(recipe);
            inventory.threads += 1;
            inventory.stopped_threads += usize::from(survey.running.contains(thread));
        }

        code::copy_cache(copier, universe, &running.pcs);
        for (&method, sites) in &running.methods {
            code::copy_method(copier, universe, &mut pools, method, sites);
        }
        pools.copy(copier, universe, &mut names);

        let classes = universe.classes.all().iter();
        inventory.classes = classes.filter(|class| kept.has(Part::Class(class.address))).count();
        inventory.methods = running.methods.len();
        inventory.damaged_words = objects.damaged_words;
        (inventory.names, inventory.renamed) = (names.texts, names.originals);
    }
}

/// The code that the kept frames run.
#[derive(Default)]
struct Running {
    /// With the bytecode indexes at which frames stand.
    methods: BTreeMap<Address, Vec<u32>>,
    pcs: BTreeSet<Address>,
}

impl Running {
    fn add(&mut self, recipe: &Recipe) {
        self.pcs.extend(&recipe.pcs);
        for &(method, bci) in &recipe.methods {
            let sites = self.methods.entry(method).or_default();
            sites.extend(bci.filter(|bci| !sites.contains(bci)));
        }
    }
}
