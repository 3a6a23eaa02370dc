//! Value classes and their instances, in a JVM that runs with `--enable-preview`.

use super::{ClassSpec, Declaration, Mutator, Refusal, Result};
use crate::heap::{ClassId, NullMarker, ObjectId, Offset, Refinement, Shape};

/// The statics that HotSpot injects into every value class.
const INJECTED: [(&str, &str); 2] = [(".null_reset", "Ljava/lang/Object;"), (".acmp_maps", "[I")];
/// Behind so many elements of a flat array, all that can be null is, and so costs no memory.
const FILLED_ELEMENTS: u32 = 64;

impl Mutator {
    /// Defines a class whose `consistency` is set.
    pub fn define_value_class(&mut self, mut spec: ClassSpec) -> Result<ClassId> {
        if !self.heap.profile.has_value_classes() {
            let layout = self.heap.layout;
            return Err(Refusal::Invalid(format!("{layout} has no value classes; use jdk28")));
        }
        spec.fields.extend(INJECTED.map(|(name, descriptor)| Declaration {
            name: name.to_owned(),
            descriptor: descriptor.to_owned(),
            is_static: true,
            injected: true,
            null_free: false,
        }));
        let (class, ints) = (self.define_program_class(&spec)?, self.class_named("int[]")?);
        let mirror = self.mirror_of(class).expect("the program runs after every class has one");
        for ((name, _), (class, length)) in INJECTED.into_iter().zip([(class, 0), (ints, 1)]) {
            let object = self.allocate_for_vm(class, length)?;
            self.set_reference(mirror, name, Some(object));
        }
        Ok(class)
    }

    /// How an array stores elements of the class `element`.
    pub(super) fn refinement(&self, element: ClassId, null_free: bool) -> Result<Refinement> {
        let class = self.heap.class(element);
        match class.value().and_then(|value| value.in_array(null_free)) {
            Some(flat) => Ok(Refinement::Flat(flat)),
            None if null_free => Err(Refusal::Invalid(format!(
                "an array of {} cannot be flat; `![]` is for a value class with at most 4 \
                 references that has one field, has at most 8 bytes, or is `loosely-consistent`",
                class.name
            ))),
            None => Ok(Refinement::References),
        }
    }

    /// Sets the null markers of a new object. Values without references are left null in every
    /// second object and element.
    pub(super) fn initialize_values(&mut self, id: ObjectId, object: Offset) {
        let (class, length) = self.heap.type_of(id);
        let mut present = Vec::new();
        match &self.heap.class(class).shape {
            Shape::Instance(instance) => {
                let markers = instance.null_markers.iter();
                let set = markers.filter(|it| it.guards_references || id.get().is_multiple_of(2));
                let own = instance.value.map(|value| value.payload_offset + value.null_marker);
                present.extend(set.map(|marker| marker.offset).chain(own).map(u64::from));
            }
            Shape::Array(array) => {
                let Some(flat) = array.flat() else { return };
                let (value, _) = self.heap.value_class(flat.class);
                let instance = self.heap.class(flat.class).instance();
                let mut markers = instance.map_or(Vec::new(), |it| it.null_markers.clone());
                markers.iter_mut().for_each(|marker| marker.offset -= value.payload_offset);
                let own = NullMarker { offset: value.null_marker, guards_references: false };
                markers.extend((!flat.kind.is_null_free()).then_some(own));
                for NullMarker { offset, guards_references } in markers {
                    let (end, step) = if guards_references {
                        (length, 1)
                    } else {
                        (length.min(FILLED_ELEMENTS), 2)
                    };
                    let (first, size) =
                        (u64::from(array.base + offset), u64::from(array.element_size()));
                    present.extend(
                        (0..u64::from(end)).step_by(step).map(|index| first + index * size),
                    );
                }
            }
        }
        present.into_iter().for_each(|offset| self.heap.memory.set_value(object + offset, 1, 1));
    }
}
