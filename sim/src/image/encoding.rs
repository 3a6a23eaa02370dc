//! Text as HotSpot stores it.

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

    #[test]
    fn nul_and_surrogates_are_spelled_as_in_class_files() {
        assert_eq!(modified_utf8("a\0é😀"), b"a\xc0\x80\xc3\xa9\xed\xa0\xbd\xed\xb8\x80");
    }
}
