//! Faults of objects, classes, constant pools and global roots.

use rand::Rng;

use super::injector::{Hit, Injector};
use super::stacks::lose_frames_of;
use crate::fixture::spots;
use crate::fixture::targets::ClassTarget;
use crate::heap::{COMPACT_KLASS_SHIFT, ClassId, KLASS_ALIGNMENT, RootKind, tag};
use crate::layout::Header;
use crate::truth::{Class, Object, Truth, Type};

/// A class that a fault has chosen.
struct Victim<'a> {
    position: u32,
    ty: &'a Type,
    class: &'a Class,
    target: &'a ClassTarget,
}

fn class(truth: &Truth, id: ClassId) -> Option<&Class> {
    truth.types.get(id.0 as usize)?.class.as_ref()
}

fn header(truth: &Truth) -> Option<Header> {
    let size = class(truth, ClassId::OBJECT)?.header_size;
    [Header::Compact, Header::Compressed, Header::Uncompressed]
        .into_iter()
        .find(|header| header.size() == size)
}

/// Overwrites `width` bytes at `offset` in a live object, which is given up.
fn set_in_object(
    injector: &mut Injector<'_>,
    object: &Object,
    (offset, width): (u32, u64),
    value: u64,
    what: &str,
) -> Option<Hit> {
    injector.loss.objects.insert(object.id);
    let (address, class) = (object.address, injector.truth.class_name(object));
    let what = format!("{what} of the {class} at {address:#x}");
    injector.patch(address + u64::from(offset), width, value, &what)
}

fn set_array_length(injector: &mut Injector<'_>, length: u64) -> Option<Hit> {
    let truth = injector.truth;
    let array = injector.pick_object(|object| class(truth, ClassId(object.class)).is_none())?;
    set_in_object(injector, array, (header(truth)?.size(), 4), length, "the length")
}

/// One of the program's own classes, since decoders rely on some of the JDK's for every object.
/// The frames of its methods are given up.
fn pick_class<'a>(
    injector: &mut Injector<'a>,
    accepts: impl Fn(&Class) -> bool,
) -> Option<Victim<'a>> {
    let all = (0..).zip(injector.truth.types.iter().zip(&injector.targets.classes));
    let classes = all.filter_map(|(position, (ty, target))| {
        Some(Victim { position, ty, class: ty.class.as_ref()?, target })
    });
    let own = classes.filter(|it| !it.ty.name.starts_with("java.") && accepts(it.class));
    let victim = injector.pick(own.collect())?;
    lose_frames_of(injector, victim.position);
    Some(victim)
}

/// As [`pick_class`], giving up the instances of it and of its subclasses, and flat arrays of it.
fn sacrifice_class<'a>(
    injector: &mut Injector<'a>,
    accepts: impl Fn(&Class) -> bool,
) -> Option<Victim<'a>> {
    let victim = pick_class(injector, accepts)?;
    // A superclass is loaded before its subclasses, and a value class before its arrays.
    let mut lost: Vec<bool> = Vec::new();
    let is_lost = |lost: &[bool], position: u32| lost.get(position as usize) == Some(&true);
    for (position, (other, ty)) in
        (0..).zip(injector.targets.classes.iter().zip(&injector.truth.types))
    {
        let mut needed = other.superclass.into_iter().chain(ty.flat.map(|element| element.class));
        lost.push(needed.any(|class| is_lost(&lost, class)) || position == victim.position);
    }
    injector.lose_objects(|object| is_lost(&lost, object.class));
    Some(victim)
}

/// One of the program's classes, and the index of a Utf8 entry in its pool.
fn pick_pool_text<'a>(injector: &mut Injector<'a>) -> Option<(Victim<'a>, u64)> {
    let victim = pick_class(injector, |it| it.pool.entries.iter().any(|it| it.tag == tag::UTF8))?;
    let texts = victim.class.pool.entries.iter().filter(|entry| entry.tag == tag::UTF8);
    let index = injector.pick(texts.collect())?.index;
    Some((victim, index.into()))
}

/// The address that narrow class pointers count from.
fn class_space(truth: &Truth) -> Option<u64> {
    truth.types.first()?.address.checked_sub(KLASS_ALIGNMENT)
}

