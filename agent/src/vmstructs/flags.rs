//! The table of the JVM's `-XX` flags.

use rustc_hash::FxHashMap;

use super::VmStructs;
use crate::damage::{DamageKind, Decoded};
use crate::limits::MAX_TABLE_ROWS;
use crate::space::{Address, AddressSpace};

/// The address of each flag's value, by name.
pub(super) fn read(vm: &VmStructs, space: &AddressSpace) -> Decoded<FxHashMap<String, Address>> {
    // JDK 10 and older call the type Flag. Reading their flags lets us name their collector.
    let ty = if vm.has_type("Flag") { "Flag" } else { "JVMFlag" };
    let member = |name: &str| format!("{ty}::{name}");
    let (name, value) = (vm.offset(&member("_name"))?, vm.offset(&member("_addr"))?);
    let (table, stride) = (space.pointer(vm.address(&member("flags"))?)?, vm.size_of(ty)?);
    let count_at = vm.address(&member("numFlags"))?;
    let count = space.u64(count_at)?;
    if count > MAX_TABLE_ROWS {
        return Err(DamageKind::BadVmStructs.at(count_at, format!("the JVM claims {count} flags")));
    }
    // The last row only ends the table.
    let rows = (0..count.saturating_sub(1)).map(|index| table.element(index, stride));
    rows.map(|row| Ok((space.c_string(space.pointer(row + name)?)?, space.pointer(row + value)?)))
        .collect()
}
