"""Headers, sizes and fields of objects, and where a pointer leads. An address of 0 is null."""

from collections.abc import Sequence
from functools import cached_property

from decoder import GRANULE_SHIFT, Forwarding, GenerationalHeap, Vm

from .classes import Field, Klass, loaded_classes
from .encoding import flag

MIRROR, CHUNK = "java.lang.Class", "jdk.internal.vm.StackChunk"
KLASS_SHIFT = 42  # in a compact header
OBJECT_ARRAY = 0x80  # the top byte of a layout helper


class IndexedForwarding(Forwarding):
    """A trace asks for nearly every entry, so it pays to read them all at once."""

    @cached_property
    def moves(self) -> dict[int, int]:
        return dict(self.entries())

    def find(self, offset: int) -> int | None:
        return self.moves.get(offset)


class IndexedHeap(GenerationalHeap):
    def tables(self, granule_map: int) -> dict[int, Forwarding]:
        tables = super().tables(granule_map).items()
        return {granule: IndexedForwarding(**vars(table)) for granule, table in tables}


def is_colour(bits: int) -> bool:
    """Whether it has one remap bit, one mark bit of each generation, and one remembered bit."""
    groups = (0xF000, 0xC00, 0x300, 0x30)
    return bits & ~0xFFF0 == 0 and all((bits & group).bit_count() == 1 for group in groups)


class Objects:
    def __init__(self, vm: Vm) -> None:
        self.vm, self.core = vm, vm.core
        self.heap, self.classes = IndexedHeap(vm), loaded_classes(vm)
        self.pages = self.heap.granules(self.heap.page_table)
        self.alignment = vm.core.u32(flag(vm, "ObjectAlignmentInBytes"))
        is_compact = vm.core.u8(flag(vm, "UseCompactObjectHeaders"))
        is_narrow = vm.core.u8(flag(vm, "UseCompressedClassPointers"))
        self.header_size = 8 if is_compact else 12 if is_narrow else 16
        self.klass_base = vm.word("CompressedKlassPointers::_base")
        self.klass_shift = vm.core.u32(vm["CompressedKlassPointers::_shift"])

    def follow(self, pointer: int) -> int:
        """Where a coloured pointer leads."""
        offset = self.heap.resolve(pointer)
        return 0 if offset is None else self.heap.base + offset

    def load(self, slot: int) -> int:
        """The object in a field or a handle. A null handle has none."""
        return self.follow(self.core.u64(slot)) if slot else 0

    def is_plain(self, word: int) -> bool:
        return self.heap.base <= word < 2 * self.heap.base

    def resolve(self, word: int, colour: int) -> int:
        """Where a word of a stack leads. If it is a plain address, it is as old as `colour`."""
        if self.is_plain(word):
            word = word << 13 + self.heap.remap_index(colour) | colour
        return self.follow(word)

    def probe(self, word: int, colour: int) -> int:
        """As `resolve`, for a word that may be no reference at all."""
        if not self.is_plain(word):
            if not is_colour(word & 0xFFEF | 0x20):
                return 0
            if not self.is_plain(word >> 13 + self.heap.remap_index(word)):
                return 0
        address = self.resolve(word, colour)
        return address if self.is_object(address) else 0

    def is_object(self, address: int) -> bool:
        offset = address - self.heap.base
        page = self.pages.get(offset >> GRANULE_SHIFT)
        if not page or offset % self.alignment or offset >= self.vm.word("ZPage::_top", page):
            return False
        return self.klass_address(address) in self.classes

    def klass_address(self, address: int) -> int:
        word = self.core.u64(address + self.header_size - 8)
        if self.header_size == 16:
            return word
        narrow = word >> (KLASS_SHIFT if self.header_size == 8 else 32)
        return self.klass_base + (narrow << self.klass_shift)

    def klass(self, address: int) -> Klass:
        return self.classes[self.klass_address(address)]

    def value(self, address: int, field: Field) -> int:
        """The bits of a primitive field, or the object in any other."""
        bits = int.from_bytes(self.core.read(address + field.offset, field.size), "little")
        return self.follow(bits) if field.is_reference else bits

    def get(self, address: int, name: str) -> int:
        return self.value(address, self.klass(address).field(name))

    def elements(self, array: int) -> range:
        """The offset of each element."""
        helper, length = self.klass(array).helper, self.core.u32(array + self.header_size)
        first, step = helper >> 16 & 0xFF, 1 << (helper & 0x3F)
        return range(first, first + length * step, step)

    def string(self, address: int) -> str:
        array = self.get(address, "value")
        span = self.elements(array)
        text = self.core.read(array + span.start, len(span)) if span else b""
        return text.decode("utf-16-le" if self.get(address, "coder") else "latin-1", "replace")

    def mirror(self, klass: Klass) -> int:
        return self.load(klass.word("Klass::_java_mirror"))

    def loader(self, klass: Klass) -> int:
        data = klass.word("Klass::_class_loader_data")
        return self.load(self.vm.word("ClassLoaderData::_class_loader", data))

    def shape(self, address: int, klass: Klass) -> tuple[int, Sequence[int]]:
        """The size of an object, and the offsets of its references other than those in frames."""
        offsets: Sequence[int]
        if klass.is_array:
            span = self.elements(address)
            size, offsets = span.stop, span if klass.helper >> 24 == OBJECT_ARRAY else ()
        else:
            size, offsets = klass.instance_size, klass.references
        if klass.name == MIRROR:
            # The static fields follow, references first.
            count = self.get(address, "static_oop_field_count")
            offsets = [*offsets, *range(size, size + 8 * count, 8)]
            size = 8 * self.get(address, "oop_size")
        elif klass.name == CHUNK:
            # The stack area follows, and a bit for each of its words.
            words = self.get(address, "size")
            size += 8 * (words + (words + 63) // 64)
        return size + -size % self.alignment, offsets
