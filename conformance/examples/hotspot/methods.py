"""Methods: their names, lines and call sites."""

import re
import struct
from typing import NamedTuple

from decoder import Vm

from .bytecode import INVOKEDYNAMIC, INVOKEHANDLE, INVOKES, INVOKESTATIC, Handler, references
from .classes import ACC_STATIC
from .encoding import Stream, symbol, u16
from .pools import halves, slot

ACC_SYNCHRONIZED, ACC_NATIVE = 0x20, 0x100
# The flags of a ConstMethod say which tables follow its code.
LINES, CHECKED, HANDLERS, GENERIC, PARAMETERS, ANNOTATIONS = 1, 2, 8, 16, 32, 0x780
PARAMETER = re.compile(r"\[*(?:L[^;]*;|[^)])|\).*", re.DOTALL)


def parameters(descriptor: str, has_receiver: bool) -> str:
    """A letter for each parameter, which is L for any reference."""
    *types, _result = PARAMETER.findall(descriptor[1:])
    return "L" * has_receiver + "".join(each[0] for each in types).replace("[", "L")


def words_of(letters: str) -> list[bool]:
    """For each word that those parameters fill, whether it is a reference."""
    return [letter == "L" for letter in letters for _ in range(1 + (letter in "JD"))]


class Method:
    def __init__(self, vm: Vm, address: int) -> None:
        self.vm, self.const = vm, vm.word("Method::_constMethod", address)
        self.pool = vm.word("ConstMethod::_constants", self.const)
        self.holder = vm.word("ConstantPool::_pool_holder", self.pool)
        access = u16(vm, address + vm["Method::_access_flags"])
        self.is_native = bool(access & ACC_NATIVE)
        self.is_static = bool(access & ACC_STATIC)
        self.is_synchronized = bool(access & ACC_SYNCHRONIZED)
        self.name = self.text(self.number("_name_index"))
        descriptor = self.text(self.number("_signature_index"))
        self.parameters = words_of(parameters(descriptor, not self.is_static))
        self.flags = self.number("_flags._flags")
        self.start = self.const + vm.sizes["ConstMethod"]
        self.code = vm.core.read(self.start, self.number("_code_size"))

    def number(self, field: str) -> int:
        return u16(self.vm, self.const + self.vm[f"ConstMethod::{field}"])

    def text(self, index: int) -> str:
        return symbol(self.vm, slot(self.vm, self.pool, index))

    def line(self, bci: int) -> int | None:
        """The rows are in no order. The first at `bci` counts, or else the last of the nearest."""
        stream = Stream(self.vm, self.start + len(self.code))
        start, line, nearest, found = 0, 0, 0, None
        while self.flags & LINES and (byte := stream.byte()):
            start += stream.signed() if byte == 0xFF else byte >> 3
            line += stream.signed() if byte == 0xFF else byte & 7
            if start == bci:
                return line
            if nearest <= start < bci:
                nearest, found = start, line
        return found

    def handlers(self) -> list[Handler]:
        """The exception table, which lies among others that are found from the end."""
        vm, flags = self.vm, self.flags
        at = self.const + 8 * vm.core.u32(self.const + vm["ConstMethod::_constMethod_size"]) - 2
        at -= 8 * (flags & ANNOTATIONS).bit_count() + 2 * bool(flags & GENERIC)
        for table, size in ((PARAMETERS, 4), (CHECKED, 2)):
            at -= 2 + size * u16(vm, at) if flags & table else 0
        size = 8 * u16(vm, at) if flags & HANDLERS else 0
        return [Handler(*row) for row in struct.iter_unpack("<4H", vm.core.read(at - size, size))]

    def reference_locals(self, bci: int) -> list[int]:
        state = sum(is_reference << at for at, is_reference in enumerate(self.parameters))
        if not self.is_native:
            state = references(self.code, self.handlers(), state, bci)
        return [local for local in range(state.bit_length()) if state >> local & 1]

    def passed(self, bci: int) -> str:
        """The parameters of the call at `bci`, if there is one. Its operand indexes the cache."""
        vm, opcode = self.vm, self.code[bci]
        if opcode not in INVOKES:
            return ""
        kind = "Indy" if opcode == INVOKEDYNAMIC else "Method"
        cache = vm.word("ConstantPool::_cache", self.pool)
        entries = vm.word(f"ConstantPoolCache::_resolved_{kind.lower()}_entries", cache)
        entry = entries + 8 + vm.sizes[f"Resolved{kind}Entry"] * u16(vm, self.start + bci + 1)
        index = u16(vm, entry + vm[f"Resolved{kind}Entry::_cpool_index"])
        _, name_and_type = halves(slot(vm, self.pool, index))
        name, descriptor = map(self.text, halves(slot(vm, self.pool, name_and_type)))
        # A call of a method handle ends with an appendix, unless it is one of the JDK's own.
        is_linker = opcode == INVOKEHANDLE and name.startswith("linkTo")
        has_receiver = opcode not in (INVOKESTATIC, INVOKEDYNAMIC) and not is_linker
        is_polymorphic = opcode == INVOKEHANDLE and not is_linker and name != "invokeBasic"
        appendix = "L" if opcode == INVOKEDYNAMIC or is_polymorphic else ""
        return parameters(descriptor, has_receiver) + appendix


class Scope(NamedTuple):
    """One activation of a method. A native method has no bytecode index, nor has a running one."""

    method: Method
    bci: int | None
