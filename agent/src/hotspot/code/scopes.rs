//! Debug information: which Java methods one compiled frame stands for.

use std::ops::Range;
use std::sync::Arc;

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
    let mut offset = innermost_scope(process, budget, &tables.pc_descs, pc.since(blob.code))?;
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
fn innermost_scope(
    process: &Process,
    budget: &Budget,
    places: &Range<Address>,
    code_offset: u64,
) -> Decoded<u32> {
    let table = process.space.metered(budget, places.start, places.end.since(places.start))?;
    let pc_field = process.offset("PcDesc::_pc_offset")?;
    let scope_field = process.offset("PcDesc::_scope_decode_offset")?;
    let int =
        |row: &[u8], at: u64| Some(i32::from_le_bytes(*row.get(at as usize..)?.first_chunk()?));
    let mut rows = table.chunks_exact(process.size_of("PcDesc")? as usize);
    let row = rows.find(|row| int(row, pc_field).map(i64::from) >= Some(code_offset as i64));
    Ok(row.and_then(|row| int(row, scope_field)).unwrap_or(0) as u32)
}
