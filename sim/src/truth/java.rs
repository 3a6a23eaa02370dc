//! Builds the truth of classes and constant pools.

use super::builder::TruthBuilder;
use super::{Class, ConstantPool, Field, FlatElement, PoolEntry, Type};
use crate::heap::{
    self, BasicType, ClassId, Constant, Instance, LoaderState, ObjectId, RootId, Shape,
};

impl TruthBuilder<'_> {
    pub fn types(&self) -> Vec<Type> {
        let heap = self.heap;
        let describe = |(id, class): (u32, &heap::Class)| Type {
            address: class.address,
            name: class.name.clone(),
            instances: 0,
            bytes: 0,
            array_base: if let Shape::Array(array) = class.shape { Some(array.base) } else { None },
            class: (class.instance())
                .filter(|_| self.loader_of(ClassId(id)).state != LoaderState::Unlinked)
                .map(|instance| self.class(ClassId(id), instance)),
            flat: class.array().and_then(|array| {
                let value = array.flat()?.class;
                let payload_offset = heap.value_class(value).0.payload_offset;
                Some(FlatElement { class: value.0, size: array.element_size(), payload_offset })
            }),
        };
        let mut types: Vec<_> = (0..).zip(&heap.classes).map(describe).collect();
        for kind in self.reachable.iter().map(|id| heap.type_of(id)) {
            let row = &mut types[kind.0.0 as usize];
            row.instances += 1;
            row.bytes += heap.size_of(kind);
        }
        types
    }

    pub fn held_by(&self, root: Option<RootId>) -> Option<ObjectId> {
        self.heap.root(root?).target
    }

    pub fn loader_of(&self, class: ClassId) -> &heap::Loader {
        &self.heap.loaders[self.heap.class(class).loader.0 as usize]
    }

    pub fn loader_address(&self, class: ClassId) -> Option<u64> {
        self.held_by(self.loader_of(class).object).map(|id| self.address(id))
    }

    fn class(&self, id: ClassId, instance: &Instance) -> Class {
        let (heap, class) = (self.heap, self.heap.class(id));
        let mut fields = Vec::new();
        for (holder, declared) in heap.instance_fields(id) {
            fields.extend(declared.leaves().iter().map(|leaf| field(holder, leaf)));
        }
        fields.sort_by_key(|field| field.offset);
        let statics = instance.fields.iter().filter(|field| field.is_static);
        let mut reference_bitmap = vec![0; (instance.size as usize / 8).div_ceil(64)];
        for word in instance.references.iter().map(|offset| *offset as usize / 8) {
            reference_bitmap[word / 64] |= 1 << (word % 64);
        }
        Class {
            superclass: class.superclass.map(|id| heap.class(id).name.clone()),
            loader: self.loader_address(id),
            header_size: heap.header.size(),
            instance_size: instance.size,
            fields,
            statics: statics.map(|f| (field(class, f), self.static_value(class, f))).collect(),
            reference_bitmap,
            pool: self.pool(&instance.pool),
        }
    }

    fn static_value(&self, class: &heap::Class, field: &heap::Field) -> u64 {
        match self.held_by(class.mirror) {
            Some(mirror) if field.basic_type() == BasicType::Object => {
                let first = self.heap.slots_of(self.heap.type_of(mirror)).fields;
                let slot = first + (field.offset - self.heap.mirror.statics) as usize / 8;
                self.heap.graph.edges(mirror)[slot].map_or(0, |id| self.address(id))
            }
            _ => field.value,
        }
    }

    fn pool(&self, pool: &heap::ConstantPool) -> ConstantPool {
        let array = self.held_by(pool.resolved_references);
        let resolved = array.iter().flat_map(|&array| self.heap.graph.edges(array));
        ConstantPool {
            length: pool.entries.len() as u32,
            entries: (0..)
                .zip(&pool.entries)
                .filter_map(|(i, constant)| entry(i, constant))
                .collect(),
            bootstrap_methods: pool.bootstrap_methods.clone(),
            resolved_references: resolved.map(|id| id.map_or(0, |id| self.address(id))).collect(),
            reference_map: pool.reference_map.clone(),
        }
    }
}

fn field(holder: &heap::Class, field: &heap::Field) -> Field {
    Field {
        offset: field.offset,
        name: field.name.clone(),
        descriptor: field.descriptor.clone(),
        holder: holder.name.clone(),
        injected: field.injected,
    }
}

fn entry(index: u16, constant: &Constant) -> Option<PoolEntry> {
    let mut entry =
        PoolEntry { index, tag: constant.tag(), text: None, bits: None, operands: Vec::new() };
    match *constant {
        Constant::Unused => return None,
        Constant::Utf8(ref text) | Constant::String(ref text) => entry.text = Some(text.clone()),
        Constant::Number { bits, .. } => entry.bits = Some(bits),
        Constant::Class { name: only, .. } | Constant::MethodType { descriptor: only, .. } => {
            entry.operands = vec![only];
        }
        Constant::Pair { low, high, .. } => entry.operands = vec![low, high],
    }
    Some(entry)
}
