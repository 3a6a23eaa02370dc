//! Debug information: which Java methods one compiled frame stands for.

use std::ops::Range;
use std::sync::Arc;

use super::blob::NmethodTables;
use super::sorted::find_row;
use super::{Blob, Method, Methods};
use crate::damage::{DamageKind, Decoded};
use crate::hotspot::encoding::Unsigned5;
use crate::profile::Process;
use crate::space::{Address, Budget};

/// One activation of a Java method.
#[derive(Clone, Debug)]
pub(crate) struct Scope {
    pub method: Arc<Method>,
    /// A native method has none.
    pub bci: Option<u32>,
}

/// The activations at `pc` in the nmethod `blob`, the innermost first.
pub(super) fn at(
    process: &Process,
    budget: &Budget,
    methods: &Methods,
    blob: &Blob,
    pc: Address,
) -> Decoded<Vec<Scope>> {
    let tables = blob.tables(process)?;
    let site = Site::read(process, budget, &tables, pc.since(blob.code))?;
    let scope = |record: &Record| {
        // The method and the bytecode index both count from 1. Index 0 is the method's entry.
        let method = process.space.pointer(tables.metadata.word(record.method.into()) - 8)?;
        Ok(Scope { method: methods.at(method)?, bci: Some(record.bci.saturating_sub(1)) })
    };
    site.records.iter().map(scope).collect()
}

/// What the compiler has recorded for one place in its code.
#[derive(Default)]
pub(super) struct Site {
    /// The innermost first.
    pub records: Vec<Record>,
    /// The offset of the list of scalar-replaced objects, or 0.
    pub objects: u32,
}

/// One scope, as the stream has it.
pub(super) struct Record {
    method: u32,
    bci: u32,
    /// The offset of its list of monitors, or 0.
    pub monitors: u32,
}

impl Site {
    pub(super) fn read(
        process: &Process,
        budget: &Budget,
        tables: &NmethodTables,
        code_offset: u64,
    ) -> Decoded<Self> {
        let Some(row) = tables.pc_desc(process, code_offset)? else { return Ok(Self::default()) };
        let member = |name| -> Decoded<u32> { Ok(process.space.u32(row + process.offset(name)?)?) };
        let (mut records, mut offset) = (Vec::new(), member("PcDesc::_scope_decode_offset")?);
        while offset != 0 {
            budget.spend(size_of::<Scope>() as u64)?;
            let record = process.space.run(tables.scopes + offset.into())?;
            let mut stream = Unsigned5::new(process, record);
            let (caller, method, bci) = (stream.read()?, stream.read()?, stream.read()?);
            let (_locals, _operands) = (stream.read()?, stream.read()?);
            records.push(Record { method, bci, monitors: stream.read()? });
            if caller >= offset {
                return Err(DamageKind::BadFrame.because("an inlined method is its own caller"));
            }
            offset = caller;
        }
        Ok(Self { records, objects: member("PcDesc::_obj_decode_offset")? })
    }
}

impl NmethodTables {
    /// The `PcDesc` of the place `code_offset` bytes into the code, if there is one.
    pub(crate) fn pc_desc(&self, process: &Process, code_offset: u64) -> Decoded<Option<Address>> {
        let (key, row_bytes) = (process.offset("PcDesc::_pc_offset")?, process.size_of("PcDesc")?);
        let Range { start, end } = self.pc_descs;
        let count = end.since(start) / row_bytes.max(1);
        let found = find_row(&process.space, start + key, count, row_bytes, code_offset)?;
        Ok(found.map(|found| found - key))
    }
}
