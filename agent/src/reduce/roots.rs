//! The roots: global handles, the handles of class loaders, the VM's variables and the threads.

use rustc_hash::FxHashSet;

use super::copier::{Copier, Lists};
use super::kept::Part;
use super::library::copy_c_string;
use super::objects::Objects;
use crate::hotspot::roots::{Holder, all_storages};
use crate::profile::ThreadList;
use crate::space::{Address, words};
use crate::zgc::{Colour, set_bits};

const BLOCK_SLOTS: usize = 64;

pub(super) struct Roots<'a, 'c, 'o, 's> {
    copier: &'a mut Copier<'c>,
    objects: &'a mut Objects<'o, 's>,
    /// The slots that have been filled.
    placed: FxHashSet<Address>,
}

impl<'a, 'c, 'o, 's> Roots<'a, 'c, 'o, 's> {
    /// Copies the kept roots. Gives how many of them had to become JNI global references.
    pub(super) fn copy(copier: &'a mut Copier<'c>, objects: &'a mut Objects<'o, 's>) -> usize {
        let (survey, kept) = (objects.survey, objects.kept);
        let mut roots = Self { copier, objects, placed: FxHashSet::default() };
        for (thread, recipe) in survey.threads.iter().filter(|it| kept.has(Part::Thread(it.0))) {
            roots.copier.structure(*thread, "JavaThread");
            recipe.follow(roots.copier);
            recipe.slots.iter().for_each(|&slot| _ = roots.slot(slot));
        }
        roots.thread_list();
        let loaders = survey.loaders.iter().flat_map(|loaders| &loaders.list.nodes);
        loaders.filter(|&&it| kept.has(Part::Loader(it))).for_each(|&it| _ = roots.handles(it));
        let statics = survey.live.roots().iter().filter(|root| root.holder == Holder::Static);
        let exported = roots.copier.process.profile.hotspot.static_oops.iter().flatten().copied();
        statics.map(|root| root.slot).chain(exported).for_each(|slot| _ = roots.slot(slot));

        let storages = all_storages(roots.copier.process);
        let lists: Vec<_> = storages.iter().map(|&storage| roots.storage(storage)).collect();
        roots.storage_set(&storages);

        // Registers and instructions are gone, and so is what only their values showed to be roots.
        let all = survey.live.roots().iter().filter(|root| kept.has(Part::Root(root.slot)));
        let homeless = all.filter(|root| !roots.placed.contains(&root.slot));
        let homeless: Vec<_> = homeless.map(|root| root.object).collect();
        let jni = roots.copier.process.static_pointer("JNIHandles::_global_handles");
        let list = storages.iter().zip(lists).find(|(storage, _)| jni == Ok(**storage));
        if let Some((&storage, Some(blocks))) = list.filter(|_| !homeless.is_empty()) {
            roots.add_globals(storage, blocks, &homeless);
        }
        homeless.len()
    }

    fn slot(&mut self, slot: Address) -> bool {
        self.objects.copy_root(self.copier, slot).then(|| self.placed.insert(slot)).is_some()
    }

    fn thread_list(&mut self) -> Option<()> {
        let (process, survey, kept) = (self.copier.process, self.objects.survey, self.objects.kept);
        if process.profile.hotspot.thread_list == ThreadList::Linked {
            let head = process.address("Threads::_thread_list").ok()?;
            let list = Lists::by(process, "JavaThread::_next")?.at(head);
            self.copier.relink(&list, |thread| kept.has(Part::Thread(thread)));
            return Some(());
        }
        let list = process.static_pointer("ThreadsSMRSupport::_java_thread_list").ok()?;
        self.copier.member(list, "ThreadsList::_length", 4);
        let array = self.copier.pointer(list, "ThreadsList::_threads")?;
        let mut count = 0;
        for (thread, _) in survey.threads.iter().filter(|it| kept.has(Part::Thread(it.0))) {
            self.copier.image.put_word(array.word(count), thread.0);
            count += 1;
        }
        self.copier.image.hold(array, 8 * (count + 1));
        if !survey.is_thread_list_damaged {
            self.copier.set(list, "ThreadsList::_length", 4, count);
        }
        Some(())
    }

