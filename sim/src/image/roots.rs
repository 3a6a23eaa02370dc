//! Roots outside threads: OopStorages, the VM's static fields, and class loaders' handles.

use super::process::Process;
use crate::heap::RootId;

const STORAGE_BLOCK_SLOTS: usize = 64;
const HANDLE_CHUNK_SLOTS: usize = 32;

impl Process<'_> {
    /// Makes the word at `address` the slot of `root`.
    pub(super) fn put_root(&mut self, address: u64, root: RootId) {
        self.places.root_slots[root.index()] = address;
        self.memory.put_u64(address, self.heap.root(root).raw);
    }

    /// Makes the words from `address` the slots of `roots`.
    pub(super) fn put_roots(&mut self, address: u64, roots: &[RootId]) {
        (address..).step_by(8).zip(roots).for_each(|(slot, &root)| self.put_root(slot, root));
    }

    /// The `OopHandle` for a slot that was already placed, or a null one.
    pub(super) fn handle(&self, root: Option<RootId>) -> u64 {
        root.map_or(0, |root| self.places.root_slots[root.index()])
    }

    pub(super) fn write_global_roots(&mut self) {
        let storages = &self.heap.storages;
        let (global, blocks) = self.new_storage("JNI Global", &storages.jni_global);
        let (weak, _) = self.new_storage("JNI Weak", &storages.jni_weak);
        self.places.jni_global_blocks = blocks;
        self.set_static("JNIHandles::_global_handles", global);
        self.set_static("JNIHandles::_weak_global_handles", weak);
        if self.profile.has_storage_set() {
            self.write_storage_set(global, weak);
        } else {
            let (strings, _) = self.new_storage("StringTable weak", &storages.vm_weak);
            self.new_variable(strings);
            let statics = self.library.variable(8 * storages.vm_global.len() as u64);
            self.put_roots(statics, &storages.vm_global);
        }
        for loader in &self.heap.loaders {
            let head = self.new_handle_list(&loader.handles);
            self.set(loader.address, "ClassLoaderData::_handles", head);
        }
    }

    /// The unexported array of all storages, strong ones first.
    fn write_storage_set(&mut self, jni_global: u64, jni_weak: u64) {
        let storages = &self.heap.storages;
        let mut storage = |name, roots: &[RootId]| self.new_storage(name, roots).0;
        let set = [
            storage("VM Global", &storages.vm_global),
            storage("Thread OopStorage", &storages.threads),
            storage("ThreadService OopStorage", &[]),
            storage("JVMTI OopStorage", &[]),
            jni_global,
            storage("VM Weak", &[]),
            storage("ObjectSynchronizer Weak", &storages.monitors),
            storage("JVMTI Tag Weak OopStorage", &[]),
            storage("StringTable Weak", &storages.vm_weak),
            storage("ResolvedMethodTable Weak", &[]),
            jni_weak,
            storage("StringDedup Table Weak", &[]),
            storage("StringDedup Requests0 Weak", &[]),
            storage("StringDedup Requests1 Weak", &[]),
            storage("Weak JFR Old Object Samples", &[]),
        ];
        let array = self.library.variable(size_of_val(&set) as u64);
        self.memory.put_words(array, &set);
    }

    /// The addresses of a new `OopStorage` and of its array of blocks.
    fn new_storage(&mut self, name: &'static str, roots: &[RootId]) -> (u64, u64) {
        const FIRST_CAPACITY: usize = 8;
        let storage = self.new_struct("OopStorage");
        let mut blocks = Vec::new();
        for roots in roots.chunks(STORAGE_BLOCK_SLOTS) {
            let block = self.c_heap.take_aligned(self.tables.size("OopStorage::Block"), 64);
            self.put_roots(self.at(block, "OopStorage::Block::_data"), roots);
            let in_use = u64::MAX >> (STORAGE_BLOCK_SLOTS - roots.len());
            self.set(block, "OopStorage::Block::_allocated_bitmask", in_use);
            let owner = ["OopStorage::Block::_owner_address", "OopStorage::Block::_owner"];
            self.set_any(block, &owner, storage);
            blocks.push(block);
        }
        let (count, capacity) =
            (blocks.len(), blocks.len().next_power_of_two().max(FIRST_CAPACITY));
        blocks.resize(capacity, 0);
        // The blocks follow the array's header.
        let array = self.new_struct("OopStorage::ActiveArray");
        self.new_words(&blocks);
        self.set(array, "OopStorage::ActiveArray::_size", capacity as u64);
        self.set(array, "OopStorage::ActiveArray::_block_count", count as u64);
        self.set(array, "OopStorage::ActiveArray::_refcount", 1_u32);
        let name = self.library.string(name);
        self.set(storage, "OopStorage::_name", name);
        self.set(storage, "OopStorage::_active_array", array);
        (storage, array)
    }

    /// The newest chunk of a new `ChunkedHandleList`.
    fn new_handle_list(&mut self, roots: &[RootId]) -> u64 {
        const CHUNK: &str = "ClassLoaderData::ChunkedHandleList::Chunk";
        roots.chunks(HANDLE_CHUNK_SLOTS).fold(0, |next, roots| {
            let chunk = self.new_struct(CHUNK);
            self.put_roots(self.at(chunk, &format!("{CHUNK}::_data")), roots);
            self.set(chunk, &format!("{CHUNK}::_size"), roots.len() as u64);
            self.set(chunk, &format!("{CHUNK}::_next"), next);
            chunk
        })
    }
}
