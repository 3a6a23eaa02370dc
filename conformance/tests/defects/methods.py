"""Bytecode and compiled code of JDK 25, for stacks.py."""

import struct
from collections.abc import Iterator

from decoder import Vm  # type: ignore[import-not-found, unused-ignore]

# The length of each bytecode of a fixed length, with HotSpot's own from 203 on.
LENGTHS = {
    2: [16, 18, *range(21, 26), *range(54, 59), 169, 188, 224, 225, 226, 230, 237],
    3: [17, 19, 20, 132, *range(153, 169), *range(178, 185), 187, 189, 192, 193, 198, 199]
    + [*range(203, 220), 227, 231, 233, 234, 235],
    4: [197],
    5: [185, 186, 200, 201],
}
LENGTH = {opcode: length for length, opcodes in LENGTHS.items() for opcode in opcodes}
GOTO, JSR, RET, TABLESWITCH, WIDE, GOTO_W, JSR_W = 167, 168, 169, 170, 196, 200, 201
LOOKUPSWITCHES = (171, 228, 229)
BRANCHES = (*range(153, 167), 198, 199)
EXITS = (*range(172, 178), 191, 232)
ISTORE, ISTORE_0 = 54, 59  # then long, float, double and reference
OOP, CALLEE_SAVED, DERIVED = 0, 2, 3


def numbers(vm: Vm, address: int) -> Iterator[int]:
    """A stream of UNSIGNED5 numbers."""
    while True:
        value = 0
        for position in range(5):
            digit = vm.core.u8(address) - 1
            value, address = value + digit * 64**position, address + 1
            if digit < 191:
                break
        yield value


def short(vm: Vm, address: int) -> int:
    return int.from_bytes(vm.core.read(address, 2), "little")


def symbol(vm: Vm, address: int) -> str:
    return str(vm.core.read(address + 6, short(vm, address + 4)).decode(errors="replace"))


def parameters(descriptor: str, has_receiver: bool) -> str:
    """A letter for each parameter, which is L for any reference."""
    letters, rest = "L" * has_receiver, descriptor[1:]
    while rest[0] != ")":
        element = rest.lstrip("[")
        letters += "L" if rest[0] == "[" else rest[0]
        rest = element[element.index(";") + 1 :] if element[0] == "L" else element[1:]
    return letters


def words_of(letters: str) -> list[bool]:
    """For each word that those parameters fill, whether it is a reference."""
    return [letter == "L" for letter in letters for _ in range(1 + (letter in "JD"))]


