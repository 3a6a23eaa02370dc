//! Methods and compiled code, as far as it takes to walk the frames that run them.
//!
//! No instruction is copied, since constants are compiled into them. Of the debug information, only
//! the methods and their places stay, and no value of a local.

use std::collections::{BTreeMap, BTreeSet};

use super::copier::Copier;
use super::library::copy_c_string;
use super::names::Role;
use super::pools::Pools;
use crate::hotspot::Universe;
use crate::hotspot::code::{Blob, BlobKind, OopMap, skeleton};
use crate::hotspot::encoding::Unsigned5;
use crate::limits::MAX_CODE_HEAPS;
use crate::profile::SourceFile;
use crate::space::Address;

/// Bytes of the tables behind a method's bytecode, and of those of one nmethod.
const MAX_TABLE_BYTES: u64 = 1 << 20;

/// Copies the `Method` at `address`. Its calls at the bytecode indexes `sites` are kept.
pub(super) fn copy_method(
    copier: &mut Copier<'_>,
    universe: &Universe,
    pools: &mut Pools,
    address: Address,
    sites: &[u32],
) -> Option<()> {
    let (process, method) = (copier.process, universe.methods.at(address).ok()?);
    copier.structure(address, "Method");
    copier.member(address, "Method::_access_flags", 2);
    let constant = copier.pointer(address, "Method::_constMethod")?;
    copier.structure(constant, "ConstMethod");
    copier.integer(constant, "ConstMethod::_flags._flags");

    let class = &universe.classes[method.class_id];
    let pool_at = copier.pointer(constant, "ConstMethod::_constants")?;
    let pool = pools.at(pool_at, class);
    let mut index = |owner, name| Some(copier.member(owner, name, 2)? as u16).filter(|&it| it > 0);
    pool.name(index(constant, "ConstMethod::_name_index")?, Role::Member);
    pool.name(index(constant, "ConstMethod::_signature_index")?, Role::Descriptor);
    let file = match process.profile.hotspot.source_file {
        SourceFile::InClass => index(class.address, "InstanceKlass::_source_file_name_index"),
        SourceFile::InPool => index(pool_at, "ConstantPool::_source_file_name_index"),
    };
    file.inspect(|&file| pool.name(file, Role::SourceFile));

    let code = constant + process.size_of("ConstMethod").ok()?;
    let length = copier.member(constant, "ConstMethod::_code_size", 2)?;
    let bytecode = process.space.bytes(code, length).ok()?;
    copier.afford(length)?;
    copier.image.put(code, &skeleton(&bytecode, process.profile.hotspot.added_bytecodes, sites));
    // The tables hold line numbers, bytecode indexes and indexes into the pool.
    let end = constant.word(copier.member(constant, "ConstMethod::_constMethod_size", 4)?);
    copier.bytes(code + length, Some(end.since(code + length)).filter(|&it| it < MAX_TABLE_BYTES)?)
}

/// Copies the code cache, with only the blobs that hold one of `pcs`.
pub(super) fn copy_cache(
    copier: &mut Copier<'_>,
    universe: &Universe,
    pcs: &BTreeSet<Address>,
) -> Option<()> {
    let process = copier.process;
    if let Ok(queue) = process.static_pointer("AbstractInterpreter::_code") {
        copier.structure(queue, "StubQueue");
    }
    let mut blobs = BTreeMap::new();
    for (pc, blob) in pcs.iter().filter_map(|&pc| Some((pc, universe.code.blob_at(pc).ok()?))) {
        blobs.entry(blob.address).or_insert_with(|| {
            copy_blob(copier, &blob);
            blob.clone()
        });
        copy_oop_map(copier, &blob, pc);
        copy_scopes(copier, &blob, pc);
    }

    let list = process.static_pointer("CodeCache::_heaps").ok()?.non_null()?;
    let count = copier.member(list, "GrowableArrayBase::_len", 4)?;
    let heaps = copier.pointer(list, "GrowableArray<int>::_data")?;
    for index in 0..Some(count).filter(|&count| count <= MAX_CODE_HEAPS.into())? {
        let heap = Address(copier.number(heaps.word(index), 8)?);
        copy_heap(copier, heap, blobs.keys().copied());
    }
    Some(())
}

