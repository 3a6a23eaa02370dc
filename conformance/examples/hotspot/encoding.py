"""The small encodings that HotSpot's metadata is made of."""

import struct
from collections.abc import Iterator

from decoder import Refusal, Vm


def u16(vm: Vm, address: int) -> int:
    return int.from_bytes(vm.core.read(address, 2), "little")


def signed(vm: Vm, address: int) -> int:
    return int.from_bytes(vm.core.read(address, 8), "little", signed=True)


def array(vm: Vm, address: int, element: str) -> tuple[int, ...]:
    """An Array<u1> (`element` is "B") or an Array<u2> ("H"). Null stands for an empty one."""
    length = vm.core.u32(address) if address else 0
    layout = struct.Struct(f"<{length}{element}")
    return layout.unpack(vm.core.read(address + 4, layout.size)) if length else ()


def symbol(vm: Vm, address: int) -> str:
    """Modified UTF-8 spells NUL in two bytes, and each half of a surrogate pair by itself."""
    length = u16(vm, address + vm["Symbol::_length"])
    spelling = vm.core.read(address + vm["Symbol::_body"], length) if length else b""
    halves = spelling.replace(b"\xc0\x80", b"\0").decode("utf-8", "surrogatepass")
    return halves.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")


def linked(vm: Vm, first: int, link: str) -> Iterator[int]:
    """The members of a list that goes on by the field `link`."""
    while first:
        yield first
        first = vm.word(link, first)


def flag(vm: Vm, name: str) -> int:
    """The address of the value of an -XX option."""
    first, stride = vm.word("JVMFlag::flags"), vm.sizes["JVMFlag"]
    for row in range(first, first + stride * vm.word("JVMFlag::numFlags"), stride):
        text = vm.word("JVMFlag::_name", row)
        if text and vm.core.string(text) == name:
            return vm.word("JVMFlag::_addr", row)
    raise Refusal(f"the JVM has no flag {name}")


class Stream:
    """Bytes and UNSIGNED5 numbers, from an address on."""

    def __init__(self, vm: Vm, address: int) -> None:
        self.core, self.address = vm.core, address

    def byte(self) -> int:
        self.address += 1
        return self.core.u8(self.address - 1)

    def unsigned(self) -> int:
        value = 0
        for position in range(5):
            digit = self.byte() - 1
            value += digit * 64**position
            if digit < 191:
                break
        return value

    def signed(self) -> int:
        value = self.unsigned()
        return value >> 1 ^ -(value & 1)
