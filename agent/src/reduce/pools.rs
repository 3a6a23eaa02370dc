//! Constant pools. Their structure and their names stay, and their constants go.

use std::collections::BTreeMap;

use super::copier::Copier;
use super::names::{Names, Role, is_in_jdk};
use crate::hotspot::Universe;
use crate::hotspot::class::{Class, ClassId};
use crate::hotspot::pool::tag;
use crate::profile::ResolvedReferences;
use crate::space::Address;

const PLATFORM_LOADER: &str = "jdk.internal.loader.ClassLoaders$PlatformClassLoader";

/// The pools to copy, by address. A method that was redefined has one that its class no longer has.
#[derive(Default)]
pub(super) struct Pools(BTreeMap<Address, Pool>);

pub(super) struct Pool {
    holder: ClassId,
    /// The entries that are known to be names.
    roles: BTreeMap<u16, Role>,
}

impl Pool {
    /// Notes that the entry at `index` is used as `role`.
    pub(super) fn name(&mut self, index: u16, role: Role) {
        let known = self.roles.entry(index).or_insert(role);
        *known = role.max(*known);
    }
}

impl Pools {
    pub(super) fn at(&mut self, address: Address, holder: &Class) -> &mut Pool {
        self.0.entry(address).or_insert(Pool { holder: holder.id, roles: BTreeMap::new() })
    }

    pub(super) fn copy(self, copier: &mut Copier<'_>, universe: &Universe, names: &mut Names<'_>) {
        let Ok(header) = copier.process.size_of("ConstantPool") else { return };
        for (address, mut pool) in self.0 {
            copier.structure(address, "ConstantPool");
            copy_entries(copier, address, address + header, &mut pool);
            let is_jdks = is_jdks(universe, &universe.classes[pool.holder]);
            for (index, role) in pool.roles {
                let role = match role {
                    Role::Member | Role::SourceFile if is_jdks => Role::JdkMember,
                    role => role,
                };
                names.copy(copier, (address + header).word(index.into()), role);
            }
            copy_bootstrap_methods(copier, address);
            copy_cache(copier, address);
        }
    }
}

/// A proxy or an accessor is in a package of the JDK's too, but has the program's names in it.
fn is_jdks(universe: &Universe, class: &Class) -> bool {
    let is_jdks_loader =
        |loader: Option<&Class>| loader.is_none_or(|it| it.name == PLATFORM_LOADER);
    is_in_jdk(&class.name.replace('.', "/"))
        && universe.loader(class).is_ok_and(|it| is_jdks_loader(it.map(|loader| loader.class)))
}

/// Copies the tags and the entries that hold only indexes. Gives every symbol its role.
fn copy_entries(
    copier: &mut Copier<'_>,
    at: Address,
    slots: Address,
    pool: &mut Pool,
) -> Option<()> {
    let space = &copier.process.space;
    let tags = copier.pointer(at, "ConstantPool::_tags")?;
    let length = copier.number(tags, 4).filter(|&length| length <= 1 << u16::BITS)?;
    copier.array(tags, 1)?;
    copier.afford(8 * length)?;
    copier.image.hold(slots, 8 * length);
    for (index, &tag) in (0..=u16::MAX).zip(&*space.bytes(tags + 4, length).ok()?) {
        let slot = slots.word(index.into());
        let mut halves = || copier.number(slot, 4).map(|both| (both as u16, (both >> 16) as u16));
        match tag::in_class_file(tag) {
            tag::UTF8 | tag::STRING => pool.name(index, Role::Other),
            tag::CLASS => pool.name(halves()?.1, Role::Class),
            tag::METHOD_TYPE => pool.name(halves()?.0, Role::Descriptor),
            tag::NAME_AND_TYPE => {
                let (name, descriptor) = halves()?;
                pool.name(name, Role::Member);
                pool.name(descriptor, Role::Descriptor);
            }
            tag::FIELD..=tag::INTERFACE_METHOD | tag::METHOD_HANDLE => _ = halves(),
            tag::DYNAMIC | tag::INVOKE_DYNAMIC => _ = halves(),
            // Numbers read as 0.
            _ => {}
        }
    }
    Some(())
}

/// They hold only indexes of entries.
fn copy_bootstrap_methods(copier: &mut Copier<'_>, pool: Address) -> Option<()> {
    copier.pointer(pool, "ConstantPool::_operands").and_then(|at| copier.array(at, 2));
    let entries = copier.place(pool, "ConstantPool::_bsm_entries")?;
    for (member, element_bytes) in [("_offsets", 4), ("_bootstrap_methods", 2)] {
        let array = copier.pointer(entries, &format!("BSMAttributeEntries::{member}"))?;
        copier.array(array, element_bytes);
    }
    Some(())
}

/// Of each entry of the cache, only the index of its pool entry stays.
fn copy_cache(copier: &mut Copier<'_>, pool: Address) -> Option<()> {
    let (process, hotspot) = (copier.process, &copier.process.profile.hotspot);
    let cache = copier.pointer(pool, "ConstantPool::_cache");
    let map = match hotspot.resolved_references {
        ResolvedReferences::InPool => copier.pointer(pool, "ConstantPool::_reference_map"),
        ResolvedReferences::InCache => copier.pointer(cache?, "ConstantPoolCache::_reference_map"),
    };
    map.and_then(|map| copier.array(map, 2));
    let cache = cache?;
    copier.structure(cache, "ConstantPoolCache");
    if hotspot.has_inline_cache_entries {
        let count = copier.member(cache, "ConstantPoolCache::_length", 4)?;
        let first = cache + process.size_of("ConstantPoolCache").ok()?;
        copy_indexes(copier, first, count, "ConstantPoolCacheEntry", "_indices");
    }
    for &(_, member, entry) in &hotspot.cache_arrays {
        if let Some(array) = copier.pointer(cache, member) {
            let count = copier.number(array, 4)?;
            copy_indexes(copier, array.word(1), count, entry, "_cpool_index");
        }
    }
    Some(())
}

fn copy_indexes(
    copier: &mut Copier<'_>,
    first: Address,
    count: u64,
    entry: &str,
    member: &str,
) -> Option<()> {
    let stride = copier.process.size_of(entry).ok()?;
    let first = copier.place(first, &format!("{entry}::{member}"))?;
    copier.afford(count.min(1 << u16::BITS) * stride)?;
    (0..count.min(1 << u16::BITS))
        .try_for_each(|at| copier.number(first.element(at, stride), 2).map(drop))
}
