//! Carries out the program's operations, and says in a sentence what each did.

use rustc_hash::FxHashMap;

use super::{Hold, Op, Pick};
use crate::heap::{ClassId, Consistency, ObjectId};
use crate::limits;
use crate::mutator::{ClassSpec, Declaration, Mutator, Purpose, Random, Refusal, Result};

/// What an operation did, or `None` if it had nothing to work on.
pub(super) type Outcome = Result<Option<String>>;

macro_rules! did {
    ($($sentence:tt)*) => {
        Ok(Some(format!($($sentence)*)))
    };
}

pub(super) use did;

/// The program of a scenario: it turns operations into the mutator's actions.
pub(super) struct Interpreter {
    pub mutator: Mutator,
    /// The name of each object that has one.
    labels: FxHashMap<ObjectId, String>,
}

impl Interpreter {
    pub(super) fn new(mutator: Mutator) -> Self {
        Self { mutator, labels: FxHashMap::default() }
    }

    /// Carries out any operation but the collector's steps.
    pub(super) fn perform(&mut self, op: &Op, scenario_seed: u64) -> Outcome {
        if !matches!(op, Op::Tune { .. }) {
            self.mutator.boot()?;
        }
        match op {
            Op::Interrupt(_) => self.mutator.collector().end_pause(),
            _ => self.mutator.end_interruptions(),
        }
        match op {
            &Op::Populate { objects, garbage, graph, seed } => {
                Random::new(&mut self.mutator, scenario_seed, seed)
                    .populate(objects, garbage, graph)?;
                did!("It builds a random graph of {objects} objects, {garbage}% of them garbage.")
            }
            &Op::Churn { count, seed } => {
                Random::new(&mut self.mutator, scenario_seed, seed).churn(count)?;
                did!("It makes {count} random walks from the roots, loading and storing.")
            }
            Op::Class { name, extends, loader, hidden, fields, constants } => {
                let loader = loader.as_deref().unwrap_or("app");
                let spec = ClassSpec { name, loader, hidden: *hidden, ..ClassSpec::default() };
                self.perform_class(spec, extends.as_deref(), fields, *constants)
            }
            Op::ValueClass { name, loader, fields, loosely_consistent } => {
                let loader = loader.as_deref().unwrap_or("app");
                let consistency = Some(if *loosely_consistent {
                    Consistency::Loose
                } else {
                    Consistency::Atomic
                });
                let spec = ClassSpec { name, loader, consistency, ..ClassSpec::default() };
                self.perform_class(spec, None, fields, 0)
            }
            &Op::RandomValues { count, seed } => {
                Random::new(&mut self.mutator, scenario_seed, seed).values(count)?;
                did!("It defines value classes, and allocates {count} objects that hold values.")
            }
            &Op::RandomClass { seed } => {
                let class = Random::new(&mut self.mutator, scenario_seed, seed).class()?;
                did!("It defines the class {}.", self.mutator.heap.class(class).name)
            }
            Op::New { name, class, length, count, hold, collide } => {
                let kind = (self.pick_class(class)?, *length);
                self.perform_new(kind, *count, *collide, name.as_deref(), *hold)
            }
            Op::String { name, text, hold } => {
                let string = self.mutator.new_string(text)?;
                self.adopt(string, name.as_deref(), *hold)
            }
            Op::Reference { name, kind, referent, hold } => {
                let Some(referent) = self.pick_for(referent, Purpose::Identity)? else {
                    return Ok(None);
                };
                let reference = self.mutator.new_reference(*kind, referent)?;
                self.adopt(reference, name.as_deref(), *hold)
            }
            Op::Unloaded {} => {
                self.mutator.leave_unloaded()?;
                did!("It leaves a dead object whose class is unloaded.")
            }
            Op::NewPage {} => {
                self.mutator.retire_page();
                Ok(None)
            }
            Op::FillPage { hold } => {
                for filler in self.mutator.fill_page()? {
                    self.adopt(filler, None, *hold)?;
                }
                did!("It fills the page to its end.")
            }
            Op::Store { object, field, value } => self.perform_store(object, field, value.as_ref()),
            Op::Load { object, field } => self.perform_load(object, field),
            Op::Root { object, hold } => {
                let Some(object) = self.pick_object(object)? else { return Ok(None) };
                self.mutator.hold(object, *hold)?;
                did!("It gives {} a root.", self.label(object))
            }
            Op::LoadRoot { root } => self.perform_load_root(root),
            Op::Drop { root } => {
                // What the root held stays in a register until the next safepoint.
                self.mutator.usable();
                let roots = self.pick_roots(root)?;
                roots.iter().for_each(|&held| self.mutator.drop_root(held));
                Ok(roots.first().map(|_| format!("It drops the root {root}.")))
            }
            &Op::Tune { relocate, in_place, tenuring_threshold } => {
                let config = &mut self.mutator.heap.config;
                config.relocate = relocate.unwrap_or(config.relocate);
                config.in_place = in_place.unwrap_or(config.in_place);
                config.tenuring_threshold = tenuring_threshold.unwrap_or(config.tenuring_threshold);
                Ok(None)
            }
            Op::AbandonLoader {} => {
                self.mutator.abandon_loader()?;
                did!("It drops a class loader, which the next old cycle will unload.")
            }
            &Op::Pause { generation } => {
                self.mutator.safepoint();
                let is_paused = self.mutator.collector().start_pause(generation);
                Ok(is_paused
                    .then(|| "The pause of a relocate start has flipped the colours.".into()))
            }
            _ => self.perform_on_thread(op, scenario_seed),
        }
    }

