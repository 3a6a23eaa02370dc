//! The classes of a dump: their ids, names, fields and static values.

use std::io;

use rustc_hash::{FxHashMap, FxHashSet};

use super::blocks::Blocks;
use super::format::{ITEM_HEADER, NO_TRACE, Put, item, record, type_code};
use super::strings::Strings;
use crate::damage::DamageLog;
use crate::graph::Graph;
use crate::hotspot::class::{BasicType, Class, ClassId, Shape};
use crate::hotspot::fields::Field;
use crate::hotspot::inheritance::Inheritance;
use crate::hotspot::oop::Oop;
use crate::hotspot::pool::Pool;
use crate::hotspot::statics;
use crate::space::{Address, Budget};

/// The fields of a mirror that a class's item has a place for, under each of their names.
const SIGNERS: &[&str] = &["signers"];
const PROTECTION_DOMAIN: &[&str] = &["protectionDomain", "protection_domain"];
const LOADER: &[&str] = &["classLoader"];

/// How the instances of a class are written.
pub(super) struct Recipe {
    /// The id of the class: its mirror or, without one, a number that is no address.
    pub id: u64,
    /// The offset and type of each value, in the order of the dump.
    pub values: Vec<(u64, BasicType)>,
    /// Bytes in all of them.
    pub bytes: u32,
    /// Whether each reference of an instance is known to lead to an object of the dump.
    pub is_traced: bool,
    /// Whether that is so, and its values take no more room than it does and lie within it.
    pub is_plain: bool,
    /// Where an array's elements start, and their type.
    pub elements: Option<(u32, BasicType)>,
    /// How an item starts, but for its id and its length.
    pub header: [u8; ITEM_HEADER],
}

impl Recipe {
    fn fill_header(&mut self) {
        let mut header = &mut self.header[..];
        match self.elements {
            Some((_, element)) => header.array_header(0, 0, element, self.id),
            None => header.instance_header(0, self.id, self.bytes),
        };
    }
}

pub(super) struct ClassTable<'a> {
    live: &'a Graph,
    inheritance: Inheritance<'a>,
    /// By class.
    recipes: Vec<Recipe>,
    /// The mirrors that are written as classes. Any other, such as `int.class`, is an instance.
    mirrors: FxHashMap<Address, ClassId>,
    /// `java.lang.Object`, which readers expect above every array class.
    root_class: Option<&'a Class>,
    budget: Budget,
}

/// Names a class in a stack frame.
pub(super) fn serial(ClassId(index): ClassId) -> u32 {
    index + 1
}

impl<'a> ClassTable<'a> {
    pub(super) fn new(live: &'a Graph, log: &mut DamageLog) -> Self {
        let universe = &*live.universe;
        let mut table = Self {
            live,
            inheritance: Inheritance::new(&universe.classes),
            recipes: Vec::new(),
            mirrors: FxHashMap::default(),
            root_class: universe.classes.well_known("java.lang.Object").filter(|it| !it.is_array()),
            budget: universe.process.space.listing_budget("classes to dump"),
        };
        let has_instances = |class: &&Class| live.counts[class.id.0 as usize].instances > 0;
        let flat_arrays = universe.classes.all().iter().filter(has_instances);
        let in_arrays: FxHashSet<_> =
            flat_arrays.filter_map(|class| Some(class.flat_element?.class)).collect();
        for class in universe.classes.all() {
            universe.classes.read_class(class, log, |_| table.inheritance.check(class));
            let mirror = universe
                .classes
                .read_class(class, log, |_| universe.checked_mirror(class))
                .flatten();
            let mirror = mirror.map(|mirror| mirror.address).filter(|&mirror| {
                live.contains(mirror)
                    && !table.is_refined(class)
                    && *table.mirrors.entry(mirror).or_insert(class.id) == class.id
            });
            let id = mirror.map_or(8 * u64::from(serial(class.id)), |mirror| mirror.0);
            let is_used = has_instances(&class) || in_arrays.contains(&class.id);
            table.recipes.push(table.recipe_for(class, id, is_used));
        }
        for class in universe.classes.all() {
            let id = table.recipe(universe.classes.unrefined(class)).id;
            let recipe = &mut table.recipes[class.id.0 as usize];
            recipe.id = id;
            recipe.fill_header();
        }
        table
    }

    /// Whether it is written as another class.
    fn is_refined(&self, class: &Class) -> bool {
        self.live.universe.classes.unrefined(class).id != class.id
    }

    fn written(&self) -> impl Iterator<Item = &Class> {
        self.live.universe.classes.all().iter().filter(|class| !self.is_refined(class))
    }

    fn recipe_for(&self, class: &Class, id: u64, has_instances: bool) -> Recipe {
        // Only a class with instances needs its values, and their bytes have paid for the list.
        let fields = self.inheritance.fields(class).take_while(|_| has_instances);
        let visible = fields.filter(|(_, field)| !field.is_injected);
        let values: Vec<_> =
            visible.map(|(_, field)| (field.offset.into(), field.element)).collect();
        // The trace goes by the oop maps, and the dump by the fields, which damage can set apart.
        let mut references = values.iter().filter(|(_, element)| *element == BasicType::Reference);
        let is_traced =
            self.live.damage().is_empty() && references.all(|&(at, _)| class.has_reference_at(at));
        let (is_within, elements) = match class.shape {
            Shape::Instance { size, .. } => {
                let ends = values.iter().map(|&(at, element)| at + element.bytes());
                let total = values.iter().map(|(_, element)| element.bytes()).sum();
                (ends.chain([total]).all(|end| end <= size.into()), None)
            }
            Shape::Array { base, element } => (true, Some((base, element))),
            Shape::Flat { .. } => (false, None),
        };
        let (bytes, is_plain) = (self.inheritance.visible_bytes(class), is_traced && is_within);
        Recipe { id, values, bytes, is_traced, is_plain, elements, header: [0; _] }
    }

