//! From a bytecode index to a source line.

use crate::damage::{DamageKind, Decoded};
use crate::hotspot::encoding::Unsigned5;
use crate::profile::Process;

const END: u8 = 0;
/// Two signed steps follow. Any other byte holds both: five bits of index and three of line.
const LONG_STEPS: u8 = 0xff;
/// A byte of an integer from this value up is followed by another.
const CONTINUES: u8 = 192;

/// Pairs of a bytecode index and the line that starts there, by index.
#[derive(Clone, Debug, Default)]
pub(super) struct LineTable(Vec<(u32, u32)>);

impl LineTable {
    pub(super) fn read(process: &Process, mut table: &[u8]) -> Decoded<Self> {
        let (mut rows, mut bci, mut line) = (Vec::new(), 0u32, 0u32);
        loop {
            let (bci_step, line_step) = match table.split_off_first().copied() {
                None => return Err(DamageKind::BadClass.because("a line table has no end")),
                Some(END) => break,
                Some(LONG_STEPS) => (signed(process, &mut table)?, signed(process, &mut table)?),
                Some(both) => (i32::from(both >> 3), i32::from(both & 7)),
            };
            bci = bci.wrapping_add_signed(bci_step);
            line = line.wrapping_add_signed(line_step);
            rows.push((bci, line));
        }
        rows.sort_by_key(|row| row.0);
        Ok(Self(rows))
    }

    /// Of the rows at one index, the JVM takes the first if that is the very index, and otherwise
    /// the last.
    pub(super) fn line(&self, bci: u32) -> Option<u32> {
        let (before, rest) = self.0.split_at(self.0.partition_point(|row| row.0 < bci));
        rest.first().filter(|row| row.0 == bci).or(before.last()).map(|row| row.1)
    }
}

/// Takes an UNSIGNED5 integer whose lowest bit is its sign.
fn signed(process: &Process, table: &mut &[u8]) -> Decoded<i32> {
    let value = Unsigned5::new(process, table).read()?;
    let high_bytes = table.iter().take(4).take_while(|&&byte| byte >= CONTINUES).count();
    *table = &table[high_bytes + 1..];
    Ok((value >> 1) as i32 ^ -((value & 1) as i32))
}
