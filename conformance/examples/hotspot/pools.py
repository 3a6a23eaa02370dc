"""Constant pools."""

from decoder import Json, Vm

from .classes import Klass
from .encoding import array, symbol
from .objects import Objects

UTF8, INTEGER, FLOAT, LONG, DOUBLE, STRING = 1, 3, 4, 5, 6, 8
CLASSES = (7, 100, 103)  # resolved, unresolved and failed
METHOD_TYPES = (16, 105)


def slot(vm: Vm, pool: int, index: int) -> int:
    return vm.core.u64(pool + vm.sizes["ConstantPool"] + 8 * index)


def halves(word: int) -> list[int]:
    return [word & 0xFFFF, word >> 16 & 0xFFFF]


def entry(vm: Vm, tag: int, word: int) -> Json:
    if tag in (UTF8, STRING):
        return {"text": symbol(vm, word)}
    if tag in (INTEGER, FLOAT, LONG, DOUBLE):
        return {"bits": hex(word if tag in (LONG, DOUBLE) else word & 0xFFFFFFFF)}
    low, high = halves(word)
    # The low half of a class is an index of the VM's, which the class file does not have.
    return {"operands": [high] if tag in CLASSES else [low] if tag in METHOD_TYPES else [low, high]}


def bootstrap_methods(operands: tuple[int, ...]) -> list[Json]:
    """The operands start with each method's position, in two halves. The first ends that table."""
    methods = []
    for at in range(0, operands[0] | operands[1] << 16 if operands else 0, 2):
        start = operands[at] | operands[at + 1] << 16
        method, count = operands[start : start + 2]
        methods.append({"method": method, "arguments": operands[start + 2 : start + 2 + count]})
    return methods


def resolved(vm: Vm, pool: int, member: str) -> int:
    """A member that the cache has once the class is linked, unless the pool has it itself."""
    if f"ConstantPool::{member}" in vm.fields:
        return vm.word(f"ConstantPool::{member}", pool)
    cache = vm.word("ConstantPool::_cache", pool)
    return cache and vm.word(f"ConstantPoolCache::{member}", cache)


def describe_pool(objects: Objects, klass: Klass) -> Json:
    vm, pool = objects.vm, klass.word("InstanceKlass::_constants")
    tags = array(vm, vm.word("ConstantPool::_tags", pool), "B")
    words = vm.core.words(pool + vm.sizes["ConstantPool"], len(tags))
    operands = array(vm, vm.word("ConstantPool::_operands", pool), "H")
    references = objects.load(resolved(vm, pool, "_resolved_references"))
    offsets = objects.elements(references) if references else ()
    return {
        "class": hex(klass.address),
        "holder": klass.name,
        "length": len(tags),
        "entries": [
            {"index": index, "tag": tag} | entry(vm, tag, words[index])
            for index, tag in enumerate(tags)
            if tag
        ],
        "bootstrap_methods": bootstrap_methods(operands),
        "resolved_references": [hex(objects.load(references + offset)) for offset in offsets],
        "reference_map": array(vm, resolved(vm, pool, "_reference_map"), "H"),
    }
