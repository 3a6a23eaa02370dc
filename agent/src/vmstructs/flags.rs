//! The table of the JVM's `-XX` flags.

use rustc_hash::FxHashMap;

use super::VmStructs;
use crate::damage::{DamageKind, Decoded};
use crate::limits::MAX_TABLE_ROWS;
use crate::space::{Address, AddressSpace};

/// JDK 10 and older call the type Flag. Reading their flags lets us name their collector.
fn type_name(vm: &VmStructs) -> &'static str {
    if vm.has_type("Flag") { "Flag" } else { "JVMFlag" }
}

/// The address of each flag's row.
pub(super) fn rows(
    vm: &VmStructs,
    space: &AddressSpace,
) -> Decoded<impl Iterator<Item = Address> + use<>> {
    let ty = type_name(vm);
    let (table, stride) = (space.pointer(vm.address(&format!("{ty}::flags"))?)?, vm.size_of(ty)?);
    let count_at = vm.address(&format!("{ty}::numFlags"))?;
    let count = space.u64(count_at)?;
    if count > MAX_TABLE_ROWS {
        return Err(DamageKind::BadVmStructs.at(count_at, format!("the JVM claims {count} flags")));
    }
    // The last row only ends the table.
    Ok((0..count.saturating_sub(1)).map(move |index| table.element(index, stride)))
}

/// The address of each flag's value, by name.
pub(super) fn read(vm: &VmStructs, space: &AddressSpace) -> Decoded<FxHashMap<String, Address>> {
    let offset = |member: &str| vm.offset(&format!("{}::{member}", type_name(vm)));
    let (name, value) = (offset("_name")?, offset("_addr")?);
    rows(vm, space)?
        .map(|row| Ok((space.c_string(space.pointer(row + name)?)?, space.pointer(row + value)?)))
        .collect()
}
