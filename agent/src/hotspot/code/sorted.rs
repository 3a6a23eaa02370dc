//! The tables of compiled code, which are sorted by code offset and can have a row for each call.

use crate::damage::Decoded;
use crate::space::{Address, AddressSpace};

/// The first of `count` rows whose code offset is `wanted`. `first` is that field of the first row,
/// and so is the answer.
pub(super) fn find_row(
    space: &AddressSpace,
    first: Address,
    count: u64,
    row_bytes: u64,
    wanted: u64,
) -> Decoded<Option<Address>> {
    let (mut rows, mut found) = (0..count, None);
    while !rows.is_empty() {
        let middle = rows.start.midpoint(rows.end);
        let row = first.element(middle, row_bytes);
        let order = i64::from(space.i32(row)?).cmp(&(wanted as i64));
        found = order.is_eq().then_some(row).or(found);
        rows = if order.is_lt() { middle + 1..rows.end } else { rows.start..middle };
    }
    Ok(found)
}
