//! From a bytecode index to a source line.

use super::method::{Method, has};
use crate::damage::{DamageKind, Decoded};
use crate::hotspot::Runtime;
use crate::hotspot::encoding::Unsigned5;

const END: u8 = 0;
/// Two signed steps follow. Any other byte holds both: five bits of index and three of line.
const LONG_STEPS: u8 = 0xff;
/// A byte of an integer from this value up is followed by another.
const CONTINUES: u8 = 192;

impl Runtime {
    /// The line of the bytecode at `bci`, if `method` has a line table.
    pub(crate) fn line(&self, method: &Method, bci: u32) -> Decoded<Option<u32>> {
        if method.tables & has::LINES == 0 {
            return Ok(None);
        }
        let line = self.code.lines.get((method.address, bci), || {
            let start = method.code + method.code_bytes.into();
            let rows = self.line_rows(&self.metered_bytes(start, method.end.since(start))?)?;
            // Rows come in any order. Of those at one index, the JVM takes the first if that is
            // the very index, and otherwise the last.
            let exact = rows.iter().find(|row| row.0 == bci);
            let before = || rows.iter().filter(|row| row.0 < bci).max_by_key(|row| row.0);
            Ok(exact.or_else(before).map(|row| row.1))
        });
        line.map(|line| *line)
    }

    /// Pairs of a bytecode index and the line that starts there.
    fn line_rows(&self, mut table: &[u8]) -> Decoded<Vec<(u32, u32)>> {
        let (mut rows, mut bci, mut line) = (Vec::new(), 0u32, 0u32);
        loop {
            let (bci_step, line_step) = match table.split_off_first().copied() {
                None => return Err(DamageKind::BadClass.because("a line table has no end")),
                Some(END) => return Ok(rows),
                Some(LONG_STEPS) => (self.signed(&mut table)?, self.signed(&mut table)?),
                Some(both) => (i32::from(both >> 3), i32::from(both & 7)),
            };
            bci = bci.wrapping_add_signed(bci_step);
            line = line.wrapping_add_signed(line_step);
            rows.push((bci, line));
        }
    }

    /// Takes an UNSIGNED5 integer whose lowest bit is its sign.
    fn signed(&self, table: &mut &[u8]) -> Decoded<i32> {
        let value = Unsigned5::new(&self.vm, table).read()?;
        let high_bytes = table.iter().take(4).take_while(|&&byte| byte >= CONTINUES).count();
        *table = &table[high_bytes + 1..];
        Ok((value >> 1) as i32 ^ -((value & 1) as i32))
    }
}