class Method:
    def __init__(self, vm: Vm, address: int) -> None:
        self.vm, self.const = vm, vm.word("Method::_constMethod", address)
        self.pool = vm.word("ConstMethod::_constants", self.const)
        self.holder = vm.word("ConstantPool::_pool_holder", self.pool)
        access = short(vm, address + vm["Method::_access_flags"])
        self.is_native = bool(access & 0x100)
        self.name = symbol(vm, self.slot(self.number("_name_index")))
        descriptor = symbol(vm, self.slot(self.number("_signature_index")))
        self.parameters = words_of(parameters(descriptor, not access & 8))
        self.start = self.const + vm.sizes["ConstMethod"]
        self.code = vm.core.read(self.start, self.number("_code_size"))

    def number(self, field: str) -> int:
        return short(self.vm, self.const + self.vm[f"ConstMethod::{field}"])

    def slot(self, index: int) -> int:
        return int(self.vm.core.u64(self.pool + self.vm.sizes["ConstantPool"] + 8 * index))

    def line(self, bci: int) -> int | None:
        if not self.number("_flags._flags") & 1:
            return None
        at, start, line, found = self.start + len(self.code), 0, 0, None
        while byte := self.vm.core.u8(at):
            steps, at = [byte >> 3, byte & 7], at + 1
            for which in (0, 1) if byte == 0xFF else ():
                value = next(numbers(self.vm, at))
                steps[which] = value >> 1 ^ -(value & 1)
                at += 1 + (value >= 191) + (value >= 191 * 65)
            start, line = start + steps[0], line + steps[1]
            found = line if start <= bci else found
        return found

    def handlers(self) -> list[tuple[int, ...]]:
        """The exception table, which lies among others that are found from the end."""
        flags = self.number("_flags._flags")
        at = self.const + 8 * self.number("_constMethod_size") - 2
        at -= 8 * (flags >> 7 & 0xF).bit_count() + 2 * bool(flags & 16)
        for flag, size in ((32, 4), (2, 2)):
            at -= 2 + size * short(self.vm, at) if flags & flag else 0
        size = 8 * short(self.vm, at) if flags & 8 else 0
        return list(struct.iter_unpack("<4H", self.vm.core.read(at - size, size)))

    def passed(self, bci: int) -> str:
        """The parameters of the call at `bci`, if there is one."""
        vm, opcode = self.vm, self.code[bci]
        entries = vm.word(
            "ConstantPoolCache::_resolved_method_entries",
            vm.word("ConstantPool::_cache", self.pool),
        )
        # The call of a minimal method names nothing.
        if not 182 <= opcode <= 185 or not self.number("_max_stack") < 0xFFFE:
            return ""
        entry = entries + 8 + vm.sizes["ResolvedMethodEntry"] * short(vm, self.start + bci + 1)
        member = self.slot(short(vm, entry + vm["ResolvedMethodEntry::_cpool_index"]))
        return parameters(symbol(vm, self.slot(self.slot(member >> 16) >> 16)), opcode != 184)

    def successors(self, bci: int) -> list[int]:
        code, opcode = self.code, self.code[bci]

        def number(at: int, size: int = 4) -> int:
            return int.from_bytes(code[at : at + size], "big", signed=True)

        table = bci + 4 & ~3
        if opcode == TABLESWITCH:
            cases = range(table + 12, table + 16 + 4 * (number(table + 8) - number(table + 4)), 4)
            return [bci + number(at) for at in (table, *cases)]
        if opcode in LOOKUPSWITCHES:
            cases = range(table + 12, table + 12 + 8 * number(table + 4), 8)
            return [bci + number(at) for at in (table, *cases)]
        if opcode == WIDE:
            return [] if code[bci + 1] == RET else [bci + (6 if code[bci + 1] == 132 else 4)]
        if opcode in (GOTO, JSR, GOTO_W, JSR_W):
            return [bci + number(bci + 1, LENGTH[opcode] - 1)]
        if opcode in BRANCHES:
            return [bci + 3, bci + number(bci + 1, 2)]
        return [] if opcode in EXITS else [bci + LENGTH.get(opcode, 1)]

    def store(self, bci: int, state: int) -> int:
        """`state` has a bit for each local that holds a reference."""
        opcode, local = self.code[bci], self.code[bci + 1 : bci + 2]
        if opcode == WIDE:
            opcode, local = self.code[bci + 1], self.code[bci + 2 : bci + 4]
        if ISTORE <= opcode < ISTORE_0:
            kind, index = opcode - ISTORE, int.from_bytes(local, "big")
        elif ISTORE_0 <= opcode < ISTORE_0 + 20:
            kind, index = divmod(opcode - ISTORE_0, 4)
        else:
            return state
        overwritten = 3 if kind in (1, 3) else 1
        return state & ~(overwritten << index) | (kind == 4) << index

    def references(self, wanted: int) -> list[int]:
        """The locals that hold a reference on every path to the bci `wanted`."""
        first = sum(is_reference << at for at, is_reference in enumerate(self.parameters))
        states: dict[int, int] = {}
        work, handlers = [(0, first, 0)], self.handlers() if self.code else []
        while work and not self.is_native:
            bci, state, back = work.pop()
            if bci >= len(self.code) or states.get(bci) == state & states.get(bci, -1):
                continue
            state = states[bci] = state & states.get(bci, -1)
            work += [(to, state, 0) for start, end, to, _ in handlers if start <= bci < end]
            opcode, state = self.code[bci], self.store(bci, state)
            if opcode in (JSR, JSR_W):
                # The subroutine starts by storing its return address, which is no reference.
                [entry] = self.successors(bci)
                state &= ~(self.store(entry, 0))
                work.append((self.successors(entry)[0], state, bci + LENGTH[opcode]))
            elif opcode == RET:
                work.append((back, state, 0))
            else:
                work += [(to, state, back) for to in self.successors(bci)]
        state = first if self.is_native else states.get(wanted, 0)
        return [local for local in range(state.bit_length()) if state >> local & 1]


