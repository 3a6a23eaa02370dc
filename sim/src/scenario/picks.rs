//! Finds what a [`Pick`] stands for. `None` means that an index had nothing to choose from.

use super::Pick;
use super::interpreter::Interpreter;
use crate::heap::{ClassId, ObjectId};
use crate::mutator::{HeldRoot, Purpose, Refusal, Result};

fn nth<T: Copy>(items: &[T], index: u32) -> Option<T> {
    items.get((index as usize).checked_rem(items.len())?).copied()
}

impl Interpreter {
    /// The object called `name`, reachable or not.
    fn named_object(&mut self, name: &str) -> Result<ObjectId> {
        if let Some(&id) = self.mutator.heap.graph.names.get(name) {
            return Ok(id);
        }
        let class =
            name.strip_suffix(".class").map(|class| self.mutator.class_named(class)).transpose()?;
        let known = self.mutator.heap.graph.names.keys().map(String::as_str);
        class
            .and_then(|class| self.mutator.mirror_of(class))
            .ok_or_else(|| Refusal::unknown("object", name, known))
    }

    /// An object that the program can get at. An index chooses among those that suit `purpose`.
    pub(super) fn pick_for(&mut self, pick: &Pick, purpose: Purpose) -> Result<Option<ObjectId>> {
        match pick {
            Pick::Index(index) => Ok(nth(self.mutator.candidates(purpose), *index)),
            Pick::Name(name) => {
                let id = self.named_object(name)?;
                if matches!(purpose, Purpose::Identity) && !self.mutator.heap.has_identity(id) {
                    return Err(Refusal::Invalid(format!(
                        "{name:?} is a value object, which is never locked or a referent"
                    )));
                }
                let usable = self.mutator.usable().contains(id).then_some(Some(id));
                usable.ok_or_else(|| Refusal::Unreachable(name.clone()))
            }
        }
    }

    pub(super) fn pick_object(&mut self, pick: &Pick) -> Result<Option<ObjectId>> {
        self.pick_for(pick, Purpose::Any)
    }

    pub(super) fn pick_objects(
        &mut self,
        picks: &[Pick],
        purpose: Purpose,
    ) -> Result<Vec<ObjectId>> {
        picks.iter().filter_map(|pick| self.pick_for(pick, purpose).transpose()).collect()
    }

    /// One of the `allowed` reference slots of `object`, which `holder` has picked.
    pub(super) fn pick_slot(
        &self,
        (holder, object): (&Pick, ObjectId),
        field: &Pick,
        allowed: std::ops::Range<usize>,
    ) -> Result<usize> {
        if allowed.is_empty() {
            return Err(Refusal::Invalid(format!(
                "{holder} has no reference that the program may use"
            )));
        }
        match field {
            Pick::Index(index) => Ok(allowed.start + *index as usize % allowed.len()),
            Pick::Name(name) => {
                let names = self.mutator.slot_names(object);
                let names = names.get(allowed.clone()).unwrap_or_default();
                let slot = names.iter().rposition(|known| known == name);
                let unknown = || Refusal::unknown("reference field", name, names.iter().copied());
                Ok(allowed.start + slot.ok_or_else(unknown)?)
            }
        }
    }

    /// A class to allocate.
    pub(super) fn pick_class(&mut self, pick: &Pick) -> Result<ClassId> {
        let class = match pick {
            Pick::Index(index) => nth(&self.mutator.program_classes, *index)
                .map_or_else(|| self.mutator.class_named("Node"), Ok),
            Pick::Name(name) => self.mutator.class_named(name),
        }?;
        let is_array = self.mutator.heap.class(class).instance().is_none();
        let is_own = self.mutator.program_classes.binary_search(&class).is_ok();
        if is_array || is_own || class == ClassId::OBJECT {
            return Ok(class);
        }
        let advice =
            "use the operations `string`, `reference` and `thread`, or a class of your own";
        Err(Refusal::Invalid(format!("only the VM allocates a {pick}; {advice}")))
    }

    /// The root at an index, or each root of a named object, the newest first.
    pub(super) fn pick_roots(&mut self, pick: &Pick) -> Result<Vec<HeldRoot>> {
        match pick {
            Pick::Index(index) => Ok(self.mutator.held.nth(*index as usize).into_iter().collect()),
            Pick::Name(name) => {
                let object = self.named_object(name)?;
                let is_set = |held: &HeldRoot| self.mutator.heap.root(held.root).target.is_some();
                let roots: Vec<_> = self.mutator.held.of(object).filter(is_set).collect();
                let none =
                    || Refusal::Invalid(format!("{name:?} has no root; give it one with `root`"));
                (!roots.is_empty()).then_some(roots).ok_or_else(none)
            }
        }
    }

    pub(super) fn pick_thread(&mut self, pick: &Pick) -> Result<usize> {
        let count = self.mutator.ensure_thread()?;
        let names = self.mutator.heap.threads.iter().map(|thread| thread.name.as_str());
        match pick {
            Pick::Index(index) => Ok(*index as usize % count),
            Pick::Name(name) => {
                let position = names.clone().rposition(|known| known == name);
                position.ok_or_else(|| Refusal::unknown("thread", name, names))
            }
        }
    }
}
