#!/usr/bin/env python3
"""A small decoder of ZGC cores, to copy from. Standard library only.

It reads the totals, pages, forwarding tables and off-stack roots of JDK 17 (one generation) and
JDK 25 (two generations) on x86-64, and prints them as a report:

    zgc-conformance run --decoder 'python3 decoder.py {core}' --layout jdk17,jdk25 \\
        --sections heap,pages,forwarding,roots \\
        --root-kinds jni-global,vm-global,weak,class-loader

It refuses a core in which it sees damage. `zgc-conformance fuzz` shows what it still misses.
"""

import bisect
import itertools
import json
import mmap
import struct
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

Json = dict[str, Any]

GRANULE_SHIFT = 21
MAX_GRANULES, MAX_PARTITIONS = 1 << 24, 1024
MAX_SHARED = 1 << 24  # segments can share their bytes, so a table may be longer than the file
PAGE_KINDS = ("small", "medium", "large")
PHASES = ("mark", "mark-complete", "relocate")
PT_LOAD, PT_DYNAMIC, PT_NOTE, PF_W = 1, 2, 4, 2
NT_FILE, DT_STRTAB, DT_SYMTAB = 0x46494C45, 5, 6
PROGRAM_HEADER = "<IIQQQQQQ"  # type, flags, offset, address, -, file size, memory size, -


class Refusal(Exception):
    """The core cannot be decoded, for the reason given."""


# What Python raises where a wild number indexes, unpacks or divides something.
DAMAGE = (LookupError, ValueError, ArithmeticError, StopIteration, struct.error)


def require(condition: object, what: str) -> None:
    if not condition:
        raise Refusal(f"the core is damaged, in {what}")


class Core:
    """The memory of the dead process."""

    def __init__(self, path: str) -> None:
        with open(path, "rb") as file:
            if file.read(4) != b"\x7fELF":
                raise Refusal("not an ELF file")
            self.data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        table, count = struct.unpack_from("<32xQ16xH", self.data)
        headers = list(struct.iter_unpack(PROGRAM_HEADER, self.data[table : table + 56 * count]))
        require(all(h[2] + h[5] <= len(self.data) for h in headers if h[5]), "its length")
        require(all(h[5] <= h[6] for h in headers if h[0] == PT_LOAD), "a segment's size")
        self.segments = sorted((h[3], h[5], h[2]) for h in headers if h[0] == PT_LOAD)
        pairs = itertools.pairwise(self.segments)
        require(all(a[0] + a[1] <= b[0] for a, b in pairs), "the addresses of its segments")
        self.notes = b"".join(self.data[h[2] : h[2] + h[5]] for h in headers if h[0] == PT_NOTE)

    def read(self, address: int, size: int) -> bytes:
        require(0 <= size <= len(self.data) + MAX_SHARED, "the length of a table")
        start, stored, at = self.segments[bisect.bisect(self.segments, (address + 1,)) - 1]
        if not start <= address < start + stored:
            raise Refusal(f"the core holds no memory at {address:#x}")
        here = min(size, start + stored - address)
        found = self.data[at + address - start : at + address - start + here]
        return found + self.read(address + here, size - here) if here < size else found

    def u8(self, address: int) -> int:
        return self.read(address, 1)[0]

    def u32(self, address: int) -> int:
        return int.from_bytes(self.read(address, 4), "little")

    def u64(self, address: int) -> int:
        return int.from_bytes(self.read(address, 8), "little")

    def words(self, address: int, count: int) -> list[int]:
        return memoryview(self.read(address, 8 * count)).cast("Q").tolist() if count else []

    def string(self, address: int) -> str:
        text = b""
        while b"\0" not in text:  # up to an aligned end, so as not to run out of the segment
            text += self.read(address + len(text), 64 - (address + len(text)) % 64)
        return text.partition(b"\0")[0].decode("latin-1")

    def load_address(self, library: bytes) -> int:
        at = 0
        while at < len(self.notes):
            name_size, size, kind = struct.unpack_from("<III", self.notes, at)
            body = at + 12 + (name_size + 3 & ~3)
            if kind == NT_FILE:
                (count,) = struct.unpack_from("<Q", self.notes, body)
                paths = self.notes[body + 16 + 24 * count : body + size].split(b"\0")
                for i, path in enumerate(paths):
                    if path.endswith(library):
                        return int(struct.unpack_from("<Q", self.notes, body + 16 + 24 * i)[0])
            at = body + (size + 3 & ~3)
        raise Refusal(f"the process had no {library.decode()}")


