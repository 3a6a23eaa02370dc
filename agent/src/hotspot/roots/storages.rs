//! OopStorages: the VM's tables of global handles. vmStructs describes none of their layout.

use super::{Holder, RootSet};
use crate::damage::{DamageKind, Decoded};
use crate::limits::MAX_STORAGES;
use crate::profile::{GlobalHandles, Process};
use crate::report::RootKind;
use crate::space::{Address, Budget, words};
use crate::zgc::set_bits;

/// The storages that every JVM with a set of them has, besides that of JNI globals.
const ALWAYS_THERE: [&str; 5] =
    ["VM Global", "VM Weak", "JNI Weak", "StringTable Weak", "ResolvedMethodTable Weak"];

struct Storage {
    address: Address,
    name: String,
    blocks: Address,
    block_count: u64,
}

pub(super) fn add(set: &mut RootSet<'_>) -> Decoded<()> {
    let process = &*set.universe.process;
    let jni_global = process.static_pointer("JNIHandles::_global_handles")?;
    let mut storages = vec![jni_global];
    if process.profile.hotspot.global_handles == GlobalHandles::StorageSet {
        let found = set.log.salvage(find_storage_set(process, jni_global));
        set.log.salvage(found.as_deref().map_or(Ok(()), |found| check_whole(process, found)));
        storages = found.unwrap_or(storages);
    }
    let budget = process.space.budget("global handles", crate::limits::TABLE_ALLOWANCE);
    for address in storages {
        let added = Storage::read(process, address).and_then(|storage| {
            let kind = match () {
                () if address == jni_global => RootKind::JniGlobal,
                () if storage.name.to_lowercase().contains("weak") => RootKind::Weak,
                () => RootKind::VmGlobal,
            };
            storage.add_blocks(set, kind, &budget)
        });
        set.log.salvage(added.map_err(|damage| {
            damage.context("an OopStorage's roots are lost").blame(DamageKind::BadRoots, address)
        }));
    }
    Ok(())
}

/// The address of every storage that holds roots.
pub(crate) fn all(process: &Process) -> Vec<Address> {
    let Ok(jni_global) = process.static_pointer("JNIHandles::_global_handles") else {
        return Vec::new();
    };
    let has_set = process.profile.hotspot.global_handles == GlobalHandles::StorageSet;
    has_set
        .then(|| find_storage_set(process, jni_global).ok())
        .flatten()
        .unwrap_or(vec![jni_global])
}

/// Only two storages are exported. The rest are their neighbours in an array in libjvm.so's data.
fn find_storage_set(process: &Process, jni_global: Address) -> Decoded<Vec<Address>> {
    let storage_at =
        |slot| process.space.pointer(slot).ok().filter(|&at| Storage::name(process, at).is_some());
    let run_around = |hit: Address| {
        let before = (1..MAX_STORAGES).map_while(|index| storage_at(hit - index * 8));
        let after = (0..MAX_STORAGES).map_while(|index| storage_at(hit.word(index)));
        let mut run: Vec<_> = before.chain(after).collect();
        run.sort_unstable();
        run.dedup();
        run
    };
    let hits = process.library_data().flat_map(|(start, bytes)| {
        (0..)
            .zip(words(bytes))
            .filter(|&(_, word)| word == jni_global.0)
            .map(move |(index, _)| start.word(index))
    });
    // The two exported variables are neighbours too.
    let longest = hits
        .take(MAX_STORAGES as usize)
        .map(run_around)
        .max_by_key(Vec::len)
        .filter(|run| run.len() > 2);
    longest.ok_or_else(|| {
        DamageKind::BadRoots
            .at(jni_global, "the VM's OopStorages cannot be found, so only JNI globals are roots")
    })
}

/// A storage that is beyond recognition hides those behind it in the array.
fn check_whole(process: &Process, storages: &[Address]) -> Decoded<()> {
    let names: Vec<_> = storages.iter().filter_map(|&at| Storage::name(process, at)).collect();
    let is_found = |wanted: &&str| names.iter().any(|name| name.eq_ignore_ascii_case(wanted));
    ALWAYS_THERE.into_iter().find(|wanted| !is_found(wanted)).map_or(Ok(()), |lost| {
        let message = format!("the storage \"{lost}\" cannot be found, so some roots are lost");
        Err(DamageKind::BadRoots.because(message))
    })
}

impl Storage {
    /// The name of the storage at `address`, if it looks like one. This asks little, so that a
    /// damaged storage is reported and does not hide its neighbours.
    fn name(process: &Process, address: Address) -> Option<String> {
        let name =
            process.space.c_string(process.pointer(address, "OopStorage::_name").ok()?).ok()?;
        let is_title = name.starts_with(|c: char| c.is_ascii_uppercase())
            && name.bytes().all(|c| c.is_ascii_graphic() || c == b' ');
        let lower = name.to_ascii_lowercase();
        let is_storage = ["global", "weak", "storage"].iter().any(|word| lower.contains(word));
        (is_title && is_storage).then_some(name)
    }

    fn read(process: &Process, address: Address) -> Decoded<Self> {
        let name = process.space.c_string(process.pointer(address, "OopStorage::_name")?)?;
        let array = process.pointer(address, "OopStorage::_active_array")?;
        let (block_count, capacity) = (
            process.space.u64(array + process.offset("OopStorage::ActiveArray::_block_count")?)?,
            process.space.u64(array + process.offset("OopStorage::ActiveArray::_size")?)?,
        );
        if block_count > capacity {
            return Err(DamageKind::BadRoots
                .because(format!("{name} claims {block_count} blocks of {capacity}")));
        }
        Ok(Self {
            address,
            name,
            blocks: array + process.size_of("OopStorage::ActiveArray")?,
            block_count,
        })
    }

    fn add_blocks(&self, set: &mut RootSet<'_>, kind: RootKind, budget: &Budget) -> Decoded<()> {
        let (process, space) = (&set.universe.process, &set.universe.process.space);
        let in_use = process.offset("OopStorage::Block::_allocated_bitmask")?;
        let owner = process.offset("OopStorage::Block::_owner_address")?;
        let holder = Holder::Storage(self.name.as_str().into());
        budget.spend(self.block_count.saturating_mul(owner))?;
        for index in 0..self.block_count {
            let block = space.pointer(self.blocks.word(index))?;
            if space.pointer(block + owner) != Ok(self.address) {
                let message =
                    format!("a block of {} is not its own; its roots are lost", self.name);
                set.log.record(DamageKind::BadRoots.at(self.blocks.word(index), message));
                continue;
            }
            for slot in set_bits(space.u64(block + in_use)?) {
                set.add_slot(block.word(slot.into()), kind, &holder);
            }
        }
        Ok(())
    }
}
