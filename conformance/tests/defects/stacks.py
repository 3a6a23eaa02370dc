"""Extends the example decoder to the threads and stack chunks of JDK 25, so that defects can be
planted there too. It shares nothing with the simulator or the agent, but asks the agent for the
fields of classes, and for the names and states of threads.
"""

import json
import struct
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import decoder  # type: ignore[import-not-found, unused-ignore]
from methods import (  # type: ignore[import-not-found, unused-ignore]
    CALLEE_SAVED,
    OOP,
    Blob,
    Method,
    symbol,
    words_of,
)

Json = dict[str, Any]
RBP, ARGUMENT_REGISTERS = 10, (12, 4, 2, 16, 18, 14)  # as VMReg numbers
CONT_ENTRY, WATERMARK, IN_JAVA = 1560, 1624, 8

agent, path = sys.argv[1:]
report = json.loads(subprocess.check_output([agent, "decode", path, "classes,threads"]))
classes = {int(each["address"], 16): each for each in report["classes"]}
core = decoder.Core(path)
vm = decoder.Vm(core)
heap = decoder.GenerationalHeap(vm)
STACK0 = vm.word("VMRegImpl::stack0")
QUEUE = vm.word("AbstractInterpreter::_code")
INTERPRETER = vm.word("StubQueue::_stub_buffer", QUEUE)


def signed(address: int) -> int:
    return int.from_bytes(core.read(address, 8), "little", signed=True)


def load(slot: int) -> int:
    offset = heap.resolve(core.u64(slot))
    return 0 if offset is None else int(heap.base + offset)


def resolve(plain: int, colour: int) -> int:
    offset = heap.resolve(plain << 13 + heap.remap_index(colour) | colour) if plain else None
    return 0 if offset is None else int(heap.base + offset)


def klass(address: int) -> int:
    base, shift = vm.word("CompressedKlassPointers::_base"), vm["CompressedKlassPointers::_shift"]
    return int(base + (core.u32(address + 8) << core.u32(shift)))


def member(address: int, name: str) -> int:
    fields = classes[klass(address)]["fields"]
    return int(address + max(each["offset"] for each in fields if each["name"] == name))


@dataclass
class Frame:
    sp: int
    pc: int
    fp: int
    unextended: int
    in_chunk: bool = False
    saved: dict[int, int] = field(default_factory=dict)  # where each register is
    passed: int | None = None  # words of arguments that a callee has taken over
    is_linking: bool = False

    def is_interpreted(self) -> bool:
        return bool(0 <= self.pc - INTERPRETER < core.u32(QUEUE + vm["StubQueue::_buffer_limit"]))

    def link(self, index: int) -> int:
        return self.fp + 8 * signed(self.fp + 8 * index)

    def blob(self) -> Any:
        blob: Any = Blob.at(vm, self.pc)
        handler = blob.address + blob.number("nmethod::_deopt_handler_offset")
        if blob.is_nmethod and self.pc == handler:
            self.pc = core.u64(self.unextended + blob.number("nmethod::_orig_pc_offset"))
        return blob

    def scopes(self) -> list[tuple[Any, int]]:
        if self.is_interpreted():
            method = Method(vm, core.u64(self.fp - 24))
            return [(method, core.u64(self.fp - 64) - method.start)]
        blob = self.blob()
        return list(blob.scopes(self.pc)) if blob.is_nmethod else []

    def place(self, place: int) -> int:
        is_register = place < STACK0
        return self.saved.get(place, 0) if is_register else self.unextended + 4 * (place - STACK0)

    def slots(self) -> list[int]:
        if self.is_interpreted():
            return self.interpreted_slots()
        blob = self.blob()
        places = [place for kind, place, _ in blob.oop_map(self.pc) if kind == OOP]
        if self.is_linking:
            method, bci = self.scopes()[0]
            general = [letter for letter in method.passed(bci) if letter not in "FD"]
            homes = [*ARGUMENT_REGISTERS, *range(STACK0, STACK0 + 8, 2)]
            places += [home for home, letter in zip(homes, general, strict=False) if letter == "L"]
        return [slot for slot in map(self.place, places) if slot]

    def interpreted_slots(self) -> list[int]:
        [(method, bci)] = self.scopes()
        slots = [self.fp - 32, *(self.link(-7) - 8 * local for local in method.references(bci))]
        slots += range(self.link(-9) + 8, self.fp - 72, 16)
        if method.is_native:
            return [*slots, self.fp + 16]
        top = self.link(-2) if signed(self.fp - 16) else self.sp
        arguments = words_of(method.passed(bci))[::-1]
        if self.passed is None and not self.in_chunk:
            slots += [top + 8 * at for at, is_reference in enumerate(arguments) if is_reference]
        operands = range(top + 8 * len(arguments), self.link(-9), 8)
        return slots + [slot for slot in operands if core.u64(slot) >= heap.base]

    def sender(self) -> "Frame":
        saved, is_linking = {}, False
        if self.is_interpreted():
            sp, unextended = self.fp + 16, self.link(-1) if self.in_chunk else core.u64(self.fp - 8)
        else:
            blob = self.blob()
            sp = unextended = self.unextended + blob.frame_bytes
            entries = blob.oop_map(self.pc)
            saved = {what: self.place(at) for kind, at, what in entries if kind == CALLEE_SAVED}
            is_linking = bool(core.u8(blob.address + vm["CodeBlob::_caller_must_gc_arguments"]))
        saved[RBP] = sp - 16
        return Frame.above(sp, unextended, self.in_chunk, saved, is_linking)

    @staticmethod
    def above(sp: int, unextended: int, in_chunk: bool, saved: Any, is_linking: bool) -> "Frame":
        fp = sp - 16 + 8 * signed(sp - 16) if in_chunk else core.u64(sp - 16)
        return Frame(sp, core.u64(sp - 8), fp, unextended, in_chunk, saved, 0, is_linking)


