//! Faults of objects, classes, constant pools and global roots.

use rand::Rng;

use super::injector::{Hit, Injector};
use crate::heap::{Class, ClassId, Constant, Instance, KLASS_ALIGNMENT, ObjectId};
use crate::image::{PoolPlace, oop_maps_offset};
use crate::layout::Header;

/// From the start of an OopStorage's array of blocks to their count.
const BLOCK_COUNT: u64 = 8;

impl<'a> Injector<'a> {
    /// Overwrites `width` bytes at `offset` in a live object, which is given up.
    fn set_in_object(
        &mut self,
        id: ObjectId,
        offset: u32,
        width: u64,
        value: u64,
        what: &str,
    ) -> Option<Hit> {
        self.loss.objects.insert(id);
        let (address, class) = (self.address_of(id), self.heap.class(self.heap.type_of(id).0));
        let what = format!("{what} of the {} at {address:#x}", class.name);
        self.patch(address + u64::from(offset), width, value, &what)
    }

    fn set_array_length(&mut self, length: u64) -> Option<Hit> {
        let heap = self.heap;
        let array = self.pick_object(|id| heap.class(heap.type_of(id).0).instance().is_none())?;
        self.set_in_object(array, heap.header.size(), 4, length, "the length")
    }

    /// One of the program's own classes, since decoders rely on some of the JDK's for every object.
    /// The frames of its methods are given up.
    fn pick_class(
        &mut self,
        accepts: impl Fn(&Instance) -> bool,
    ) -> Option<(&'a Class, &'a Instance)> {
        let own = self.heap.classes.iter().filter(|class| !class.symbol.starts_with("java/"));
        let instances = own.filter_map(|class| Some((class, class.instance()?)));
        let (class, instance) =
            self.pick(instances.filter(|(_, instance)| accepts(instance)).collect())?;
        self.lose_frames_of(class);
        Some((class, instance))
    }

    /// As [`Self::pick_class`], giving up the instances of it and of its subclasses.
    fn sacrifice_class(&mut self, accepts: impl Fn(&Instance) -> bool) -> Option<&'a Class> {
        let (heap, (class, _)) = (self.heap, self.pick_class(accepts)?);
        // A superclass is loaded before its subclasses.
        let mut is_lost = Vec::new();
        for other in &heap.classes {
            let inherits = other.superclass.is_some_and(|parent| is_lost[parent.0 as usize]);
            is_lost.push(inherits || other.address == class.address);
        }
        self.lose_objects(|_, id| is_lost[heap.type_of(id).0.0 as usize]);
        Some(class)
    }

    /// The pool of one of the program's classes, and the index of a Utf8 entry in it.
    fn pick_pool_text(&mut self) -> Option<(&'a Class, &'a PoolPlace, u64)> {
        let is_text = |entry: &Constant| matches!(entry, Constant::Utf8(_));
        let (class, instance) = self.pick_class(|class| class.pool.entries.iter().any(is_text))?;
        let texts = (0..).zip(&instance.pool.entries).filter(|(_, entry)| is_text(entry));
        let (index, _) = self.pick(texts.collect())?;
        Some((class, &self.places.pools[&class.address], index))
    }
}

pub(super) fn bad_class_pointer(injector: &mut Injector<'_>) -> Option<Hit> {
    const COMPACT_KLASS: u32 = 42;
    let (heap, object) = (injector.heap, injector.pick_object(|_| true)?);
    // Past the last class, or null.
    let beyond = heap.class_space.len() as u64 + injector.rng.random_range(1..1000);
    let narrow = injector.pick(vec![0, (beyond * KLASS_ALIGNMENT) >> heap.narrow_klass_shift()])?;
    let (offset, width, value) = match heap.header {
        Header::Compact => {
            let mark = heap.memory.word(heap.graph.offset(object));
            (0, 8, narrow << COMPACT_KLASS | mark & ((1 << COMPACT_KLASS) - 1))
        }
        Header::Compressed => (8, 4, narrow),
        Header::Uncompressed => (8, 8, injector.unmapped()),
    };
    injector.set_in_object(object, offset, width, value, "the class word")
}

pub(super) fn negative_length(injector: &mut Injector<'_>) -> Option<Hit> {
    let length = injector.pick(vec![-1, -8, i32::MIN])?;
    injector.set_array_length(length.cast_unsigned().into())
}

pub(super) fn huge_length(injector: &mut Injector<'_>) -> Option<Hit> {
    let length = injector.huge();
    injector.set_array_length(length)
}