class Vm:
    """What libjvm.so says about its own structures: the vmStructs tables."""

    def __init__(self, core: Core) -> None:
        self.core = core
        base = core.load_address(b"libjvm.so")
        table, count = struct.unpack("<32xQ16xH", core.read(base, 58))
        headers = list(struct.iter_unpack(PROGRAM_HEADER, core.read(base + table, 56 * count)))
        self.data = [(base + h[3], h[6]) for h in headers if h[0] == PT_LOAD and h[1] & PF_W]
        dynamic = next(core.read(base + h[3], h[5]) for h in headers if h[0] == PT_DYNAMIC)
        tags = dict(struct.iter_unpack("<QQ", dynamic))
        symbols = core.read(tags[DT_SYMTAB], (tags[DT_STRTAB] - tags[DT_SYMTAB]) // 24 * 24)
        self.symbols = {
            core.string(tags[DT_STRTAB] + name): base + value
            for name, value in struct.iter_unpack("<I4xQ8x", symbols)
        }
        # A field's offset, or a static field's address.
        self.fields = {
            f"{core.string(core.u64(owner))}::{core.string(core.u64(name))}": core.u64(
                address if core.u32(static) else offset
            )
            for owner, name, static, offset, address in self.rows(
                "Struct", "TypeName", "FieldName", "IsStatic", "Offset", "Address"
            )
        }
        self.sizes = {
            core.string(core.u64(name)): core.u64(size)
            for name, size in self.rows("Type", "TypeName", "Size")
        }

    def rows(self, table: str, *columns: str) -> Iterator[list[int]]:
        """The address of each column, in each row. A null in the first column ends the table."""

        def variable(suffix: str) -> int:
            return self.core.u64(self.symbols[f"gHotSpotVM{table}{suffix}"])

        offsets = [variable(f"Entry{column}Offset") for column in columns]
        stride = variable("EntryArrayStride")
        require(max(offsets) < stride, "vmStructs")
        for row in itertools.count(variable("s"), stride):
            if not self.core.u64(row + offsets[0]):
                return
            yield [row + offset for offset in offsets]

    def __getitem__(self, field: str) -> int:
        return self.fields[field]

    def word(self, field: str, holder: int = 0) -> int:
        return self.core.u64(holder + self[field])


def hash32(index: int) -> int:
    h = (32767 * index - 1) & 0xFFFFFFFF
    h = ((h ^ h >> 12) * 5) & 0xFFFFFFFF
    h = ((h ^ h >> 4) * 2057) & 0xFFFFFFFF
    return h ^ h >> 16


@dataclass
class Forwarding:
    """Where the objects of one page went. The page itself may be long gone."""

    start: int
    size: int
    shift: int
    slots: list[int]

    @staticmethod
    def unpack(entry: int) -> tuple[int, int]:
        """The object's index in its old page, and its new offset. Bit 0 says the slot is used."""
        return entry >> 46, entry >> 1 & (1 << 45) - 1

    def entries(self) -> Iterator[tuple[int, int]]:
        for index, to in (self.unpack(entry) for entry in self.slots if entry & 1):
            yield self.start + (index << self.shift), to

    def find(self, offset: int) -> int | None:
        wanted = (offset - self.start) >> self.shift
        first = hash32(wanted) % len(self.slots)
        for entry in self.slots[first:] + self.slots[:first]:
            index, to = self.unpack(entry)
            if not entry & 1:
                break
            if index == wanted:
                return to
        return None


@dataclass
class Generation:
    name: str
    phase: int
    seqnum: int
    tables: dict[int, Forwarding]  # by granule

    def forward(self, offset: int) -> int:
        """Where the object is now. One lookup is final, and without an entry it has not moved."""
        table = self.tables.get(offset >> GRANULE_SHIFT)
        moved = table.find(offset) if table else None
        return offset if moved is None else moved


class Heap:
    """What both ZGCs have in common."""

    generations: list[Generation]
    good_mask: int
    live_map: int  # bytes from ZPage::_top to the live map's sequence number; not exported

    def __init__(self, vm: Vm) -> None:
        self.vm, self.core = vm, vm.core
        self.heap = vm.word("Universe::_collectedHeap") + vm["ZCollectedHeap::_heap"]
        self.allocator = self.heap + vm["ZHeap::_page_allocator"]
        self.page_table = self.heap + vm["ZHeap::_page_table"]
        # The constant of this name reads 0.
        self.offset_mask = self.core.u64(self.global_address("ZAddressOffsetMask"))
        self.base = self.offset_mask + 1
        require(self.base.bit_count() == 1 and self.base >> GRANULE_SHIFT, "the offset mask")
        self.in_page_table = self.granules(self.page_table)

    def resolve(self, pointer: int) -> int | None:
        """The current offset of the object that a coloured pointer leads to, or None for null."""
        raise NotImplementedError

    def extent(self, virtual: int) -> tuple[int, int]:
        """The start and size of a ZVirtualMemory."""
        raise NotImplementedError

    def total(self, field: str) -> int:
        raise NotImplementedError

    def owner(self, page: int) -> tuple[Generation, Json]:
        """The generation of a page, and what else the layout says of it."""
        raise NotImplementedError

    def global_address(self, name: str) -> int:
        instance = self.vm.word("ZGlobalsForVMStructs::_instance_p")
        return self.vm.word(f"ZGlobalsForVMStructs::_{name}", instance)

    def granules(self, granule_map: int) -> dict[int, int]:
        """The slots in use of a granule map, which is a count and an array."""
        count, array = self.core.words(granule_map, 2)
        require(0 < count <= MAX_GRANULES, "a granule map")
        used: dict[int, int] = {}
        for first in range(0, count, 512):  # a huge heap has millions, nearly all empty
            run = self.core.read(array + 8 * first, 8 * min(512, count - first))
            if run != bytes(len(run)):
                slots = enumerate(memoryview(run).cast("Q"), first)
                used |= {granule: slot for granule, slot in slots if slot}
        return used

    def range_of(self, owner: int, member: str, granules: dict[int, int]) -> tuple[int, int]:
        """The start and size of a page or a table. Its map must name it for just that range."""
        start, size = self.extent(owner + self.vm[member])
        own = [granule for granule, slot in granules.items() if slot == owner]
        require((start, size) == (own[0] << GRANULE_SHIFT, len(own) << GRANULE_SHIFT), member)
        return start, size

    def tables(self, granule_map: int) -> dict[int, Forwarding]:
        def read(table: int) -> Forwarding:
            start, size = self.range_of(table, "ZForwarding::_virtual", granules)
            shift = self.vm.word("ZForwarding::_object_alignment_shift", table)
            count = self.vm.word("ZForwarding::_entries", table)
            slots = self.core.words(table + self.vm.sizes["ZForwarding"], count)
            used = sum(entry & 1 for entry in slots)
            require(count.bit_count() == 1 and 2 * used <= count, "a forwarding table's length")
            require(3 <= shift <= GRANULE_SHIFT, "a forwarding table's alignment")
            return Forwarding(start, size, shift, slots)

        granules = self.granules(granule_map)
        return {granule: read(table) for granule, table in granules.items()}

    def summary(self) -> Json:
        most = self.vm.word("ZPageAllocator::_max_capacity", self.allocator)
        totals = self.total("_used"), self.total("_capacity")
        require(totals[0] <= totals[1] <= most, "the heap's totals")
        require(all(total % (1 << GRANULE_SHIFT) == 0 for total in totals), "the heap's totals")
        return {
            "used": hex(self.total("_used")),
            "capacity": hex(self.total("_capacity")),
            "max_capacity": hex(most),
            "good_mask": hex(self.good_mask),
            "generations": [
                {"generation": each.name, "phase": PHASES[each.phase], "seqnum": each.seqnum}
                for each in self.generations
            ],
        }

    def pages(self) -> Iterator[Json]:
        # A page larger than a granule is in the table once for each.
        for page in set(self.granules(self.page_table).values()):
            start, size = self.range_of(page, "ZPage::_virtual", self.in_page_table)
            top = self.vm.word("ZPage::_top", page)
            require(start <= top <= start + size and top % 8 == 0, "a page's top")
            generation, more = self.owner(page)
            seqnum = self.core.u32(page + self.vm["ZPage::_seqnum"])
            live_map = page + self.vm["ZPage::_top"] + self.live_map
            # A page that is compacted in place is allocating again, though its map looks current.
            allocating = seqnum == generation.seqnum
            marked = not allocating and self.core.u32(live_map) == generation.seqnum
            yield more | {
                "start": hex(start),
                "size": hex(size),
                "top": hex(top),
                "kind": PAGE_KINDS[self.core.u8(page + self.vm["ZPage::_type"])],
                "generation": generation.name,
                "seqnum": seqnum,
                "live_objects": self.core.u32(live_map + 4) if marked else None,
            }

    def forwarding(self) -> Iterator[Json]:
        for generation in self.generations:
            for table in {table.start: table for table in generation.tables.values()}.values():
                targets = {new >> GRANULE_SHIFT for _, new in table.entries()}
                require(targets <= self.in_page_table.keys(), "a forwarding entry")
                yield {
                    "generation": generation.name,
                    "start": hex(table.start),
                    "size": hex(table.size),
                    "entries": [{"from": hex(old), "to": hex(new)} for old, new in table.entries()],
                }

    def roots(self) -> Iterator[Json]:
        for kind, slot in itertools.chain(storage_slots(self.vm), class_loader_slots(self.vm)):
            offset = self.resolve(self.core.u64(slot))
            if offset is not None:
                require(self.can_hold_object(offset), "a root")
                yield {"slot": hex(slot), "kind": kind, "object": hex(self.base + offset)}

    def can_hold_object(self, offset: int) -> bool:
        """A page that is being relocated can have objects above its top."""
        granule = offset >> GRANULE_SHIFT
        page = self.in_page_table.get(granule)
        below_top = page is not None and offset < self.vm.word("ZPage::_top", page)
        moving = any(granule in generation.tables for generation in self.generations)
        return offset % 8 == 0 and (below_top or moving)


class SingleGenerationHeap(Heap):
    """JDK 17: the colour is above the offset."""

    live_map = 8

    def __init__(self, vm: Vm) -> None:
        super().__init__(vm)
        self.good_mask = self.core.u64(self.global_address("ZAddressGoodMask"))
        # Not the bad mask: during marking a Remapped pointer is bad, yet its offset is current.
        self.stale_mask = self.core.u64(self.global_address("ZAddressWeakBadMask"))
        phase = self.core.u32(self.global_address("ZGlobalPhase"))
        seqnum = self.core.u32(self.global_address("ZGlobalSeqNum"))
        tables = self.tables(self.heap + vm["ZHeap::_forwarding_table"])
        self.generations = [Generation("single", phase, seqnum, tables)]
        require(self.good_mask.bit_count() == 1, "the good mask")

    def resolve(self, pointer: int) -> int | None:
        if pointer == 0:
            return None
        offset = pointer & self.offset_mask
        return self.generations[0].forward(offset) if pointer & self.stale_mask else offset

    def extent(self, virtual: int) -> tuple[int, int]:
        start = self.vm.word("ZVirtualMemory::_start", virtual)
        return start, self.vm.word("ZVirtualMemory::_end", virtual) - start

    def total(self, field: str) -> int:
        return self.vm.word(f"ZPageAllocator::{field}", self.allocator)

    def owner(self, page: int) -> tuple[Generation, Json]:
        return self.generations[0], {}


class GenerationalHeap(Heap):
    """JDK 25: the colour is in the low 16 bits, and the address is shifted to meet it."""

    live_map = 16
    COLOUR, REMEMBERED = 0xFFF0, 0x30
    YOUNG, OLD = 1, 2  # what each generation's relocation flips in the remap index

    def __init__(self, vm: Vm) -> None:
        super().__init__(vm)
        self.good_mask = self.core.u64(self.global_address("ZPointerStoreGoodMask"))
        # The generations are not exported. Each holds these two addresses, 16 bytes in.
        words = self.core.words(self.heap, vm.sizes["ZHeap"] // 8)
        found = [
            self.heap + 8 * i - 16
            for i in range(len(words) - 2)
            if words[i : i + 2] == [self.allocator, self.page_table]
            and 0 < words[i + 2] <= self.base >> GRANULE_SHIFT
        ]
        young, old = sorted(found, key=lambda generation: self.core.u8(generation + 8))
        self.generations = [self.generation("young", young), self.generation("old", old)]
        require((self.good_mask >> 12).bit_count() in (1, 3), "the good mask")  # 3 on AArch64

    def generation(self, name: str, address: int) -> Generation:
        phase, seqnum = struct.unpack("<II", self.core.read(address + 2896, 8))
        return Generation(name, phase, seqnum, self.tables(address + 32))

    @staticmethod
    def remap_index(pointer: int) -> int:
        """Which one of bits 12 to 15 is set."""
        return (pointer >> 12 & 0xF).bit_length() - 1

    def resolve(self, pointer: int) -> int | None:
        if pointer & ~self.COLOUR == 0:
            return None
        own, current = self.remap_index(pointer), self.remap_index(self.good_mask)
        offset = pointer >> 13 + own & self.offset_mask
        missed = own ^ current
        if missed == 0:
            return offset
        young, old = self.generations
        if missed == self.YOUNG:
            return young.forward(offset)
        if missed == self.OLD:
            return old.forward(offset)
        # Stale for both. Only a pointer to an old object can have both remembered bits by now.
        if pointer & self.REMEMBERED == self.REMEMBERED:
            return old.forward(offset)
        return (young if offset >> GRANULE_SHIFT in young.tables else old).forward(offset)

    def extent(self, virtual: int) -> tuple[int, int]:
        start = self.vm.word("ZVirtualMemory::_start", virtual)
        return start, self.vm.word("ZVirtualMemory::_size", virtual)

    def total(self, field: str) -> int:
        partitions = self.allocator + self.vm["ZPageAllocator::_partitions"]
        first = self.vm.word("ZPerNUMAZPartition::_addr", partitions)
        count = self.core.u32(self.vm["ZNUMA::_count"])
        require(0 < count <= MAX_PARTITIONS, "the number of partitions")
        return sum(self.vm.word(f"ZPartition::{field}", first + 4096 * i) for i in range(count))

    def owner(self, page: int) -> tuple[Generation, Json]:
        generation, age = self.core.read(page + self.vm["ZPage::_type"] + 1, 2)
        require(age <= 15 and (age == 15) == (generation == 1), "a page's age")
        return self.generations[generation], {"age": age}


def storage_slots(vm: Vm) -> Iterator[tuple[str, int]]:
    """The slots in use of every OopStorage. Nothing of their layout is exported."""
    jni = vm.word("JNIHandles::_global_handles")
    for storage in storage_set(vm, jni):
        name, blocks = vm.core.words(storage, 2)
        weak = "Weak" in vm.core.string(name)
        kind = "jni-global" if storage == jni else "weak" if weak else "vm-global"
        for block in vm.core.words(blocks + 24, vm.core.u64(blocks + 8)):
            in_use, owner = vm.core.words(block + 512, 2)
            require(owner == storage, "a block of handles")
            yield from ((kind, block + 8 * i) for i in range(64) if in_use >> i & 1)


def storage_set(vm: Vm, jni: int) -> list[int]:
    """An array in libjvm.so's data: the longest run of storages around the one that we know."""

    def is_storage(address: int) -> bool:
        try:
            name, blocks = vm.core.words(address, 2)
            empty = vm.core.u64(blocks + 8) == 0
            owned = empty or vm.core.u64(vm.core.u64(blocks + 24) + 520) == address
            return owned and vm.core.string(name).replace(" ", "").isalpha()
        except Refusal:
            return False

    runs = []
    for start, size in vm.data:
        words = vm.core.words(start, size // 8)
        for i in (i for i, word in enumerate(words) if word == jni):
            before = itertools.takewhile(is_storage, reversed(words[:i]))
            runs.append([*before, *itertools.takewhile(is_storage, words[i:])])
    longest = max(runs, key=lambda run: len(set(run)))
    names = {vm.core.string(vm.core.u64(storage)) for storage in longest}
    require({"JNI Global", "JNI Weak", "VM Global", "VM Weak"} <= names, "the VM's storages")
    return longest


def class_loader_slots(vm: Vm) -> Iterator[tuple[str, int]]:
    """The handles of every class loader, in chunks of 32 slots, a count and a link."""
    loader = vm.word("ClassLoaderDataGraph::_head")
    seen: set[int] = set()
    while loader:
        require(loader not in seen, "the list of class loaders")
        seen.add(loader)
        chunk = vm.core.u64(loader + vm["ClassLoaderData::_klasses"] - 8)
        while chunk:
            require(chunk not in seen and vm.core.u32(chunk + 256) <= 32, "a loader's handles")
            seen.add(chunk)
            yield from (("class-loader", chunk + 8 * i) for i in range(vm.core.u32(chunk + 256)))
            chunk = vm.core.u64(chunk + 264)
        loader = vm.word("ClassLoaderData::_next", loader)


def decode(path: str) -> Json:
    vm = Vm(Core(path))
    version = vm.core.u32(vm["Abstract_VM_Version::_vm_major_version"])
    if version not in (17, 25):
        raise Refusal(f"this is JDK {version}, and only 17 and 25 are supported")
    heap = SingleGenerationHeap(vm) if version == 17 else GenerationalHeap(vm)
    return {
        "version": 1,
        "heap": heap.summary(),
        "pages": list(heap.pages()),
        "forwarding": list(heap.forwarding()),
        "roots": list(heap.roots()),
    }


def main() -> int:
    if len(sys.argv) != 2:
        print("usage: decoder.py CORE", file=sys.stderr)
        return 2
    try:
        print(json.dumps(decode(sys.argv[1]), indent=1))
    except (Refusal, OSError) as reason:
        print(f"{sys.argv[1]}: {reason}", file=sys.stderr)
        return 2
    except DAMAGE as error:
        print(f"{sys.argv[1]}: the core is damaged: {error!r}", file=sys.stderr)
        return 2
    return 0


if __name__ == "__main__":
    sys.exit(main())
