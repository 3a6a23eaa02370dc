//! The instance fields of every class, inherited ones too.

use std::sync::Arc;

use super::Classes;
use super::class::{Class, ClassId, Shape};
use super::fields::Field;
use crate::damage::{Damage, DamageKind, Decoded};

/// What each class adds to its instances. A class whose fields are damaged adds nothing.
///
/// Listing a class's fields takes time for those fields alone, however deep its hierarchy.
pub(crate) struct Inheritance<'a> {
    classes: &'a Classes,
    /// By class.
    layers: Vec<Option<Layer<'a>>>,
}

#[derive(Default)]
struct Layer<'a> {
    declared: Vec<&'a Field>,
    superclass: Option<ClassId>,
    /// The nearest superclass that declares a field.
    contributor: Option<ClassId>,
    /// Bytes in all fields, inherited ones too.
    bytes: u64,
    /// Those of them that Java code can see.
    visible_bytes: u64,
    /// Why some fields are missing, here or in a superclass.
    damage: Option<Arc<Damage>>,
}

impl<'a> Inheritance<'a> {
    pub(crate) fn new(classes: &'a Classes) -> Self {
        let mut this = Self { classes, layers: classes.all().iter().map(|_| None).collect() };
        for class in classes.all() {
            let new = classes.lineage(class).take_while(|class| this.layer(class.id).is_none());
            for class in new.collect::<Vec<_>>().into_iter().rev() {
                this.layers[class.id.0 as usize] = Some(this.extend(class));
            }
        }
        this
    }

    fn layer(&self, ClassId(index): ClassId) -> Option<&Layer<'a>> {
        self.layers[index as usize].as_ref()
    }

    /// The layer of `class`, once its superclass has one.
    fn extend(&self, class: &'a Class) -> Layer<'a> {
        let Shape::Instance { size, .. } = class.shape else { return Layer::default() };
        let superclass = class.superclass.filter(|&id| !self.classes[id].is_array());
        let mut layer = Layer { superclass, ..Layer::default() };
        if let Some(parent) = superclass.and_then(|id| self.layer(id)) {
            layer.contributor =
                if parent.declared.is_empty() { parent.contributor } else { superclass };
            (layer.bytes, layer.damage) = (parent.bytes, parent.damage.clone());
            layer.visible_bytes = parent.visible_bytes;
        }
        match self.classes.fields(class) {
            Ok(fields) => layer.declared = fields.iter().filter(|field| !field.is_static).collect(),
            Err(damage) => layer.damage = Some(damage.into()),
        }
        for field in &layer.declared {
            layer.bytes += field.element.bytes();
            layer.visible_bytes += if field.is_injected { 0 } else { field.element.bytes() };
        }
        if layer.bytes > size.into() || layer.declared.len() > u16::MAX.into() {
            let message = format!("the fields of {} do not fit its {size} bytes", class.name);
            let damage = Some(DamageKind::BadClass.at(class.address, message).into());
            return Layer { damage, ..Layer::default() };
        }
        layer
    }

    /// The superclass whose fields `class` inherits.
    pub(crate) fn superclass(&self, class: &Class) -> Option<&'a Class> {
        Some(&self.classes[self.layer(class.id)?.superclass?])
    }

    /// The instance fields that `class` itself declares.
    pub(crate) fn declared(&self, class: &Class) -> &[&'a Field] {
        self.layer(class.id).map_or(&[], |layer| &layer.declared)
    }

    /// Bytes in the instance fields of `class`, with inherited ones but without injected ones.
    pub(crate) fn visible_bytes(&self, class: &Class) -> u32 {
        self.layer(class.id).map_or(0, |layer| layer.visible_bytes as u32)
    }

    /// Every instance field with its holder: those of `class`, then of its superclass, and so on.
    pub(crate) fn fields(&self, class: &Class) -> impl Iterator<Item = (&'a Class, &'a Field)> {
        let ids = std::iter::successors(Some(class.id), |&id| self.layer(id)?.contributor);
        ids.map(|id| &self.classes[id])
            .flat_map(|holder| self.declared(holder).iter().map(move |&field| (holder, field)))
    }

    /// As [`Self::fields`], in the order of their offsets and without null markers.
    pub(crate) fn fields_in_order(&self, class: &Class) -> Vec<(&'a Class, &'a Field)> {
        let mut fields: Vec<_> = self.fields(class).filter(|it| !it.1.is_null_marker).collect();
        fields.sort_by_key(|(_, field)| field.offset);
        fields
    }

    /// Fails if damage hides some fields of `class`.
    pub(crate) fn check(&self, class: &Class) -> Decoded<()> {
        self.layer(class.id).and_then(|layer| layer.damage.as_deref().cloned()).map_or(Ok(()), Err)
    }
}