pub(super) fn huge_mirror(injector: &mut Injector<'_>) -> Option<Hit> {
    let heap = injector.heap;
    let (mirror, words) =
        (injector.pick_object(|id| heap.type_of(id).0 == ClassId::CLASS)?, injector.huge());
    injector.set_in_object(
        mirror,
        heap.mirror.static_oop_field_count,
        4,
        words / 2,
        "the count",
    )?;
    injector.set_in_object(mirror, heap.mirror.oop_size, 4, words, "the size in words")
}

pub(super) fn wild_class_name(injector: &mut Injector<'_>) -> Option<Hit> {
    let (class, symbol) = (injector.sacrifice_class(|_| true)?, injector.unmapped());
    injector.set(class.address, "Klass::_name", symbol, &class.name)
}

pub(super) fn bad_layout_helper(injector: &mut Injector<'_>) -> Option<Hit> {
    let class = injector.sacrifice_class(|_| true)?;
    let helper = injector.pick(vec![0, u32::MAX.into()])?;
    injector.set(class.address, "Klass::_layout_helper", helper, &class.name)
}

pub(super) fn bad_oop_map(injector: &mut Injector<'_>) -> Option<Hit> {
    const COUNT: u64 = 4;
    let (class, count) =
        (injector.sacrifice_class(|class| !class.oop_maps.is_empty())?, injector.huge());
    let block = class.address + oop_maps_offset(injector.tables);
    injector.patch(
        block + COUNT,
        4,
        count,
        &format!("the count of the first oop map of {}", class.name),
    )
}

pub(super) fn bad_field_info(injector: &mut Injector<'_>) -> Option<Hit> {
    let (class, _) = injector.pick_class(|_| true)?;
    let member = match injector.heap.profile.has_field_stream() {
        true => "InstanceKlass::_fieldinfo_stream",
        false => "InstanceKlass::_fields",
    };
    let array = injector.file.original_word(class.address + injector.tables.offset(member));
    injector.patch(array, 4, u32::MAX.into(), &format!("the length of {member} of {}", class.name))
}

pub(super) fn superclass_cycle(injector: &mut Injector<'_>) -> Option<Hit> {
    let class = injector.sacrifice_class(|_| true)?;
    injector.set(class.address, "Klass::_super", class.address, &class.name)
}

/// Lists start with the newest member, so it is the oldest whose link is changed.
pub(super) fn class_list_cycle(injector: &mut Injector<'_>) -> Option<Hit> {
    let heap = injector.heap;
    let ends =
        heap.loaders.iter().filter_map(|loader| loader.classes.first().zip(loader.classes.last()));
    let (&oldest, &newest) = injector.pick(ends.collect())?;
    let (oldest, newest) = (heap.class(oldest), heap.class(newest));
    injector.set(oldest.address, "Klass::_next_link", newest.address, &oldest.name)
}

pub(super) fn loader_list_cycle(injector: &mut Injector<'_>) -> Option<Hit> {
    let (oldest, newest) = injector.heap.loaders.first().zip(injector.heap.loaders.last())?;
    injector.set(oldest.address, "ClassLoaderData::_next", newest.address, "the boot loader")
}

pub(super) fn bad_pool_tag(injector: &mut Injector<'_>) -> Option<Hit> {
    let (class, pool, index) = injector.pick_pool_text()?;
    let tag = injector.rng.random_range(128..256);
    injector.patch(pool.tags + index, 1, tag, &format!("tag {index} in the pool of {}", class.name))
}

pub(super) fn huge_pool_length(injector: &mut Injector<'_>) -> Option<Hit> {
    let ((class, _), length) = (injector.pick_class(|_| true)?, injector.huge());
    let pool = injector.places.pools[&class.address].address;
    injector.set(pool, "ConstantPool::_length", length, &class.name)
}

pub(super) fn wild_pool_symbol(injector: &mut Injector<'_>) -> Option<Hit> {
    let ((class, pool, index), symbol) = (injector.pick_pool_text()?, injector.unmapped());
    let slot = pool.address + injector.tables.size("ConstantPool") + 8 * index;
    injector.patch(slot, 8, symbol, &format!("slot {index} in the pool of {}", class.name))
}

pub(super) fn wild_storage_count(injector: &mut Injector<'_>) -> Option<Hit> {
    let (blocks, count) = (injector.places.jni_global_blocks, injector.huge());
    injector.loss.roots.extend(&injector.heap.storages.jni_global);
    injector.patch(blocks + BLOCK_COUNT, 8, count, "the block count of the JNI global storage")
}
