//! The small encodings that HotSpot's metadata is made of: symbols, arrays and packed integers.

use std::borrow::Cow;

use crate::damage::{DamageKind, Decoded};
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

    pub(crate) fn text(self, space: &AddressSpace, symbol: Address) -> Decoded<String> {
        let bytes = self.bytes(space, symbol)?;
        Ok(cesu8::from_java_cesu8(&bytes)
            .unwrap_or_else(|_| String::from_utf8_lossy(&bytes))
            .into_owned())
    }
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

    pub(crate) fn read(&mut self) -> Decoded<u32> {
        const FIRST_HIGH_BYTE: u8 = 192;
        let mut value = 0u32;
        for position in 0..5 {
            let Some((&byte, rest)) =
                self.bytes.split_first().filter(|(byte, _)| **byte >= self.excluded)
            else {
                return Err(DamageKind::BadClass.because("a stream of packed integers ends early"));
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
