//! HotSpot around the collector: classes, objects, roots and threads.

pub(crate) mod class;
mod classes;
mod code;
pub(crate) mod encoding;
pub(crate) mod fields;
mod frames;
mod header;
pub(crate) mod inheritance;
pub(crate) mod loaders;
pub(crate) mod object;
pub(crate) mod pool;
pub(crate) mod pool_cache;
pub(crate) mod roots;
pub(crate) mod threads;
mod values;

use std::sync::{Arc, OnceLock};

pub(crate) use classes::Classes;
use encoding::Symbols;
use fields::{Field, FieldReader};
use header::Header;
use object::MirrorFields;

use crate::damage::{DamageKind, DamageLog, Decoded};
use crate::vmstructs::Vm;
use crate::zgc::Heap;

/// The Java side of a core. Its methods are spread over the modules here, by subject.
#[derive(Debug)]
pub(crate) struct Runtime {
    pub vm: Arc<Vm>,
    pub heap: Arc<Heap>,
    pub classes: Classes,
    pub header: Header,
    pub symbols: Symbols,
    pub mirror_fields: MirrorFields,
    /// What reading the classes met.
    pub damage: DamageLog,
    field_reader: FieldReader,
    /// For each class, read on first use.
    fields: Vec<OnceLock<Decoded<Vec<Field>>>>,
    /// The offset of `StackChunk.size`, which is needed only if there are stack chunks.
    chunk_size_field: Decoded<u64>,
    chunk_fields: OnceLock<Decoded<frames::ChunkFields>>,
    landmarks: Decoded<frames::Landmarks>,
    code: code::Code,
    stacks: OnceLock<threads::Stacks>,
}

impl Runtime {
    pub(crate) fn read(vm: Arc<Vm>, heap: Arc<Heap>) -> Decoded<Self> {
        let mut damage = DamageLog::default();
        let field_reader = FieldReader::new(&vm)?;
        let classes = Classes::read(&vm, &field_reader, &mut damage)?;
        let chunk = classes.well_known("jdk.internal.vm.StackChunk");
        let chunk_size_field = chunk
            .map_or(Ok(Vec::new()), |chunk| field_reader.read(&vm, chunk))
            .and_then(|fields| {
                let size = fields.iter().find(|field| field.name == "size");
                size.map(|field| field.offset.into())
                    .ok_or_else(|| DamageKind::BadClass.because("StackChunk has no field size"))
            });
        Ok(Self {
            header: Header::read(&vm)?,
            symbols: Symbols::new(&vm)?,
            mirror_fields: MirrorFields::read(&vm)?,
            fields: classes.all().iter().map(|_| OnceLock::new()).collect(),
            classes,
            damage,
            field_reader,
            chunk_size_field,
            chunk_fields: OnceLock::new(),
            landmarks: frames::Landmarks::read(&vm),
            code: code::Code::new(&vm),
            stacks: OnceLock::new(),
            vm,
            heap,
        })
    }
}
