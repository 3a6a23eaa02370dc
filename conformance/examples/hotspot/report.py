"""The trace, and the sections of the report."""

from collections import defaultdict
from functools import cached_property
from typing import NamedTuple

from decoder import Core, Json, Refusal, Vm

from .chunks import chunk_references
from .classes import Klass
from .locks import describe_locks
from .objects import CHUNK, Objects
from .pools import describe_pool
from .states import VIRTUAL_THREAD, dump
from .threads import JavaThread

SECTIONS = [
    *("heap", "pages", "forwarding", "roots", "objects", "histogram"),
    *("classes", "constant_pools", "threads", "locks"),
]


class Object(NamedTuple):
    klass: Klass
    size: int
    references: dict[int, int]  # by offset, without the null ones


class Report:
    """It has a method for each section, and reads only what that needs."""

    def __init__(self, path: str) -> None:
        vm = Vm(Core(path))
        version = vm.core.u32(vm["Abstract_VM_Version::_vm_major_version"])
        if version != 25:
            raise Refusal(f"this is JDK {version}, and only 25 is supported")
        self.jvm = Objects(vm)
        self.instance_classes = [it for it in self.jvm.classes.values() if not it.is_array]

    @cached_property
    def java_threads(self) -> list[JavaThread]:
        return JavaThread.all(self.jvm)

    @cached_property
    def root_slots(self) -> dict[str, Json]:
        roots = {root["slot"]: root for root in self.jvm.heap.roots()}
        for thread in self.java_threads:
            for kind, slot, address in thread.roots():
                if address:
                    root = {"slot": hex(slot), "kind": kind, "object": hex(address)}
                    roots.setdefault(hex(slot), root)
        return roots

    def read(self, address: int) -> Object:
        jvm, klass = self.jvm, self.jvm.klass(address)
        size, offsets = jvm.shape(address, klass)
        words = jvm.core.words(address, size // 8) if offsets else []
        found = {offset: jvm.follow(words[offset // 8]) for offset in offsets}
        if klass.name == CHUNK:
            found |= {slot - address: to for slot, to in chunk_references(jvm, address).items()}
        return Object(klass, size, {offset: to for offset, to in found.items() if to})

    @cached_property
    def live(self) -> dict[int, Object]:
        live: dict[int, Object] = {}
        work = [int(root["object"], 16) for root in self.root_slots.values()]
        while work:
            if (address := work.pop()) not in live:
                live[address] = self.read(address)
                work += live[address].references.values()
        return live

    def heap(self) -> Json:
        return self.jvm.heap.summary()

    def pages(self) -> list[Json]:
        return list(self.jvm.heap.pages())

    def forwarding(self) -> list[Json]:
        return list(self.jvm.heap.forwarding())

    def roots(self) -> list[Json]:
        return list(self.root_slots.values())

    def objects(self) -> list[Json]:
        return [
            {
                "address": hex(address),
                "class": klass.name,
                "size": hex(size),
                "references": [{"offset": at, "object": hex(to)} for at, to in references.items()],
            }
            for address, (klass, size, references) in self.live.items()
        ]

    def histogram(self) -> list[Json]:
        """Classes of different loaders can share a name, and each has its own row."""
        sizes = defaultdict(list)
        for each in self.live.values():
            sizes[each.klass].append(each.size)
        return [
            {"class": klass.name, "instances": len(found), "bytes": hex(sum(found))}
            for klass, found in sizes.items()
        ]

    def classes(self) -> list[Json]:
        return [self.describe_class(klass) for klass in self.instance_classes]

    def describe_class(self, klass: Klass) -> Json:
        mirror, loader = self.jvm.mirror(klass), self.jvm.loader(klass)
        bitmap = sum(1 << offset // 8 for offset in klass.references)
        return {
            "address": hex(klass.address),
            "name": klass.name,
            "superclass": klass.superclass and klass.superclass.name,
            "loader": hex(loader) if loader else None,
            "header_size": self.jvm.header_size,
            "instance_size": klass.instance_size,
            "fields": [
                {"offset": field.offset, "name": field.name, "descriptor": field.descriptor}
                | {"holder": field.holder, "injected": field.is_injected}
                for field in klass.fields
            ],
            "statics": [
                {"offset": field.offset, "name": field.name, "descriptor": field.descriptor}
                | {"value": hex(mirror and self.jvm.value(mirror, field))}
                for field in klass.statics
            ],
            "reference_bitmap": [
                hex(bitmap >> first & (1 << 64) - 1)
                for first in range(0, klass.instance_size // 8, 64)
            ],
        }

    def constant_pools(self) -> list[Json]:
        return [describe_pool(self.jvm, klass) for klass in self.instance_classes]

    @property
    def virtual_threads(self) -> list[int]:
        return [at for at, each in self.live.items() if each.klass.name == VIRTUAL_THREAD]

    def threads(self) -> list[Json]:
        return list(dump(self.jvm, self.java_threads, self.virtual_threads))

    def locks(self) -> list[Json]:
        return list(describe_locks(self.jvm, self.java_threads, self.virtual_threads, self.live))