/// The room between the `blobs` becomes free blocks.
fn copy_heap(
    copier: &mut Copier<'_>,
    heap: Address,
    blobs: impl Iterator<Item = Address>,
) -> Option<()> {
    copier.structure(heap, "CodeHeap");
    let mut bound = |part, end| copier.pointer(copier.place(heap, part)?, end);
    let low = bound("CodeHeap::_memory", "VirtualSpace::_low")?;
    let high = bound("CodeHeap::_memory", "VirtualSpace::_high")?;
    let map = bound("CodeHeap::_segmap", "VirtualSpace::_low")?;
    let shift = copier.member(heap, "CodeHeap::_log2_segment_size", 4)? % 32;
    copier.image.hold(low, high.since(low));
    copier.image.hold(map, high.since(low) >> shift);

    let (header, mut free) = (copier.process.size_of("HeapBlock").ok()?, low);
    for block in blobs.map(|blob| blob - header).filter(|block| (low..high).contains(block)) {
        if block > free {
            copier.image.put_number(free, 4, block.since(free) >> shift);
        }
        let segments = copier.number(block, 4)?;
        copier.member(block, "HeapBlock::Header::_used", 1);
        copier.bytes(map + (block.since(low) >> shift), segments.min(high.since(block) >> shift));
        free = block + (segments << shift);
    }
    Some(())
}

fn copy_blob(copier: &mut Copier<'_>, blob: &Blob) -> Option<()> {
    let (process, at) = (copier.process, blob.address);
    copy_c_string(&process.space, &mut copier.image, process.pointer(at, "CodeBlob::_name").ok()?);
    copier.structure(at, "CodeBlob");
    copier.member(at, "CodeBlob::_caller_must_gc_arguments", 1);
    if matches!(blob.kind, BlobKind::Method { .. }) {
        copier.structure(at, "nmethod");
        copier.each(at, &[("nmethod::_state", 1), ("nmethod::_flags", 1)]);
        let tables = blob.tables(process).ok()?;
        // Offset 0 stands for an empty list.
        copier.image.hold(tables.scopes, 1);
        let rows = tables.pc_descs;
        let (stride, bytes) = (process.size_of("PcDesc").ok()?, rows.end.since(rows.start));
        copier.afford(Some(bytes).filter(|&bytes| bytes < 16 * MAX_TABLE_BYTES)?)?;
        copier.image.hold(rows.start, bytes);
        for index in 0..bytes / stride {
            copier.member(rows.start.element(index, stride), "PcDesc::_pc_offset", 4)?;
        }
    }
    Some(())
}

/// The maps of other places in the blob become empty.
fn copy_oop_map(copier: &mut Copier<'_>, blob: &Blob, pc: Address) -> Option<()> {
    let process = copier.process;
    let set = copier.pointer(blob.address, "CodeBlob::_oop_maps")?;
    let count = copier.member(set, "ImmutableOopMapSet::_count", 4)?;
    let pairs = set + process.size_of("ImmutableOopMapSet").ok()?;
    copier.bytes(pairs, Some(8 * count).filter(|&bytes| bytes < MAX_TABLE_BYTES)?)?;

    let map = OopMap::find(process, blob, pc).ok()??;
    let start = map + process.size_of("ImmutableOopMap").ok()?;
    // Even an empty map is read from its start.
    copier.image.hold(start, 1);
    let constant = |name| process.constant(&format!("OopMapValue::{name}")).ok();
    let pairs_of = [constant("callee_saved_value")?, constant("derived_oop_value")?];
    let (kinds, bytes) = (1 << (constant("type_bits")? % 32), process.space.run(start).ok());
    let mut stream = Unsigned5::new(process, bytes.unwrap_or_default());
    for _ in 0..copier.member(map, "ImmutableOopMap::_count", 4)?.min(MAX_TABLE_BYTES) {
        if pairs_of.contains(&(u64::from(stream.read().ok()?) % kinds)) {
            stream.read().ok()?;
        }
    }
    copier.bytes(start, (bytes?.len() - stream.bytes_left()) as u64)
}

fn copy_scopes(copier: &mut Copier<'_>, blob: &Blob, pc: Address) -> Option<()> {
    /// A record goes on with where its locals, its operands and its monitors are described.
    const LISTS: usize = 3;
    let process = copier.process;
    let is_method = matches!(blob.kind, BlobKind::Method { .. });
    let tables = is_method.then(|| blob.tables(process))?.ok()?;
    let row = tables.pc_desc(process, pc.since(blob.code)).ok()??;
    let mut offset = copier.member(row, "PcDesc::_scope_decode_offset", 4)?;
    while offset != 0 {
        let bytes = process.space.run(tables.scopes + offset).ok()?;
        let mut stream = Unsigned5::new(process, bytes);
        let [caller, method, _bci] =
            [stream.read().ok()?, stream.read().ok()?, stream.read().ok()?];
        let length = (bytes.len() - stream.bytes_left()) as u64;
        copier.bytes(tables.scopes + offset, length)?;
        let none = [process.profile.hotspot.lowest_packed_byte; LISTS];
        copier.image.put(tables.scopes + offset + length, &none);
        copier.number(tables.metadata.word(method.into()) - 8, 8);
        offset = Some(caller.into()).filter(|&caller| caller < offset)?;
    }
    Some(())
}
