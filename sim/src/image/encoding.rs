//! HotSpot's variable-length encodings.

use crate::layout::Profile;

/// A stream of UNSIGNED5 numbers.
pub(super) struct Unsigned5 {
    pub bytes: Vec<u8>,
    /// Byte values below this never occur. From JDK 20 on, 0 is kept free to end a stream.
    excluded: u32,
}

impl Unsigned5 {
    pub(super) fn new(profile: &Profile) -> Self {
        Self { bytes: Vec::new(), excluded: u32::from(profile.has_field_stream()) }
    }

    pub(super) fn push(&mut self, mut value: u32) {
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
    pub(super) fn push_signed(&mut self, value: i32) {
        self.push((value << 1 ^ value >> 31) as u32);
    }
}

/// `text` as a class file spells it: no zero bytes, and each half of a surrogate pair on its own.
pub(super) fn modified_utf8(text: &str) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(text.len());
    for unit in text.encode_utf16() {
        let tail = |shift: u32| 0x80 | (unit >> shift) as u8 & 0x3f;
        match unit {
            1..0x80 => bytes.push(unit as u8),
            0 | 0x80..0x800 => bytes.extend([0xc0 | (unit >> 6) as u8, tail(0)]),
            _ => bytes.extend([0xe0 | (unit >> 12) as u8, tail(6), tail(0)]),
        }
    }
    bytes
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

    #[test]
    fn nul_and_surrogates_are_spelled_as_in_class_files() {
        assert_eq!(modified_utf8("a\0é😀"), b"a\xc0\x80\xc3\xa9\xed\xa0\xbd\xed\xb8\x80");
    }
}