def anchored(anchor: int) -> Frame | None:
    sp, pc, fp = (vm.word(f"JavaFrameAnchor::_last_Java_{it}", anchor) for it in ("sp", "pc", "fp"))
    return Frame(sp, pc or core.u64(sp - 8), fp, sp) if sp else None


def walk(thread: int) -> Iterator[tuple[Frame, int]]:
    """Each frame, with the JNI handles that it has put aside if it is an entry frame."""
    frame, entry = anchored(thread + vm["JavaThread::_anchor"]), core.u64(thread + CONT_ENTRY)
    while frame:
        blob = None if frame.is_interpreted() else Blob.at(vm, frame.pc)
        if frame.pc == vm.word("StubRoutines::_call_stub_return_address"):
            wrapper = core.u64(frame.fp - 48)
            yield frame, core.u64(wrapper + 8)
            frame = anchored(wrapper + vm["JavaCallWrapper::_anchor"])
        elif blob and blob.name.startswith("upcall"):
            data = frame.unextended + blob.number("UpcallStub::_frame_data_offset")
            yield frame, core.u64(data + 32)
            frame = anchored(data)
        elif blob and blob.name.startswith("StubRoutines"):  # the return barrier
            frame = Frame.above(entry + 80, entry + 80, False, {}, False)
        else:
            yield frame, 0
            frame = frame.sender()


def jni_locals(block: int) -> Iterator[int]:
    while block:
        chain, block = block, core.u64(block + 280)
        while chain:
            top = core.u32(chain + vm["JNIHandleBlock::_top"])
            yield from (slot for slot in range(chain, chain + 8 * top, 8) if not core.u64(slot) & 1)
            chain = vm.word("JNIHandleBlock::_next", chain) if top == 32 else 0


def own_slots(thread: int) -> Iterator[int]:
    yield thread + vm["ThreadShadow::_pending_exception"]
    yield thread + vm["JavaThread::_exception_oop"]
    yield thread + vm["JavaThread::_current_pending_monitor"] - 32
    locks = thread + vm["JavaThread::_lock_stack"]
    yield from range(locks + vm["LockStack::_base[0]"], thread + core.u32(locks), 8)
    if entry := core.u64(thread + CONT_ENTRY):
        yield entry + 16
    chunk, last, high_water = core.words(
        core.u64(thread + vm["JavaThread::_stack_base"] - 16) + 16, 3
    )
    while chunk:
        end = high_water if chunk == last else chunk + 24 + core.u64(chunk + 8)
        yield from range(chunk + 24, end, 8)
        chunk = core.u64(chunk)