    pub(super) fn label(&self, object: ObjectId) -> String {
        let class = &self.mutator.heap.class(self.mutator.heap.graph.node(object).class).name;
        self.labels.get(&object).map_or_else(|| format!("a {class}"), String::clone)
    }

    fn slot_label(&self, object: ObjectId, slot: usize) -> String {
        match self.mutator.slot_names(object).get(slot) {
            Some(field) => format!("{}.{field}", self.label(object)),
            None => format!("{}[{slot}]", self.label(object)),
        }
    }

    fn perform_class(
        &mut self,
        mut spec: ClassSpec,
        extends: Option<&str>,
        fields: &[String],
        constants: u32,
    ) -> Outcome {
        let (name, invalid) = (spec.name, |message| Err(Refusal::Invalid(message)));
        if name.is_empty() || name.contains(['/', ';', '[', ']', '@']) {
            return invalid(format!("{name:?} is no class name; write one such as \"shop.Order\""));
        }
        if self.mutator.is_library_name(name)
            || !spec.hidden && self.mutator.find_class(name, Some(spec.loader)).is_some()
        {
            return invalid(format!(
                "{name:?} is defined already; choose another name or `loader`"
            ));
        }
        spec.superclass = Some(self.pick_class(&extends.unwrap_or("Object").into())?);
        if spec.superclass.is_some_and(|class| self.mutator.heap.class(class).instance().is_none())
        {
            return invalid("no class extends an array class".to_owned());
        }
        if spec.superclass.is_some_and(|class| self.mutator.heap.class(class).value().is_some()) {
            return invalid("no class extends a value class".to_owned());
        }
        for field in fields {
            spec.fields.extend(Declaration::parse(field)?);
            if spec.fields.len() > limits::FIELDS {
                return invalid(format!("a class has at most {} fields", limits::FIELDS));
            }
        }
        let class = match spec.consistency {
            Some(_) => self.mutator.define_value_class(spec)?,
            None => self.mutator.define_program_class(&spec)?,
        };
        self.mutator.add_constants(class, constants)?;
        did!("It defines the class {name}.")
    }

