//! Debug information: which Java methods one compiled frame stands for.

use std::ops::Range;
use std::sync::Arc;

use super::blob::Fields;
use super::{Blob, Method};
use crate::damage::{DamageKind, Decoded};
use crate::hotspot::Runtime;
use crate::hotspot::encoding::Unsigned5;
use crate::space::Address;

/// One activation of a Java method.
#[derive(Clone, Debug)]
pub(crate) struct Scope {
    pub method: Arc<Method>,
    /// A native method has none.
    pub bci: Option<u32>,
}

/// An nmethod's tables. From JDK 23 on they lie outside the code cache.
struct Tables {
    /// `PcDesc`s, which lead from a code offset to a scope.
    places: Range<Address>,
    scopes: Address,
}

impl Tables {
    fn of(fields: Fields<'_>) -> Decoded<Self> {
        if !fields.vm.has_field("nmethod::_immutable_data") {
            return Ok(Self {
                places: fields.within("nmethod::_scopes_pcs_offset")?
                    ..fields.within("nmethod::_dependencies_offset")?,
                scopes: fields.pointer("nmethod::_scopes_data_begin")?,
            });
        }
        let data = fields.pointer("nmethod::_immutable_data")?;
        let scopes = data + fields.number("nmethod::_scopes_data_offset")?;
        Ok(Self { places: data + fields.number("nmethod::_scopes_pcs_offset")?..scopes, scopes })
    }
}

impl Runtime {
    /// The activations at `pc` in `blob`, which is `method` compiled: the innermost inlined one
    /// first. Between two recorded places it gives the next, which is near but may not be right.
    pub(crate) fn scopes(
        &self,
        blob: &Blob,
        method: &Arc<Method>,
        pc: Address,
    ) -> Decoded<Arc<Vec<Scope>>> {
        self.code.scopes.get(pc, || {
            let scopes = if method.is_native { Vec::new() } else { self.read_scopes(blob, pc)? };
            let unplaced = || vec![Scope { method: method.clone(), bci: None }];
            Ok(if scopes.is_empty() { unplaced() } else { scopes })
        })
    }

    fn read_scopes(&self, blob: &Blob, pc: Address) -> Decoded<Vec<Scope>> {
        let fields = self.blob_fields(blob);
        let (tables, methods) = (Tables::of(fields)?, fields.metadata()?);
        let mut scopes = Vec::new();
        let mut offset = self.innermost_scope(&tables.places, pc.since(blob.code))?;
        while offset != 0 {
            self.code.budget.spend(size_of::<Scope>() as u64)?;
            let record = self.vm.space.run(tables.scopes + offset.into())?;
            let mut stream = Unsigned5::new(&self.vm, record);
            // The method and the bytecode index both count from 1. Index 0 is the method's entry.
            let (caller, method, bci) = (stream.read()?, stream.read()?, stream.read()?);
            let method = self.method(self.vm.space.pointer(methods.word(method.into()) - 8)?)?;
            scopes.push(Scope { method, bci: Some(bci.saturating_sub(1)) });
            if caller >= offset {
                return Err(DamageKind::BadFrame.because("an inlined method is its own caller"));
            }
            offset = caller;
        }
        Ok(scopes)
    }

    /// The offset of the scope's record, or 0.
    fn innermost_scope(&self, places: &Range<Address>, code_offset: u64) -> Decoded<u32> {
        let table = self.metered_bytes(places.start, places.end.since(places.start))?;
        let pc_field = self.vm.offset("PcDesc::_pc_offset")?;
        let scope_field = self.vm.offset("PcDesc::_scope_decode_offset")?;
        let int =
            |row: &[u8], at: u64| Some(i32::from_le_bytes(*row.get(at as usize..)?.first_chunk()?));
        let mut rows = table.chunks_exact(self.vm.size_of("PcDesc")? as usize);
        let row = rows.find(|row| int(row, pc_field).map(i64::from) >= Some(code_offset as i64));
        Ok(row.and_then(|row| int(row, scope_field)).unwrap_or(0) as u32)
    }
}