def colour_of(thread: int, sp: int) -> int:
    watermark = core.u64(thread + WATERMARK)
    colour, is_done = divmod(core.u32(watermark + 8), 2)
    if is_done or sp <= core.u64(core.u64(watermark + 40) + 8):
        return int(colour)
    pairs = [
        core.words(watermark + 176 + 16 * at, 2) for at in range(core.u32(watermark + 224) + 1)
    ]
    return int(next(colour for colour, bound in reversed(pairs) if bound == 0 or sp <= bound))


def registers(thread: int) -> tuple[int, list[int]]:
    """The stack pointer of a running thread, and all its registers."""
    wanted = core.u32(vm.word("Thread::_osthread", thread) + vm["OSThread::_thread_id"])
    at = core.notes.index(struct.pack("<I", wanted) + bytes(12)) - 32
    general, vectors = core.notes[at + 112 : at + 328], core.notes[at + 516 : at + 772]
    pc, sp = struct.unpack_from("<Q16xQ", general, 8 * 16)
    in_java = Frame(sp, pc, 0, sp).is_interpreted() or Blob.at(vm, pc)
    # A handler's stack has the context of the fault: SIGSEGV follows it, and the segments are in it.
    for context in () if in_java else range(sp, sp + 2048, 8):
        if core.u64(context + 184) == 0x002B_0000_0000_0033 and core.u32(context + 304) == 11:
            general, sp = core.read(context + 40, 128), core.u64(context + 160)
            vectors = core.read(core.u64(context + 224) + 160, 256)
            break
    return sp, memoryview(general + vectors).cast("Q").tolist()


def is_whole(address: int) -> bool:
    """Whether an object is there, and no array of references whose elements are still noise."""
    name = known.get(klass(address))
    length = core.u32(address + 12) if name and name.startswith("[L") else 0
    return bool(name) and not any(word & 0xF for word in core.words(address + 16, length))


