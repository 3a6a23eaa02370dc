//! Where the fields of a new class go.

use std::cmp::Reverse;
use std::ops::Range;

use super::{ClassSpec, Declaration, Mutator, Refusal, Result};
use crate::heap::{
    ClassId, Consistency, Constant, ConstantPool, Field, Instance, LayoutKind, NullMarker,
    ValueLayout, reference_slot, tag,
};
use crate::limits;

/// Hands out aligned room, and fills the gaps that alignment leaves.
struct Packer {
    end: u32,
    gaps: Vec<Range<u32>>,
    /// Whether what is skipped to align a field within a gap stays free, as in HotSpot. Without
    /// flat fields that saves a few bytes at most, and the suite's first edition does without.
    splits_gaps: bool,
}

impl Packer {
    /// Takes the smallest gap that will do, and of equal ones the last.
    fn place(&mut self, size: u32, alignment: u32) -> u32 {
        let gaps = self.gaps.iter().enumerate().rev();
        let fitting =
            gaps.filter(|(_, gap)| gap.start.next_multiple_of(alignment) + size <= gap.end);
        let Some((index, gap)) = fitting.min_by_key(|(_, gap)| gap.len()) else {
            let offset = self.end.next_multiple_of(alignment);
            self.gaps.extend((self.end < offset).then_some(self.end..offset));
            self.end = offset + size;
            return offset;
        };
        let offset = gap.start.next_multiple_of(alignment);
        let skipped = if self.splits_gaps { gap.start..offset } else { 0..0 };
        let rest = [skipped, offset + size..gap.end].into_iter().filter(|gap| !gap.is_empty());
        self.gaps.splice(index..=index, rest);
        offset
    }

    /// Places fields as HotSpot does: wide ones first, with the references together. Those come
    /// before all statics, and in a value class before whatever is narrower than they are.
    fn lay_out<'a>(&mut self, fields: impl Iterator<Item = &'a mut Field>, in_value: bool) {
        let mut fields: Vec<_> = fields.collect();
        fields.sort_by_key(|field| {
            let is_late = field.is_static || in_value && field.size() < 8;
            let group = if field.is_reference() { 1 } else { 2 * u8::from(is_late) };
            (group, Reverse(field.size()))
        });
        for field in fields {
            field.offset = self.place(field.size(), field.alignment());
        }
    }
}

/// A tool that writes a class file again takes the names of its attributes from the pool.
const ATTRIBUTES: [&str; 6] =
    ["Code", "Exceptions", "LineNumberTable", "LocalVariableTable", "Signature", "SourceFile"];

fn invalid<T>(message: String) -> Result<T> {
    Err(Refusal::Invalid(message))
}

impl Mutator {
    /// The shape of the next class, whose name is `symbol`.
    pub(super) fn lay_out(&self, spec: &ClassSpec, symbol: &str) -> Result<Instance> {
        let (heap, id) = (&self.heap, ClassId(self.heap.classes.len() as u32));
        let mut pool = ConstantPool::default();
        let name = pool.utf8(symbol);
        pool.intern(Constant::Class { tag: tag::CLASS, name, resolved: Some(id) });
        let fields = spec.fields.iter().map(|declared| self.declare(spec, declared, &mut pool));
        let mut fields = fields.collect::<Result<Vec<_>>>()?;
        fields.sort_by_key(|field| field.injected);
        if heap.config.class_library {
            ATTRIBUTES.iter().for_each(|name| _ = pool.utf8(name));
        }

        let inherited: Vec<_> =
            spec.superclass.iter().flat_map(|&id| heap.instance_fields(id)).collect();
        if inherited.len() + fields.len() > limits::FIELDS {
            return invalid(format!(
                "a class has at most {} fields, inherited ones too",
                limits::FIELDS
            ));
        }
        let flat_bytes: u32 = fields.iter().filter_map(|field| Some(field.flat?.size)).sum();
        if flat_bytes > limits::FLAT_BYTES {
            return invalid(format!(
                "a class has at most {} bytes of flat fields",
                limits::FLAT_BYTES
            ));
        }
        let (end, mut value) = match spec.consistency {
            Some(consistency) => {
                let value = self.lay_out_payload(id, consistency, &mut fields)?;
                (value.payload_offset + value.buffered().0, Some(value))
            }
            None => {
                let ends = inherited.iter().map(|(_, field)| field.offset + field.size());
                let mut packer = self.packer(ends.max().unwrap_or(heap.header.size()));
                packer.lay_out(fields.iter_mut().filter(|field| !field.is_static), false);
                (packer.end, None)
            }
        };
        let mut statics = self.packer(heap.mirror.statics);
        statics.lay_out(fields.iter_mut().filter(|field| field.is_static), false);

        let parent = spec.superclass.and_then(|id| heap.class(id).instance());
        let mut null_markers = parent.map_or(Vec::new(), |parent| parent.null_markers.clone());
        fields.iter_mut().try_for_each(|field| self.flatten(field, &mut null_markers))?;
        let leaves = fields.iter().flat_map(Field::leaves).filter(|field| field.is_reference());
        let (static_references, own): (Vec<_>, Vec<_>) = leaves.partition(|field| field.is_static);
        let mut references = parent.map_or(Vec::new(), |parent| parent.references.clone());
        references.extend(own.iter().map(|field| field.offset));
        references.sort_unstable();
        if let Some(value) = &mut value {
            value.references = references.len();
        }
        let is_reference = spec.reference_kind.is_some() || spec.name == "java.lang.ref.Reference";
        Ok(Instance {
            size: end.next_multiple_of(heap.config.alignment),
            inherits_from: spec.superclass.and_then(|id| heap.field_holders(id).next()),
            oop_maps: oop_maps(&references, is_reference),
            references,
            static_size: (statics.end - heap.mirror.statics).next_multiple_of(8),
            static_references: static_references.len() as u32,
            fields,
            reference_kind: spec.reference_kind,
            hidden: spec.hidden,
            value,
            null_markers,
            pool,
            methods: Vec::new(),
        })
    }

