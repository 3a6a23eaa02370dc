//! OopStorages: the VM's tables of global handles. vmStructs describes none of their layout.

use super::{Holder, RootSet};
use crate::damage::{DamageKind, Decoded};
use crate::limits::MAX_STORAGES;
use crate::report::RootKind;
use crate::space::{Address, AddressSpace, Budget, words};
use crate::vmstructs::Vm;
use crate::zgc::set_bits;

const STORAGE_NAME: u64 = 0;
const STORAGE_BLOCKS: u64 = 8;
const ARRAY_CAPACITY: u64 = 0;
const ARRAY_COUNT: u64 = 8;
const ARRAY_BLOCKS: u64 = 24;
const BLOCK_IN_USE: u64 = 512;
const BLOCK_OWNER: u64 = 520;

/// From this release on, the VM lists its storages in one array, and its own histogram counts what
/// the weak ones hold.
const FIRST_RELEASE_WITH_STORAGE_SET: u32 = 14;

struct Storage {
    address: Address,
    name: String,
    blocks: Address,
    block_count: u64,
}

pub(super) fn add(set: &mut RootSet<'_>) -> Decoded<()> {
    let vm = &*set.runtime.vm;
    let jni_global = vm.static_pointer("JNIHandles::_global_handles")?;
    let mut storages = vec![jni_global];
    if vm.release >= FIRST_RELEASE_WITH_STORAGE_SET {
        storages = set.log.salvage(find_storage_set(vm, jni_global)).unwrap_or(storages);
    }
    let budget = vm.space.budget("global handles", crate::limits::TABLE_ALLOWANCE);
    for address in storages {
        let added = Storage::read(&vm.space, address).and_then(|storage| {
            let kind = match () {
                () if address == jni_global => RootKind::JniGlobal,
                () if storage.name.contains("Weak") => RootKind::Weak,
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

/// Only two storages are exported. The rest are their neighbours in an array in libjvm.so's data.
fn find_storage_set(vm: &Vm, jni_global: Address) -> Decoded<Vec<Address>> {
    let storage_at =
        |slot| vm.space.pointer(slot).ok().filter(|&at| Storage::name(&vm.space, at).is_some());
    let run_around = |hit: Address| {
        let before = (1..MAX_STORAGES).map_while(|index| storage_at(hit - index * 8));
        let after = (0..MAX_STORAGES).map_while(|index| storage_at(hit.word(index)));
        let mut run: Vec<_> = before.chain(after).collect();
        run.sort_unstable();
        run.dedup();
        run
    };
    let hits = vm.library_data().flat_map(|(start, bytes)| {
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

impl Storage {
    /// The name of the storage at `address`, if it looks like one. This asks little, so that a
    /// damaged storage is reported and does not hide its neighbours.
    fn name(space: &AddressSpace, address: Address) -> Option<String> {
        let name = space.c_string(space.pointer(address + STORAGE_NAME).ok()?).ok()?;
        let is_title = name.starts_with(|c: char| c.is_ascii_uppercase())
            && name.bytes().all(|c| c.is_ascii_graphic() || c == b' ');
        let is_storage = ["Global", "Weak", "Storage"].iter().any(|word| name.contains(word));
        (is_title && is_storage).then_some(name)
    }

    fn read(space: &AddressSpace, address: Address) -> Decoded<Self> {
        let name = space.c_string(space.pointer(address + STORAGE_NAME)?)?;
        let array = space.pointer(address + STORAGE_BLOCKS)?;
        let (block_count, capacity) =
            (space.u64(array + ARRAY_COUNT)?, space.u64(array + ARRAY_CAPACITY)?);
        if block_count > capacity {
            return Err(DamageKind::BadRoots
                .because(format!("{name} claims {block_count} blocks of {capacity}")));
        }
        Ok(Self { address, name, blocks: array + ARRAY_BLOCKS, block_count })
    }

    fn add_blocks(&self, set: &mut RootSet<'_>, kind: RootKind, budget: &Budget) -> Decoded<()> {
        let space = &set.runtime.vm.space;
        let holder = Holder::Storage(self.name.as_str().into());
        budget.spend(self.block_count.saturating_mul(BLOCK_OWNER))?;
        for index in 0..self.block_count {
            let block = space.pointer(self.blocks.word(index))?;
            if space.pointer(block + BLOCK_OWNER) != Ok(self.address) {
                let message =
                    format!("a block of {} is not its own; its roots are lost", self.name);
                set.log.record(DamageKind::BadRoots.at(self.blocks.word(index), message));
                continue;
            }
            for slot in set_bits(space.u64(block + BLOCK_IN_USE)?) {
                set.add_slot(block.word(slot.into()), kind, &holder);
            }
        }
        Ok(())
    }
}