def thread_roots(thread: int) -> Iterator[tuple[str, int, int]]:
    colour = colour_of(thread, 0)
    for slot in own_slots(thread):
        yield "thread", slot, resolve(core.u64(slot), colour)
    for slot in jni_locals(vm.word("JavaThread::_active_handles", thread)):
        yield "jni-local", slot, resolve(core.u64(slot), colour)
    if core.u32(thread + vm["JavaThread::_thread_state"]) == IN_JAVA:
        sp, words = registers(thread)
        words += core.words(sp, (vm.word("JavaThread::_stack_base", thread) - sp) // 8)
        for number, word in enumerate(words):
            if word >> 42 == 1 and word % 8 == 0 and is_whole(resolve(word, colour)):
                yield "frame", thread + 8 * number, resolve(word, colour)
    for frame, handles in walk(thread):
        colour = colour_of(thread, frame.sp)
        for slot in jni_locals(handles) if handles else frame.slots():
            yield "jni-local" if handles else "frame", slot, resolve(core.u64(slot), colour)
        if not handles and not frame.is_interpreted() and (blob := frame.blob()).is_nmethod:
            yield from (("code", it, resolve(core.u64(it), blob.colour())) for it in blob.oops())


def chunk_frames(chunk: int) -> Iterator[Frame]:
    area = chunk + classes[klass(chunk)]["instance_size"]
    sp, bottom = (area + 8 * core.u32(member(chunk, name)) for name in ("sp", "bottom"))
    frame = Frame.above(sp, sp, True, {RBP: sp - 16}, False)
    while frame.sp < bottom:
        yield frame
        if frame.is_interpreted() and frame.link(-7) + 8 >= bottom:
            break
        frame = frame.sender()


def chunk_references(chunk: int, area: int, words: int) -> Iterator[tuple[int, int]]:
    slots = list(range(area, area + 8 * core.u8(member(chunk, "lockStackSize")), 8))
    slots += [slot for frame in chunk_frames(chunk) for slot in frame.slots()]
    for slot in slots:
        is_coloured = core.u64(slot) >> 48 or core.u64(slot) < 1 << 16
        yield (
            slot,
            load(slot) if is_coloured else resolve(core.u64(slot), core.u64(area + 8 * words)),
        )


def describe(address: int) -> Json:
    helper = core.u32(klass(address) + vm["Klass::_layout_helper"])
    name, size, slots, more = known[klass(address)], helper & ~7, [], []
    if helper >> 31:
        base, length = helper >> 16 & 0xFF, core.u32(address + 12)
        size = base + (length << (helper & 63)) + 7 & ~7
        slots = list(range(base, size, 8)) if helper >> 24 == 0x80 else []
    else:
        fields = classes[klass(address)]["fields"]
        if name == "java.lang.Class":
            size = 8 * core.u32(member(address, "oop_size"))
            fields = fields + classes.get(core.u64(member(address, "klass")), {}).get("statics", [])
        slots = [each["offset"] for each in fields if each["descriptor"][0] in "L["]
    if name == "jdk.internal.vm.StackChunk":
        words = core.u32(member(address, "size"))
        more = list(chunk_references(address, address + size, words))
        size += 8 * (words + (words + 63) // 64)
    found = [(address + slot, load(address + slot)) for slot in slots] + more
    references = [{"offset": slot - address, "object": hex(to)} for slot, to in found if to]
    return {"address": hex(address), "class": name, "size": hex(size), "references": references}


def loaded() -> Iterator[tuple[int, str]]:
    loader = vm.word("ClassLoaderDataGraph::_head")
    while loader:
        each = vm.word("ClassLoaderData::_klasses", loader)
        while each:
            name = symbol(vm, vm.word("Klass::_name", each)).replace("/", ".")
            yield each, classes[each]["name"] if each in classes else name
            each = vm.word("Klass::_next_link", each)
        loader = vm.word("ClassLoaderData::_next", loader)


def listed(frames: Iterator[Frame]) -> list[Json]:
    scopes = (scope for frame in frames for scope in frame.scopes())
    return [
        {"class": known[method.holder], "method": method.name, "line": method.line(bci)}
        for method, bci in scopes
        if method.name != "enterSpecial"
    ]


def frozen(virtual: int) -> Iterator[Frame]:
    chunk = load(member(load(member(virtual, "cont")), "tail"))
    while chunk:
        yield from chunk_frames(chunk)
        chunk = load(member(chunk, "parent"))


known = dict(loaded())
everyone = vm.word("ThreadsSMRSupport::_java_thread_list")
count = core.u32(everyone + vm["ThreadsList::_length"])
roots, stacks = list(heap.roots()), {}
for thread in core.words(vm.word("ThreadsList::_threads", everyone), count):
    unique = {slot: (kind, to) for kind, slot, to in thread_roots(thread) if to}
    roots += [
        {"slot": hex(it), "kind": kind, "object": hex(to)} for it, (kind, to) in unique.items()
    ]
    own, current = (load(vm.word(f"JavaThread::{it}", thread)) for it in ("_threadObj", "_vthread"))
    frames = [frame for frame, handles in walk(thread) if not handles]
    carried = [frame for frame in frames if frame.sp < core.u64(thread + CONT_ENTRY)]
    stacks[current], stacks[own] = listed(iter(carried)), listed(iter(frames[len(carried) :]))
for each in report["threads"]:
    address = int(each["object"], 16)
    is_virtual = known[klass(address)] == "java.lang.VirtualThread"
    each["frames"] = stacks.get(address, []) + (listed(frozen(address)) if is_virtual else [])

objects: dict[str, Json] = {}
work = [root["object"] for root in roots]
while work:
    if (found := work.pop()) not in objects:
        objects[found] = describe(int(found, 16))
        work += [reference["object"] for reference in objects[found]["references"]]
print(json.dumps(report | {"roots": roots, "objects": list(objects.values())}))
