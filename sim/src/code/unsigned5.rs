//! HotSpot's variable-length numbers.

use crate::layout::profile::{PackedBytes, Profile};

/// A stream of UNSIGNED5 numbers.
pub(crate) struct Unsigned5 {
    pub bytes: Vec<u8>,
    /// Byte values below this never occur. From JDK 20 on, 0 is kept free to end a stream.
    excluded: u32,
}

impl Unsigned5 {
    pub fn new(profile: &Profile) -> Self {
        Self {
            bytes: Vec::new(),
            excluded: u32::from(profile.packed_bytes == PackedBytes::WithoutZero),
        }
    }

    pub fn push(&mut self, mut value: u32) {
        const CONTINUING: u32 = 64;
        const MAX_BYTES: usize = 5;
        let ending = 256 - CONTINUING - self.excluded;
        for _ in 1..MAX_BYTES {
            let Some(rest) = value.checked_sub(ending) else { break };
            self.bytes.push((self.excluded + ending + rest % CONTINUING) as u8);
            value = rest / CONTINUING;
        }
        self.bytes.push((self.excluded + value) as u8);
    }

    /// Appends a number with its sign in the lowest bit.
    pub fn push_signed(&mut self, value: i32) {
        self.push((value << 1 ^ value >> 31) as u32);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::layout::Layout;

    #[test]
    fn unsigned5_sums_to_its_value() {
        for (layout, excluded) in [(Layout::Jdk17, 0), (Layout::Jdk21, 1)] {
            for value in [0, 190, 191, 192, 12_414, 12_415, 1 << 20, u32::MAX] {
                let mut stream = Unsigned5::new(layout.profile());
                stream.push(value);
                let digits = stream.bytes.iter().rev().map(|&byte| u64::from(byte) - excluded);
                assert_eq!(digits.fold(0, |sum, digit| sum * 64 + digit), u64::from(value));
                let (_, continuing) = stream.bytes.split_last().unwrap();
                assert!(continuing.iter().all(|&byte| byte >= 192));
            }
        }
    }
}
