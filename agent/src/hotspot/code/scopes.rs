//! Debug information: which Java methods one compiled frame stands for.

use std::ops::Range;
use std::sync::Arc;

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
    let mut scopes = Vec::new();
    let mut offset = innermost_scope(process, &tables.pc_descs, pc.since(blob.code))?;
    while offset != 0 {
        budget.spend(size_of::<Scope>() as u64)?;
        let record = process.space.run(tables.scopes + offset.into())?;
        let mut stream = Unsigned5::new(process, record);
        // The method and the bytecode index both count from 1. Index 0 is the method's entry.
        let (caller, method, bci) = (stream.read()?, stream.read()?, stream.read()?);
        let method =
            methods.at(process.space.pointer(tables.metadata.word(method.into()) - 8)?)?;
        scopes.push(Scope { method, bci: Some(bci.saturating_sub(1)) });
        if caller >= offset {
            return Err(DamageKind::BadFrame.because("an inlined method is its own caller"));
        }
        offset = caller;
    }
    Ok(scopes)
}

/// The offset of the scope's record, or 0.
fn innermost_scope(process: &Process, places: &Range<Address>, code_offset: u64) -> Decoded<u32> {
    let (key, row_bytes) = (process.offset("PcDesc::_pc_offset")?, process.size_of("PcDesc")?);
    let count = places.end.since(places.start) / row_bytes.max(1);
    let scope = process.offset("PcDesc::_scope_decode_offset")?;
    let row = find_row(&process.space, places.start + key, count, row_bytes, code_offset)?;
    Ok(row.map_or(Ok(0), |row| process.space.u32(row - key + scope))?)
}