    fn packer(&self, start: u32) -> Packer {
        Packer { end: start, gaps: Vec::new(), splits_gaps: self.heap.profile.has_value_classes() }
    }

    /// A field without its offset. It is flat wherever a JVM would make it so.
    fn declare(
        &self,
        spec: &ClassSpec,
        declared: &Declaration,
        pool: &mut ConstantPool,
    ) -> Result<Field> {
        let Declaration { name, descriptor, is_static, injected, null_free } = declared.clone();
        let value = self.value_type(&descriptor, spec.loader).filter(|_| !is_static);
        let flat = value.and_then(|value| value.in_field(null_free, spec.consistency));
        if null_free && flat.is_none() {
            return invalid(format!(
                "the field {name:?} cannot be flat; `!` is for instance fields of a value class \
                 that has one field, has at most 8 bytes, or is `loosely-consistent`: see docs/scenarios.md"
            ));
        }
        let mut index = |text: &str| if injected { 0 } else { pool.utf8(text) };
        Ok(Field {
            name_index: index(&name),
            descriptor_index: index(&descriptor),
            name,
            descriptor,
            is_static,
            injected,
            value_class: value.map(|value| value.class),
            flat,
            ..Field::default()
        })
    }

    /// The value class that a descriptor names: that of `loader`, or else the latest.
    fn value_type(&self, descriptor: &str, loader: &str) -> Option<&ValueLayout> {
        let name = descriptor.strip_prefix('L')?.strip_suffix(';')?.replace('/', ".");
        let class = self.find_class(&name, Some(loader)).or(self.find_class(&name, None))?;
        self.heap.class(class).value()
    }

    /// Places the instance fields and the null marker of a value class.
    fn lay_out_payload(
        &self,
        class: ClassId,
        consistency: Consistency,
        fields: &mut [Field],
    ) -> Result<ValueLayout> {
        let mut fields: Vec<_> = fields.iter_mut().filter(|field| !field.is_static).collect();
        let Some(alignment) = fields.iter().map(|field| field.alignment()).max() else {
            return invalid("a value class needs an instance field here".to_owned());
        };
        let mut packer = self.packer(0);
        packer.lay_out(fields.iter_mut().map(|field| &mut **field), true);
        let is_one_access = |field: &Field| {
            let is_whole = |kind| kind == LayoutKind::NullFreeNonAtomic && field.size() <= 8;
            field.flat.is_none_or(|flat| is_whole(flat.kind))
        };
        let mut value = ValueLayout {
            class,
            payload_offset: 0,
            payload_size: packer.end,
            alignment,
            null_marker: packer.gaps.first().map_or(packer.end, |gap| gap.start),
            may_tear: consistency == Consistency::Loose
                || matches!(&fields[..], [only] if is_one_access(only)),
            references: 0,
        };
        value.payload_offset = self.heap.header.size().next_multiple_of(value.buffered().1);
        fields.iter_mut().for_each(|field| field.offset += value.payload_offset);
        Ok(value)
    }

    /// Gives a flat field that has its offset its parts, and adds its null markers to `markers`.
    fn flatten(&self, field: &mut Field, markers: &mut Vec<NullMarker>) -> Result<()> {
        let Some(flat) = field.flat else { return Ok(()) };
        let (class, (value, _)) = (self.heap.class(flat.class), self.heap.value_class(flat.class));
        let moved = |offset: u32| field.offset + offset - value.payload_offset;
        let parts = class.own_instance_fields().flat_map(Field::leaves).map(|part| Field {
            name: format!("{}.{}", field.name, part.name),
            offset: moved(part.offset),
            ..part.clone()
        });
        field.parts = parts.collect();
        if field.parts.iter().any(|part| part.name.len() > limits::NAME_BYTES) {
            return invalid(format!(
                "a name within a flat field has at most {} bytes",
                limits::NAME_BYTES
            ));
        }
        let inner = class.instance().into_iter().flat_map(|instance| &instance.null_markers);
        markers.extend(inner.map(|&marker| NullMarker { offset: moved(marker.offset), ..marker }));
        if !flat.kind.is_null_free() {
            let offset = field.offset + value.null_marker;
            markers.push(NullMarker { offset, guards_references: value.references > 0 });
        }
        Ok(())
    }
}

/// Joins the offsets of references into runs. A `Reference`'s map omits the collector's two fields.
fn oop_maps(references: &[u32], is_reference: bool) -> Vec<(u32, u32)> {
    let mut maps: Vec<(u32, u32)> = Vec::new();
    for (slot, &offset) in references.iter().enumerate() {
        match maps.last_mut() {
            _ if is_reference
                && [reference_slot::REFERENT, reference_slot::DISCOVERED].contains(&slot) => {}
            Some((start, count)) if *start + *count * 8 == offset => *count += 1,
            _ => maps.push((offset, 1)),
        }
    }
    maps
}