class Blob:
    def __init__(self, vm: Vm, address: int) -> None:
        self.vm, self.address = vm, address
        self.code = address + self.number("CodeBlob::_code_offset")
        self.frame_bytes = 8 * self.number("CodeBlob::_frame_size")
        self.name = vm.core.string(vm.word("CodeBlob::_name", address))
        self.is_nmethod = self.name.endswith("nmethod")

    @staticmethod
    def at(vm: Vm, pc: int) -> "Blob | None":
        heaps = vm.word("CodeCache::_heaps")
        for heap in vm.core.words(vm.core.u64(heaps + 8), vm.core.u32(heaps)):
            low, high = vm.core.words(heap + vm["CodeHeap::_memory"] + vm["VirtualSpace::_low"], 2)
            if low <= pc < high:
                steps = vm.word("VirtualSpace::_low", heap + vm["CodeHeap::_segmap"])
                shift = vm.core.u32(heap + vm["CodeHeap::_log2_segment_size"])
                segment = pc - low >> shift
                while step := vm.core.u8(steps + segment):
                    segment -= step
                return Blob(vm, low + (segment << shift) + vm.sizes["HeapBlock"])
        return None

    def number(self, field: str) -> int:
        return int(self.vm.core.u32(self.address + self.vm[field]))

    def oop_map(self, pc: int) -> Iterator[tuple[int, int, int]]:
        """The type and the place of each entry, and what it saves or derives from."""
        core, maps = self.vm.core, self.vm.word("CodeBlob::_oop_maps", self.address)
        size = 8 * core.u32(maps)
        offsets = dict(struct.iter_unpack("<II", core.read(maps + 8, size)))
        if pc - self.code in offsets:
            found = maps + 8 + size + offsets[pc - self.code]
            stream = numbers(self.vm, found + self.vm.sizes["ImmutableOopMap"])
            for _ in range(core.u32(found)):
                place, kind = divmod(next(stream), 4)
                yield kind, place, next(stream) if kind >= CALLEE_SAVED else 0

    def scopes(self, pc: int) -> list[tuple[Method, int]]:
        """Each method and its bci, from the innermost."""
        vm, data = self.vm, self.vm.word("nmethod::_immutable_data", self.address)
        start, end = (data + self.number(f"nmethod::_scopes_{it}_offset") for it in ("pcs", "data"))
        scope = dict(struct.iter_unpack("<iI8x", vm.core.read(start, end - start))).get(
            pc - self.code
        )
        metadata = vm.word("CodeBlob::_mutable_data", self.address)
        metadata += self.number("CodeBlob::_relocation_size")
        found = []
        while scope:
            stream = numbers(vm, end + scope)
            scope, index, bci = next(stream), next(stream), next(stream)
            found.append((Method(vm, vm.core.u64(metadata + 8 * index - 8)), bci - 1))
        return found or [(Method(vm, vm.word("nmethod::_method", self.address)), 0)]

    def colour(self) -> int:
        """The operand of the entry barrier's comparison."""
        prologue = self.vm.core.read(self.code, 48)
        return int(self.vm.core.u32(self.code + prologue.find(b"\x41\x81\x7f") + 4))

    def oops(self) -> Iterator[int]:
        data = self.address + self.number("CodeBlob::_data_offset")
        yield from range(data, self.address + self.number("CodeBlob::_size"), 8)
        relocations = self.vm.word("CodeBlob::_mutable_data", self.address)
        pc, size = self.code, self.number("CodeBlob::_relocation_size")
        for (info,) in struct.iter_unpack("<H", self.vm.core.read(relocations, size)):
            pc += info & 0xFF if info >> 11 != 15 else 0
            if info >> 11 == 1:
                yield pc + 2