    fn handles(&mut self, loader: Address) -> Option<()> {
        const CHUNK: &str = "ClassLoaderData::ChunkedHandleList::Chunk";
        let (process, kept) = (self.copier.process, self.objects.kept);
        let head = self.copier.place(loader, "ClassLoaderData::_handles")?;
        let list = Lists::by(process, &format!("{CHUNK}::_next"))?.at(head);
        let size = process.offset(&format!("{CHUNK}::_size")).ok()?;
        let mut needed: FxHashSet<_> = list.break_points().collect();
        for &chunk in &list.nodes {
            let used = u64::from(process.space.u32(chunk + size).ok()?);
            let slots = (0..used.min(size / 8)).map(|index| chunk.word(index));
            // A class names its slot even while that is null.
            let in_use =
                slots.filter(|&slot| self.slot(slot) || kept.has(Part::Root(slot))).count();
            if in_use > 0 || used > size / 8 || needed.contains(&chunk) {
                needed.insert(chunk);
                self.copier.image.hold(chunk, size);
                self.copier.number(chunk + size, 4);
            }
        }
        self.copier.relink(&list, |chunk| needed.contains(&chunk));
        Some(())
    }

    /// Gives the blocks that are left, unless damage hides them.
    fn storage(&mut self, storage: Address) -> Option<Vec<Address>> {
        let (process, space) = (self.copier.process, &self.copier.process.space);
        let name = self.copier.pointer(storage, "OopStorage::_name")?;
        copy_c_string(space, &mut self.copier.image, name);
        let array = self.copier.pointer(storage, "OopStorage::_active_array")?;
        let count = self.copier.member(array, "OopStorage::ActiveArray::_block_count", 8)?;
        let capacity = self.copier.member(array, "OopStorage::ActiveArray::_size", 8)?;
        let first = array + process.size_of("OopStorage::ActiveArray").ok()?;
        let in_use = process.offset("OopStorage::Block::_allocated_bitmask").ok()?;
        let owner = process.offset("OopStorage::Block::_owner_address").ok()?;

        let (list, mut blocks) = (space.bytes(first, count.checked_mul(8)?).ok()?, Vec::new());
        for block in words(&list).map(Address).take_while(|_| count <= capacity) {
            self.copier.afford(8)?;
            if space.pointer(block + owner) != Ok(storage) {
                blocks.push(block);
                continue;
            }
            let slots = set_bits(space.u64(block + in_use).ok()?);
            let kept = slots.filter(|&slot| self.slot(block.word(slot.into())));
            let mask = kept.fold(0, |mask, slot| mask | 1 << slot);
            if mask != 0 {
                blocks.push(block);
                self.put_block(storage, block, mask);
            }
        }
        (count <= capacity).then(|| self.put_blocks(array, &blocks))?.map(|()| blocks)
    }

    fn put_block(&mut self, storage: Address, block: Address, mask: u64) {
        self.copier.image.hold(block, 8 * BLOCK_SLOTS as u64);
        self.copier.set(block, "OopStorage::Block::_allocated_bitmask", 8, mask);
        self.copier.set(block, "OopStorage::Block::_owner_address", 8, storage.0);
    }

    fn put_blocks(&mut self, array: Address, blocks: &[Address]) -> Option<()> {
        let first = array + self.copier.process.size_of("OopStorage::ActiveArray").ok()?;
        (0..)
            .zip(blocks)
            .for_each(|(at, block)| self.copier.image.put_word(first.word(at), block.0));
        self.copier.set(array, "OopStorage::ActiveArray::_block_count", 8, blocks.len() as u64);
        Some(())
    }

    /// The array that lists the storages is known only by what is in it.
    fn storage_set(&mut self, storages: &[Address]) {
        for (start, bytes) in self.copier.process.library_data() {
            let all = (0..).zip(words(bytes)).filter(|it| it.1 != 0);
            for (index, word) in all.filter(|it| storages.contains(&Address(it.1))) {
                self.copier.image.put_word(start.word(index), word);
            }
        }
    }

    fn add_globals(
        &mut self,
        storage: Address,
        mut blocks: Vec<Address>,
        objects: &[Address],
    ) -> Option<()> {
        let (process, heap) = (self.copier.process, &self.objects.survey.live.universe.heap);
        let block_bytes = process.offset("OopStorage::Block::_owner_address").ok()? + 8;
        for objects in objects.chunks(BLOCK_SLOTS) {
            let block = self.copier.image.allocate(block_bytes);
            for (index, &object) in (0..).zip(objects) {
                let pointer = match heap.colours.is_generational() {
                    true => Colour::apply(Some(heap.colours.stored(heap.good_mask())), object.0).0,
                    false => heap.good_mask() | heap.offset_of(object)?.0,
                };
                self.copier.image.put_word(block.word(index), pointer);
            }
            self.put_block(storage, block, u64::MAX >> (BLOCK_SLOTS - objects.len()));
            blocks.push(block);
        }
        let (header, count) =
            (process.size_of("OopStorage::ActiveArray").ok()?, blocks.len() as u64);
        let array = self.copier.image.allocate(header + 8 * count);
        self.copier.set(storage, "OopStorage::_active_array", 8, array.0);
        self.copier.set(array, "OopStorage::ActiveArray::_size", 8, count);
        self.put_blocks(array, &blocks)
    }
}
