//! What a `ValueKlass` adds, and how a class lists the value types of its fields.

use super::process::Process;
use crate::heap::{Field, LayoutKind, ValueLayout};

const MEMBERS: &str = "ValueKlass::Members";
/// The size of a layout that a class does not have.
const NONE: u32 = u32::MAX;

impl Process<'_> {
    /// Writes the members at `this`, which is behind the oop maps of `klass`.
    pub(super) fn write_value_members(&mut self, klass: u64, this: u64, value: &ValueLayout) {
        self.set(klass, "InstanceKlass::_adr_value_klass_members", this);
        let size = |kind| value.flat(kind).map_or(NONE, |flat| flat.size);
        let (buffered_size, buffered_alignment) = value.buffered();
        for (member, number) in [
            ("_payload_offset", value.payload_offset),
            ("_payload_size_in_bytes", buffered_size),
            ("_payload_alignment", buffered_alignment),
            ("_null_free_non_atomic_size_in_bytes", size(LayoutKind::NullFreeNonAtomic)),
            ("_null_free_non_atomic_alignment", value.alignment),
            ("_null_free_atomic_size_in_bytes", size(LayoutKind::NullFreeAtomic)),
            ("_nullable_atomic_size_in_bytes", size(LayoutKind::NullableAtomic)),
            ("_nullable_non_atomic_size_in_bytes", size(LayoutKind::NullableNonAtomic)),
            ("_null_marker_offset", value.payload_offset + value.null_marker),
        ] {
            self.set(this, &format!("{MEMBERS}::{member}"), number);
        }
    }

    /// Where in its holder a flat field has its null marker, if it has one.
    pub(super) fn null_marker(&self, field: &Field) -> Option<u32> {
        let flat = field.flat.filter(|flat| !flat.kind.is_null_free())?;
        Some(field.offset + self.heap.value_class(flat.class).0.null_marker)
    }

    /// Writes an entry for each declared field, if any is of a value class, flat or not.
    pub(super) fn write_value_field_layouts(&mut self, klass: u64, fields: &[Field]) {
        if fields.iter().all(|field| field.value_class.is_none()) {
            return;
        }
        let declared = fields.iter().filter(|field| !field.injected);
        let (count, stride) = (declared.clone().count(), self.tables.size("ValueFieldLayoutInfo"));
        let data = self.tables.offset("Array<ValueFieldLayoutInfo>::_data");
        let array = self.c_heap.take(data + stride * count as u64);
        self.memory.put_u32(array, count as u32);
        for (entry, field) in (array + data..).step_by(stride as usize).zip(declared) {
            let (kind, marker) =
                (field.flat.map_or(0, |it| it.kind as u32), self.null_marker(field));
            self.set(entry, "ValueFieldLayoutInfo::_klass", self.klass(field.value_class));
            self.set(entry, "ValueFieldLayoutInfo::_kind", kind);
            self.set(entry, "ValueFieldLayoutInfo::_null_marker_offset", marker.unwrap_or(0));
        }
        self.set(klass, "InstanceKlass::_value_field_layout_info_array", array);
    }
}
