"""Compiled code: its oop maps, its scopes and its constants."""

import re
import struct
from collections.abc import Iterator

from decoder import Vm

from .encoding import Stream, u16
from .methods import Method, Scope
from .objects import is_colour

OOP, CALLEE_SAVED = 0, 2  # types in an oop map. Type 3 is a derived pointer
OOP_RELOCATION, DATA_PREFIX = 1, 15
ENTRY_BARRIER = re.compile(rb"\x41\x81\x7f.(....)", re.DOTALL)  # cmp dword [r15 + disp8], imm32


class Blob:
    """A CodeBlob: a stub, or an nmethod."""

    def __init__(self, vm: Vm, address: int) -> None:
        self.vm, self.address = vm, address
        self.code = self.place("CodeBlob::_code_offset")
        self.frame_bytes = 8 * self.number("CodeBlob::_frame_size")
        self.name = vm.core.string(vm.word("CodeBlob::_name", address))
        self.is_nmethod = self.name.endswith("nmethod")

    @staticmethod
    def at(vm: Vm, pc: int) -> "Blob | None":
        heaps = vm.word("CodeCache::_heaps")
        for heap in vm.core.words(vm.core.u64(heaps + 8), vm.core.u32(heaps)) if heaps else ():
            low, high = vm.core.words(heap + vm["CodeHeap::_memory"] + vm["VirtualSpace::_low"], 2)
            if low <= pc < high:
                # A byte for each segment says how far to step back towards the blob's start.
                steps = vm.word("VirtualSpace::_low", heap + vm["CodeHeap::_segmap"])
                shift = vm.core.u32(heap + vm["CodeHeap::_log2_segment_size"])
                segment = pc - low >> shift
                while step := vm.core.u8(steps + segment):
                    segment -= step
                return Blob(vm, low + (segment << shift) + vm.sizes["HeapBlock"])
        return None

    def number(self, field: str) -> int:
        return self.vm.core.u32(self.address + self.vm[field])

    def place(self, field: str) -> int:
        return self.address + self.number(field)

    def method(self) -> Method:
        return Method(self.vm, self.vm.word("nmethod::_method", self.address))

    def is_deopt_handler(self, pc: int) -> bool:
        handlers = ("nmethod::_deopt_handler_offset", "nmethod::_deopt_mh_handler_offset")
        return self.is_nmethod and pc in map(self.place, handlers)

    def oop_map(self, pc: int) -> Iterator[tuple[int, int, int]]:
        """The type and the place of each entry, and what it saves or derives from."""
        core, maps = self.vm.core, self.vm.word("CodeBlob::_oop_maps", self.address)
        size = 8 * core.u32(maps) if maps else 0
        offsets = dict(struct.iter_unpack("<II", core.read(maps + 8, size))) if size else {}
        if pc - self.code in offsets:
            found = maps + 8 + size + offsets[pc - self.code]
            stream = Stream(self.vm, found + self.vm.sizes["ImmutableOopMap"])
            for _ in range(core.u32(found)):
                place, kind = divmod(stream.unsigned(), 4)
                yield kind, place, stream.unsigned() if kind >= CALLEE_SAVED else 0

    @property
    def scopes_data(self) -> int:
        data = self.vm.word("nmethod::_immutable_data", self.address)
        return data + self.number("nmethod::_scopes_data_offset")

    def records(self, pc: int) -> Iterator[list[int]]:
        """The scopes at `pc`: a method, a bytecode index, and locals, operands and monitors."""
        data = self.vm.word("nmethod::_immutable_data", self.address)
        start, end = data + self.number("nmethod::_scopes_pcs_offset"), self.scopes_data
        offsets = dict(struct.iter_unpack("<iI8x", self.vm.core.read(start, end - start)))
        scope = offsets.get(pc - self.code, 0)
        while scope:
            stream = Stream(self.vm, end + scope)
            scope, *record = (stream.unsigned() for _ in range(6))
            yield record

    def scopes(self, pc: int) -> list[Scope]:
        """The methods that are active at `pc`, from the innermost."""
        vm, outermost = self.vm, self.method()
        if outermost.is_native:
            return [Scope(outermost, None)]
        metadata = vm.word("CodeBlob::_mutable_data", self.address)
        metadata += self.number("CodeBlob::_relocation_size")
        found = []
        for index, bci, *_ in self.records(pc):
            # The method and the bytecode index both count from 1.
            found.append(Scope(Method(vm, vm.core.u64(metadata + 8 * index - 8)), max(bci - 1, 0)))
        return found or [Scope(outermost, None)]

    def colour(self) -> int:
        """That of its constants, which the entry barrier compares with the thread's."""
        code = self.vm.core.read(self.code, self.place("CodeBlob::_data_offset") - self.code)
        guards = (int.from_bytes(found[1], "little") for found in ENTRY_BARRIER.finditer(code))
        return next(filter(is_colour, guards), 0)

    def oops(self) -> Iterator[int]:
        """The slots of its constants: a table after the code, and operands of `mov r64, imm64`."""
        yield from range(self.place("CodeBlob::_data_offset"), self.place("CodeBlob::_size"), 8)
        at = self.vm.word("CodeBlob::_mutable_data", self.address)
        end = at + self.number("CodeBlob::_relocation_size")
        pc = self.place("CodeBlob::_content_offset")
        while at < end:
            kind, rest = divmod(u16(self.vm, at), 1 << 11)
            at += 2
            if kind != DATA_PREFIX:
                pc += rest & 0xFF
            elif rest >> 10:
                at += 2 * (rest & 0x3FF)
            if kind == OOP_RELOCATION:
                yield pc + 2