    fn perform_new(
        &mut self,
        (class, length): (ClassId, u32),
        count: u32,
        collide: bool,
        name: Option<&str>,
        hold: Option<Hold>,
    ) -> Outcome {
        let length = if self.mutator.heap.class(class).instance().is_none() { length } else { 0 };
        let mut outcome = None;
        for left in (0..count).rev() {
            let object = if collide {
                self.mutator.allocate_colliding(class, length)
            } else {
                self.mutator.allocate(class, length)
            }?;
            match (left, hold) {
                (0, _) => outcome = self.adopt(object, name, hold)?,
                (_, Some(hold)) => self.mutator.hold(object, hold)?,
                _ => {}
            }
        }
        if count > 1 {
            return did!(
                "It allocates {count} objects of class {}.",
                self.mutator.heap.class(class).name
            );
        }
        Ok(outcome)
    }

    /// Gives a new object its name and its root, if it is to have them.
    fn adopt(&mut self, object: ObjectId, name: Option<&str>, hold: Option<Hold>) -> Outcome {
        if let Some(name) = name
            && self.mutator.heap.graph.names.insert(name.to_owned(), object).is_some()
        {
            return Err(Refusal::Invalid(format!(
                "{name:?} names another object; choose a new name"
            )));
        }
        self.labels.extend(name.map(|name| (object, name.to_owned())));
        hold.map(|hold| self.mutator.hold(object, hold)).transpose()?;
        let class = &self.mutator.heap.class(self.mutator.heap.graph.node(object).class).name;
        let (name, root) =
            (name.map(|name| format!(" called {name}")), hold.map(|_| ", and gives it a root"));
        did!("It allocates a {class}{}{}.", name.unwrap_or_default(), root.unwrap_or_default())
    }

    fn perform_store(&mut self, holder: &Pick, field: &Pick, value: Option<&Pick>) -> Outcome {
        let Some(object) = self.pick_for(holder, Purpose::StoreInto)? else { return Ok(None) };
        let slot = self.pick_slot((holder, object), field, self.mutator.writable_slots(object))?;
        let value = value.map(|value| self.pick_object(value)).transpose()?.flatten();
        self.mutator.collector().prepare_to_store();
        let at = self.mutator.field(object, slot);
        let is_bad = self.mutator.heap.colours.is_store_bad(self.mutator.heap.pointer_at(at));
        self.mutator.store(object, slot, value);
        let value = value.map_or("null".to_owned(), |value| self.label(value));
        let barrier = match (self.mutator.collector().buffers_stores(), is_bad) {
            (false, _) => "",
            (true, false) => ", on the store barrier's fast path",
            (true, true) => ", and the store barrier buffers the field",
        };
        did!("It stores {value} in {}{barrier}.", self.slot_label(object, slot))
    }

    fn perform_load(&mut self, holder: &Pick, field: &Pick) -> Outcome {
        let Some(object) = self.pick_for(holder, Purpose::LoadFrom)? else { return Ok(None) };
        let slot = self.pick_slot(
            (holder, object),
            field,
            0..self.mutator.heap.graph.edges(object).len(),
        )?;
        let at = self.mutator.field(object, slot);
        let before = self.mutator.heap.pointer_at(at);
        self.mutator.load(object, slot);
        let healing = self.healing(before.0, self.mutator.heap.pointer_at(at).0);
        did!("It loads {}{healing}.", self.slot_label(object, slot))
    }

    fn perform_load_root(&mut self, root: &Pick) -> Outcome {
        let mut sentence = None;
        for held in self.pick_roots(root)? {
            let before = self.mutator.heap.root(held.root).raw;
            self.mutator.load_root(held);
            sentence = Some(format!(
                "It loads the root {root}{}.",
                self.healing(before, self.mutator.heap.root(held.root).raw)
            ));
        }
        Ok(sentence)
    }

    fn healing(&self, before: u64, after: u64) -> String {
        if before == after {
            return ", which the barrier leaves as it is".to_owned();
        }
        format!(", and the barrier heals it from {before:#x} to {after:#x}")
    }
}