/// Makes `object` name what lies at `klass` in the class space, or in a full word `wide`.
fn set_class(
    injector: &mut Injector<'_>,
    object: &Object,
    klass: u64,
    wide: impl FnOnce(&mut Injector<'_>) -> u64,
) -> Option<Hit> {
    let (place, value) = match header(injector.truth)? {
        Header::Compact => {
            let mark = injector.word(object.address) & ((1 << COMPACT_KLASS_SHIFT) - 1);
            ((0, 8), (klass / KLASS_ALIGNMENT) << COMPACT_KLASS_SHIFT | mark)
        }
        Header::Compressed => ((8, 4), klass),
        Header::Uncompressed => ((8, 8), wide(injector)),
    };
    set_in_object(injector, object, place, value, "the class word")
}

pub(super) fn bad_class_pointer(injector: &mut Injector<'_>) -> Option<Hit> {
    let object = injector.pick_object(|_| true)?;
    // Past the last class, or null.
    let end = injector.targets.singles.class_space_end.checked_sub(class_space(injector.truth)?)?;
    let beyond = end + KLASS_ALIGNMENT * injector.rng.random_range(1..1000);
    let klass = injector.pick(vec![0, beyond])?;
    set_class(injector, object, klass, |injector| injector.unmapped())
}

/// Gives a live object a Klass that looks sound, and that no loader lists.
fn unlisted_class_pointer(injector: &mut Injector<'_>, kind: &str) -> Option<Hit> {
    let (klass, object) = (injector.pick_spot(kind)?.owner, injector.pick_object(|_| true)?);
    set_class(injector, object, klass.checked_sub(class_space(injector.truth)?)?, |_| klass)
}

pub(super) fn archived_class_pointer(injector: &mut Injector<'_>) -> Option<Hit> {
    unlisted_class_pointer(injector, spots::ARCHIVED_KLASS)
}

pub(super) fn unloaded_class_pointer(injector: &mut Injector<'_>) -> Option<Hit> {
    unlisted_class_pointer(injector, spots::UNLOADED_KLASS)
}

pub(super) fn negative_length(injector: &mut Injector<'_>) -> Option<Hit> {
    let length = injector.pick(vec![-1, -8, i32::MIN])?;
    set_array_length(injector, length.cast_unsigned().into())
}

pub(super) fn huge_length(injector: &mut Injector<'_>) -> Option<Hit> {
    let length = injector.huge();
    set_array_length(injector, length)
}

pub(super) fn huge_mirror(injector: &mut Injector<'_>) -> Option<Hit> {
    let fields = &class(injector.truth, ClassId::CLASS)?.fields;
    let int = |name: &str| Some((fields.iter().find(|field| field.name == name)?.offset, 4));
    let (mirror, words) = (injector.pick_object(|it| it.mirror_of.is_some())?, injector.huge());
    set_in_object(injector, mirror, int("static_oop_field_count")?, words / 2, "the count")?;
    set_in_object(injector, mirror, int("oop_size")?, words, "the size in words")
}

pub(super) fn wild_class_name(injector: &mut Injector<'_>) -> Option<Hit> {
    let (Victim { ty, .. }, symbol) = (sacrifice_class(injector, |_| true)?, injector.unmapped());
    injector.set(ty.address, "Klass::_name", symbol, &ty.name)
}

pub(super) fn bad_layout_helper(injector: &mut Injector<'_>) -> Option<Hit> {
    let Victim { ty, .. } = sacrifice_class(injector, |_| true)?;
    let helper = injector.pick(vec![0, u32::MAX.into()])?;
    injector.set(ty.address, "Klass::_layout_helper", helper, &ty.name)
}

pub(super) fn bad_oop_map(injector: &mut Injector<'_>) -> Option<Hit> {
    const COUNT: u64 = 4;
    let has_maps = |class: &Class| class.reference_bitmap.iter().any(|&word| word != 0);
    let (victim, count) = (sacrifice_class(injector, has_maps)?, injector.huge());
    let what = format!("the count of the first oop map of {}", victim.ty.name);
    injector.patch(victim.target.oop_maps + COUNT, 4, count, &what)
}

pub(super) fn bad_field_info(injector: &mut Injector<'_>) -> Option<Hit> {
    let victim = pick_class(injector, |_| true)?;
    let member = if injector.profile.has_field_stream() { "_fieldinfo_stream" } else { "_fields" };
    let what = format!("the length of InstanceKlass::{member} of {}", victim.ty.name);
    injector.patch(victim.target.field_info, 4, u32::MAX.into(), &what)
}

pub(super) fn superclass_cycle(injector: &mut Injector<'_>) -> Option<Hit> {
    let Victim { ty, .. } = sacrifice_class(injector, |_| true)?;
    injector.set(ty.address, "Klass::_super", ty.address, &ty.name)
}

/// Lists start with the newest member, so it is the oldest whose link is changed.
pub(super) fn class_list_cycle(injector: &mut Injector<'_>) -> Option<Hit> {
    let ends = injector.targets.loaders.iter().filter_map(|loader| loader.classes);
    let ((oldest, newest), types) = (injector.pick(ends.collect())?, &injector.truth.types);
    let (oldest, newest) = (types.get(oldest as usize)?, types.get(newest as usize)?);
    injector.set(oldest.address, "Klass::_next_link", newest.address, &oldest.name)
}

pub(super) fn loader_list_cycle(injector: &mut Injector<'_>) -> Option<Hit> {
    let (oldest, newest) = injector.targets.loaders.first().zip(injector.targets.loaders.last())?;
    injector.set(oldest.address, "ClassLoaderData::_next", newest.address, "the boot loader")
}

pub(super) fn bad_pool_tag(injector: &mut Injector<'_>) -> Option<Hit> {
    let (victim, index) = pick_pool_text(injector)?;
    let tag = injector.rng.random_range(128..256);
    let what = format!("tag {index} in the pool of {}", victim.ty.name);
    injector.patch(victim.target.pool_tags + index, 1, tag, &what)
}

pub(super) fn huge_pool_length(injector: &mut Injector<'_>) -> Option<Hit> {
    let (victim, length) = (pick_class(injector, |_| true)?, injector.huge());
    injector.set(victim.target.pool, "ConstantPool::_length", length, &victim.ty.name)
}

pub(super) fn wild_pool_symbol(injector: &mut Injector<'_>) -> Option<Hit> {
    let ((victim, index), symbol) = (pick_pool_text(injector)?, injector.unmapped());
    let what = format!("slot {index} in the pool of {}", victim.ty.name);
    injector.patch(victim.target.pool_slots + 8 * index, 8, symbol, &what)
}

pub(super) fn wild_storage_count(injector: &mut Injector<'_>) -> Option<Hit> {
    let blocks = injector.targets.singles.jni_global_blocks;
    let (at, count) =
        (injector.at(blocks, "OopStorage::ActiveArray::_block_count")?, injector.huge());
    injector.lose_roots(|root| root.kind == RootKind::JniGlobal);
    injector.patch(at, 8, count, "the block count of the JNI global storage")
}
