//! The small encodings that HotSpot's metadata is made of: symbols, arrays and packed integers.

use std::borrow::Cow;

use crate::damage::{Damage, DamageKind, Decoded};
use crate::profile::Process;
use crate::space::{Address, AddressSpace};

/// Reads `Symbol`s, HotSpot's interned strings.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Symbols {
    length: u64,
    body: u64,
}

impl Symbols {
    pub(crate) fn new(process: &Process) -> Decoded<Self> {
        let body = process.offset("Symbol::_body")?;
        Ok(Self { length: process.offset("Symbol::_length")?, body })
    }

    /// The symbol's bytes, in modified UTF-8.
    pub(crate) fn bytes(self, space: &AddressSpace, symbol: Address) -> Decoded<Cow<'_, [u8]>> {
        Ok(space.bytes(symbol + self.body, space.u16(symbol + self.length)?.into())?)
    }

    /// The symbol's text. Java allows half a surrogate pair, which becomes U+FFFD.
    pub(crate) fn text(self, space: &AddressSpace, symbol: Address) -> Decoded<String> {
        let bytes = self.bytes(space, symbol)?;
        // Modified UTF-8 spells NUL in two bytes.
        if bytes.contains(&0) {
            return Err(DamageKind::BadClass.because(format!("the symbol at {symbol} holds zeros")));
        }
        Ok(str::from_utf8(&bytes)
            .map_or_else(|_| String::from_utf16_lossy(&utf16(&bytes)), String::from))
    }

    /// As [`Self::text`], for a name or a descriptor, which is never empty.
    pub(crate) fn name(self, space: &AddressSpace, symbol: Address) -> Decoded<String> {
        let blank = || DamageKind::BadClass.because(format!("the name at {symbol} is blank"));
        Some(self.text(space, symbol)?).filter(|name| !name.is_empty()).ok_or_else(blank)
    }
}

/// Modified UTF-8 spells each UTF-16 unit by itself, in up to three bytes.
fn utf16(bytes: &[u8]) -> Vec<u16> {
    let low = |byte: u8, bits: u32| u16::from(byte) % (1 << bits);
    let unit = |spelling: &[u8]| match *spelling {
        [only @ ..0x80] => only.into(),
        [first @ 0xc0..0xe0, last] => low(first, 5) << 6 | low(last, 6),
        [first @ 0xe0..0xf0, middle, last] => {
            low(first, 4) << 12 | low(middle, 6) << 6 | low(last, 6)
        }
        _ => char::REPLACEMENT_CHARACTER as u16,
    };
    bytes.chunk_by(|_, next| next >> 6 == 0b10).map(unit).collect()
}

/// The elements of the `Array<T>` at `array`, each of `element_bytes`. Null is an empty array.
pub(crate) fn array_bytes(
    space: &AddressSpace,
    array: Address,
    element_bytes: u64,
) -> Decoded<Cow<'_, [u8]>> {
    if array.is_null() {
        return Ok(Cow::Borrowed(&[]));
    }
    // A 32-bit length, then the elements at their own alignment. A negative length reads as absent.
    let data = array + if element_bytes < 8 { 4 } else { 8 };
    Ok(space.bytes(data, u64::from(space.u32(array)?) * element_bytes)?)
}

/// `bytes` in pieces of 16 bits.
pub(crate) fn u16s(bytes: &[u8]) -> Vec<u16> {
    bytes.as_chunks().0.iter().map(|pair| u16::from_le_bytes(*pair)).collect()
}

/// Reads UNSIGNED5 integers: one to five bytes each, the last of which is low.
#[derive(Clone, Debug)]
pub(crate) struct Unsigned5<'a> {
    bytes: &'a [u8],
    /// Later releases write no byte that is zero.
    excluded: u8,
}

impl<'a> Unsigned5<'a> {
    pub(crate) fn new(process: &Process, bytes: &'a [u8]) -> Self {
        Self { bytes, excluded: process.profile.hotspot.lowest_packed_byte }
    }

    /// A byte that stands for itself, as a boolean does.
    pub(crate) fn byte(&mut self) -> Decoded<u8> {
        self.bytes.split_off_first().copied().ok_or_else(ends_early)
    }

    /// How many of its bytes have yet to be read.
    pub(crate) fn bytes_left(&self) -> usize {
        self.bytes.len()
    }

    pub(crate) fn read(&mut self) -> Decoded<u32> {
        const FIRST_HIGH_BYTE: u8 = 192;
        let mut value = 0u32;
        for position in 0..5 {
            let Some((&byte, rest)) =
                self.bytes.split_first().filter(|(byte, _)| **byte >= self.excluded)
            else {
                return Err(ends_early());
            };
            self.bytes = rest;
            value = value.wrapping_add(u32::from(byte - self.excluded) << (6 * position));
            if byte < FIRST_HIGH_BYTE {
                break;
            }
        }
        Ok(value)
    }
}

fn ends_early() -> Damage {
    DamageKind::BadClass.because("a stream of packed integers ends early")
}

#[cfg(test)]
mod tests {
    use super::Unsigned5;

    #[test]
    fn unsigned5_differs_by_the_excluded_byte() {
        let read = |excluded, bytes| Unsigned5 { bytes, excluded }.read().ok();
        assert_eq!(read(0, &[191]), Some(191));
        assert_eq!(read(0, &[192, 1]), Some(256));
        assert_eq!(read(1, &[191]), Some(190));
        assert_eq!(read(1, &[192, 1]), Some(191));
        assert_eq!(read(1, &[0]), None);
        assert_eq!(read(0, &[255]), None);
    }
}
