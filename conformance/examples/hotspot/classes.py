"""The loaded classes and their fields."""

import re
from dataclasses import dataclass
from functools import cached_property

from decoder import Vm

from .encoding import Stream, linked, symbol

ACC_STATIC = 8
INJECTED = 0b10
OPTIONAL = 0b10101  # initialized, generic and contended: each of these flags adds a number
SIZES = {"Z": 1, "B": 1, "C": 2, "S": 2, "I": 4, "F": 4, "J": 8, "D": 8, "L": 8, "[": 8}
ADDRESS_SUFFIX = re.compile(r"(.*)\+(0x([0-9a-f]+);?)", re.DOTALL)


@dataclass
class Field:
    name: str
    descriptor: str
    offset: int
    holder: str
    is_static: bool
    is_injected: bool

    @property
    def size(self) -> int:
        return SIZES[self.descriptor[0]]

    @property
    def is_reference(self) -> bool:
        return self.descriptor[0] in "L["


class Klass:
    def __init__(self, vm: Vm, address: int, classes: dict[int, "Klass"]) -> None:
        self.vm, self.address, self.classes = vm, address, classes
        self.helper = vm.core.u32(address + vm["Klass::_layout_helper"])
        self.is_array = bool(self.helper >> 31)
        self.instance_size = self.helper & ~7

    def word(self, field: str) -> int:
        return self.vm.word(field, self.address)

    @cached_property
    def name(self) -> str:
        """As jcmd spells it. Any class may end in `+0x...`, but a hidden one has a slash there."""
        name = symbol(self.vm, self.word("Klass::_name")).replace("/", ".")
        if parts := ADDRESS_SUFFIX.fullmatch(name):
            element = self.word("ObjArrayKlass::_bottom_klass") if self.is_array else self.address
            is_hidden = self.vm.core.u8(element + self.vm["Klass::_layout_helper"] + 8) & 1
            if is_hidden or int(parts[3], 16) == element:
                return f"{parts[1]}/{parts[2]}"
        return name

    @property
    def superclass(self) -> "Klass | None":
        return self.classes.get(self.word("Klass::_super"))

    @cached_property
    def declared(self) -> list[Field]:
        """Its own fields, static ones too."""
        vm = self.vm
        packed = 0 if self.is_array else self.word("InstanceKlass::_fieldinfo_stream")
        if not packed:
            return []
        pool = self.word("InstanceKlass::_constants") + vm.sizes["ConstantPool"]
        stream, fields = Stream(vm, packed + 4), []
        for _ in range(stream.unsigned() + stream.unsigned()):  # Java's, and then the VM's
            *indexes, offset, access, flags = (stream.unsigned() for _ in range(5))
            for _ in range((flags & OPTIONAL).bit_count()):
                stream.unsigned()
            is_static, is_injected = bool(access & ACC_STATIC), bool(flags & INJECTED)
            symbols = vm["Symbol::_vm_symbols[0]"] if is_injected else pool
            name, descriptor = (symbol(vm, vm.core.u64(symbols + 8 * at)) for at in indexes)
            fields.append(Field(name, descriptor, offset, self.name, is_static, is_injected))
        return fields

    @cached_property
    def fields(self) -> list[Field]:
        """The fields of an instance, inherited ones first."""
        inherited = self.superclass.fields if self.superclass else []
        return inherited + [field for field in self.declared if not field.is_static]

    @property
    def statics(self) -> list[Field]:
        return [field for field in self.declared if field.is_static]

    @cached_property
    def references(self) -> list[int]:
        """By the fields, since the oop map of a Reference lacks `referent` and `discovered`."""
        return [field.offset for field in self.fields if field.is_reference]

    def field(self, name: str) -> Field:
        """Where a subclass has another field of this name, it is the JDK's that is meant."""
        return next(field for field in self.fields if field.name == name)


def loaded_classes(vm: Vm) -> dict[int, Klass]:
    """Each class by the address of its Klass, array classes too."""
    classes: dict[int, Klass] = {}
    for loader in linked(vm, vm.word("ClassLoaderDataGraph::_head"), "ClassLoaderData::_next"):
        first = vm.word("ClassLoaderData::_klasses", loader)
        for address in linked(vm, first, "Klass::_next_link"):
            classes[address] = Klass(vm, address, classes)
    return classes