    /// By class.
    #[inline]
    pub(super) fn recipes(&self) -> &[Recipe] {
        &self.recipes
    }

    #[inline]
    pub(super) fn recipe(&self, class: &Class) -> &Recipe {
        &self.recipes[class.id.0 as usize]
    }

    pub(super) fn is_class(&self, object: Address) -> bool {
        self.mirrors.contains_key(&object)
    }

    /// Adds a record for each class to `records`, and writes its name to `names`.
    pub(super) fn put_names(
        &self,
        records: &mut Vec<u8>,
        strings: &mut Strings,
        names: &mut Blocks<'_>,
    ) -> io::Result<()> {
        for class in self.written() {
            let name = strings.id(&class.name.replace('/', "+").replace('.', "/"), names)?;
            let body = records.record(record::LOAD_CLASS, 4 + 8 + 4 + 8);
            body.u32(serial(class.id)).id(self.recipe(class).id).u32(NO_TRACE).id(name);
        }
        Ok(())
    }

    /// The item of each class. The names in them are written to `out`.
    pub(super) fn items(
        &self,
        strings: &mut Strings,
        out: &mut Blocks<'_>,
        log: &mut DamageLog,
    ) -> io::Result<Vec<Vec<u8>>> {
        self.written()
            .map(|class| self.item(class, &mut |name| strings.id(name, out), log))
            .collect()
    }

    fn item(
        &self,
        class: &Class,
        name_id: &mut dyn FnMut(&str) -> io::Result<u64>,
        log: &mut DamageLog,
    ) -> io::Result<Vec<u8>> {
        let (universe, recipe) = (&*self.live.universe, self.recipe(class));
        let superclass =
            if class.is_array() { self.root_class } else { self.inheritance.superclass(class) };
        let loader = universe.classes.read_class(class, log, |_| universe.loader(class)).flatten();
        let mut hidden = self.hidden_references(class, log);
        let mut take = |names: &[&str]| {
            let found = hidden.iter().position(|(name, _)| names.contains(name));
            found.map_or(0, |position| hidden.remove(position).1)
        };
        let (signers, protection_domain, _) =
            (take(SIGNERS), take(PROTECTION_DOMAIN), take(LOADER));

        let mut item = Vec::new();
        item.u8(item::CLASS).id(recipe.id).u32(NO_TRACE);
        item.id(superclass.map_or(0, |superclass| self.recipe(superclass).id));
        item.id(self.id_of(loader)).id(signers).id(protection_domain);
        // Two reserved ids, the bytes of an instance's values, and an empty constant pool.
        item.id(0).id(0).u32(recipe.bytes).u16(0);

        let mut statics = self.statics(class, log);
        statics.extend(hidden.into_iter().map(|(name, id)| {
            (format!("<{}>", name.trim_matches(['<', '>'])), BasicType::Reference, id)
        }));
        statics.truncate(u16::MAX.into());
        item.u16(statics.len() as u16);
        for (name, element, bits) in statics {
            item.id(name_id(&name)?).u8(type_code(element)).value(element, bits);
        }
        let fields = self.inheritance.declared(class).iter().filter(|field| !field.is_injected);
        item.u16(fields.clone().count() as u16);
        for field in fields {
            let marker = field.is_null_marker.then(|| format!("{}.<present>", field.name));
            item.id(name_id(marker.as_ref().unwrap_or(&field.name))?).u8(type_code(field.element));
        }
        Ok(item)
    }

    fn statics(&self, class: &Class, log: &mut DamageLog) -> Vec<(String, BasicType, u64)> {
        let universe = &*self.live.universe;
        let statics =
            universe.classes.read_class(class, log, |log| Ok(statics::read(universe, class, log)));
        let value = |(field, bits): (&Field, Option<u64>)| {
            let is_sound = |&bits: &u64| {
                field.element != BasicType::Reference || self.live.contains(Address(bits))
            };
            (field.name.clone(), field.element, bits.filter(is_sound).unwrap_or(0))
        };
        statics.into_iter().flatten().map(value).collect()
    }

    /// What a class holds besides its statics: its mirror's own fields, and its pool's objects.
    /// HPROF has no place for these, so they become statics such as `<name>`. Otherwise a reader
    /// would take whatever a `ClassValue` or a string constant holds for garbage.
    fn hidden_references(&self, class: &Class, log: &mut DamageLog) -> Vec<(&'a str, u64)> {
        let universe = &*self.live.universe;
        let mut references = Vec::new();
        if let Ok(Some(mirror)) = universe.checked_mirror(class) {
            for (_, field) in self.inheritance.fields(mirror.class) {
                if log.salvage(self.budget.spend(field.name.len() as u64 + 1)).is_none() {
                    break;
                }
                if field.element == BasicType::Reference {
                    let object = mirror.follow(field.offset.into());
                    references.push((field.name.as_str(), self.id_of(object.ok().flatten())));
                }
            }
        }
        if !class.is_array() {
            let array = universe.classes.read_class(class, log, |_| {
                Ok(self.id_of(Pool::of(universe, class, &self.budget)?.reference_array()?))
            });
            references.push(("resolved_references", array.unwrap_or(0)));
        }
        references.retain(|&(_, id)| id != 0);
        references
    }

    fn id_of(&self, object: Option<Oop<'_>>) -> u64 {
        object.filter(|object| self.live.contains(object.address)).map_or(0, |it| it.address.0)
    }
}
