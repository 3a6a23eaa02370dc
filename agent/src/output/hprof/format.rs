//! HPROF's tags and framing. Numbers are big-endian, and an id is eight bytes.

use crate::hotspot::class::BasicType;

/// The format's name, the size of an id, and a time of zero: a core does not say when it was taken.
pub(super) const FILE_HEADER: &[u8] = b"JAVA PROFILE 1.0.2\0\0\0\0\x08\0\0\0\0\0\0\0\0";

/// The serial number of the empty stack trace, which stands for every object's allocation site.
pub(super) const NO_TRACE: u32 = 1;

/// Bytes in a record's tag, time and length.
pub(super) const RECORD_HEADER: usize = 9;

/// Bytes in an instance's item before its values. That of an array has no more before its elements.
pub(super) const ITEM_HEADER: usize = 25;

/// The kinds of top-level record.
pub(super) mod record {
    pub const STRING: u8 = 0x01;
    pub const LOAD_CLASS: u8 = 0x02;
    pub const STACK_FRAME: u8 = 0x04;
    pub const STACK_TRACE: u8 = 0x05;
    pub const HEAP_SEGMENT: u8 = 0x1c;
    pub const HEAP_END: u8 = 0x2c;
}

/// The kinds of item in a heap segment.
pub(super) mod item {
    pub const ROOT_UNKNOWN: u8 = 0xff;
    pub const ROOT_JNI_GLOBAL: u8 = 0x01;
    pub const ROOT_JNI_LOCAL: u8 = 0x02;
    pub const ROOT_JAVA_FRAME: u8 = 0x03;
    pub const ROOT_NATIVE_STACK: u8 = 0x04;
    pub const ROOT_STICKY_CLASS: u8 = 0x05;
    pub const ROOT_THREAD_OBJECT: u8 = 0x08;
    pub const CLASS: u8 = 0x20;
    pub const INSTANCE: u8 = 0x21;
    pub const OBJECT_ARRAY: u8 = 0x22;
    pub const PRIMITIVE_ARRAY: u8 = 0x23;
}

pub(super) fn type_code(element: BasicType) -> u8 {
    match element {
        BasicType::Reference => 2,
        BasicType::Boolean => 4,
        BasicType::Char => 5,
        BasicType::Float => 6,
        BasicType::Double => 7,
        BasicType::Byte => 8,
        BasicType::Short => 9,
        BasicType::Int => 10,
        BasicType::Long => 11,
    }
}

/// Bytes in an array's item before its elements: tag, id, trace, length, and its class or type.
pub(super) fn array_header_bytes(element: BasicType) -> u64 {
    1 + 8 + 4 + 4 + if element == BasicType::Reference { 8 } else { 1 }
}

/// An item cannot span segments, whose length has 32 bits. The JVM keeps this many elements too.
pub(super) fn max_array_length(element: BasicType) -> u32 {
    ((u64::from(u32::MAX) - array_header_bytes(element)) / element.bytes()) as u32
}

/// Appends HPROF's values to a buffer.
pub(super) trait Put {
    fn bytes(&mut self, bytes: &[u8]) -> &mut Self;

    #[inline]
    fn u8(&mut self, value: u8) -> &mut Self {
        self.bytes(&[value])
    }

    #[inline]
    fn u16(&mut self, value: u16) -> &mut Self {
        self.bytes(&value.to_be_bytes())
    }

    #[inline]
    fn u32(&mut self, value: u32) -> &mut Self {
        self.bytes(&value.to_be_bytes())
    }

    #[inline]
    fn id(&mut self, id: u64) -> &mut Self {
        self.bytes(&id.to_be_bytes())
    }

    /// The low bytes of `bits`, as many as `element` has.
    #[inline]
    fn value(&mut self, element: BasicType, bits: u64) -> &mut Self {
        match element.bytes() {
            1 => self.u8(bits as u8),
            2 => self.u16(bits as u16),
            4 => self.u32(bits as u32),
            _ => self.id(bits),
        }
    }

    /// Starts an instance whose values have `bytes` bytes.
    fn instance_header(&mut self, id: u64, class: u64, bytes: u32) -> &mut Self {
        self.u8(item::INSTANCE).id(id).u32(NO_TRACE).id(class).u32(bytes)
    }

    /// Starts an array. Only one of references names its class.
    fn array_header(&mut self, id: u64, length: u32, element: BasicType, class: u64) -> &mut Self {
        if element == BasicType::Reference {
            self.u8(item::OBJECT_ARRAY).id(id).u32(NO_TRACE).u32(length).id(class)
        } else {
            self.u8(item::PRIMITIVE_ARRAY).id(id).u32(NO_TRACE).u32(length).u8(type_code(element))
        }
    }

    /// Starts a record whose body has `length` bytes.
    fn record(&mut self, tag: u8, length: u32) -> &mut Self {
        self.u8(tag).u32(0).u32(length)
    }
}

impl Put for Vec<u8> {
    #[inline]
    fn bytes(&mut self, bytes: &[u8]) -> &mut Self {
        self.extend_from_slice(bytes);
        self
    }
}

impl Put for &mut [u8] {
    #[inline(always)]
    fn bytes(&mut self, bytes: &[u8]) -> &mut Self {
        let (front, rest) = std::mem::take(self).split_at_mut(bytes.len());
        front.copy_from_slice(bytes);
        *self = rest;
        self
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_array_is_cut_to_the_most_that_a_record_holds() {
        // The lengths that the JVM names in its own warning.
        assert_eq!(max_array_length(BasicType::Long), 536_870_909);
        assert_eq!(max_array_length(BasicType::Int), 1_073_741_819);
        assert_eq!(max_array_length(BasicType::Reference), 536_870_908);
        assert!(max_array_length(BasicType::Byte) > i32::MAX as u32);
    }
}
