"""A JavaThread: its roots, and the walk of its stack."""

import struct
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from .blobs import Blob
from .chunks import frozen_frames
from .frames import Callee, Frame
from .methods import Scope
from .objects import Objects
from .running import Interruption

IN_JAVA = 8
JNI_BLOCK_SLOTS = 32
CALL_WRAPPER = -6  # in an entry frame, in words from its frame pointer
# What vmStructs leaves out. docs/layout.md has the names.
WATERMARK, STATE, ITERATOR, OLD_WATERMARKS, NEWEST = 1624, 8, 40, 176, 224
ENTRY_PARENT, ENTRY_CONT, ENTRY_CHUNK, ENTRY_BYTES = 8, 16, 24, 64
ARENA_FIRST, CHUNK_BYTES = 16, 24

Root = tuple[str, int, int]  # the kind, the slot and the object


class NativeCall(NamedTuple):
    """Where the VM or foreign code has called Java code, and put its JNI locals aside."""

    sp: int
    handles: int


class Entry(NamedTuple):
    """Where the frames of a continuation end, and those of its carrier go on."""

    sp: int


class JavaThread:
    def __init__(self, objects: Objects, address: int) -> None:
        self.objects, self.vm, self.core = objects, objects.vm, objects.core
        self.address = address
        self.object = objects.load(self.word("JavaThread::_threadObj"))
        self.mounted = objects.load(self.word("JavaThread::_vthread"))
        self.colour = self.colour_at(0)
        self.interruption = None
        if self.core.u32(self.field("JavaThread::_thread_state")) == IN_JAVA:
            thread_id = self.word("Thread::_osthread") + self.vm["OSThread::_thread_id"]
            self.interruption = Interruption(objects, self.core.u32(thread_id))

    @staticmethod
    def all(objects: Objects) -> list["JavaThread"]:
        vm = objects.vm
        threads = vm.word("ThreadsSMRSupport::_java_thread_list")
        count = vm.core.u32(threads + vm["ThreadsList::_length"])
        addresses = vm.core.words(vm.word("ThreadsList::_threads", threads), count)
        return [JavaThread(objects, address) for address in addresses]

    def field(self, name: str) -> int:
        return self.address + self.vm[name]

    def word(self, name: str) -> int:
        return self.vm.word(name, self.address)

    def colour_at(self, sp: int) -> int:
        """The colour of the plain addresses in the frame at `sp`, by the stack watermark."""
        core, watermark = self.core, self.core.u64(self.address + WATERMARK)
        colour, is_done = divmod(core.u32(watermark + STATE), 2)
        iterator = core.u64(watermark + ITERATOR)
        if is_done or not iterator or sp <= core.u64(iterator + 8):
            return colour
        pairs = core.read(watermark + OLD_WATERMARKS, 16 * (core.u32(watermark + NEWEST) + 1))
        for colour, bound in reversed(list(struct.iter_unpack("<QQ", pairs))):
            if bound == 0 or sp <= bound:
                break
        return colour

    @cached_property
    def entries(self) -> list[int]:
        """The ContinuationEntry of each continuation that runs here, from the innermost."""
        entries, entry = [], self.core.u64(self.field("JavaThread::_exception_pc") + 48)
        while entry:
            entries.append(entry)
            entry = self.core.u64(entry + ENTRY_PARENT)
        return entries

    def anchored(self, anchor: int) -> Frame | None:
        """The last Java frame that a JavaFrameAnchor records."""
        names = (f"JavaFrameAnchor::_last_Java_{name}" for name in ("sp", "pc", "fp"))
        sp, pc, fp = (self.vm.word(name, anchor) for name in names)
        if not sp:
            return None
        frame = Frame.above(self.objects, sp, Callee())
        frame.pc, frame.fp = pc or frame.pc, fp
        return frame

    def walk(self) -> Iterator[Frame | NativeCall | Entry]:
        vm, core = self.vm, self.core
        frame = self.anchored(self.field("JavaThread::_anchor"))
        if self.interruption:
            frame = self.interruption.caller
        while frame:
            if frame.is_entry:
                wrapper = frame.word(CALL_WRAPPER)
                yield NativeCall(frame.sp, core.u64(wrapper + 8))
                frame = self.anchored(wrapper + vm["JavaCallWrapper::_anchor"])
            elif not frame.is_interpreted and frame.blob.name.startswith("upcall_stub"):
                data = frame.unextended + frame.blob.number("UpcallStub::_frame_data_offset")
                yield NativeCall(frame.sp, core.u64(data + 32))
                frame = self.anchored(data)
            elif not frame.is_interpreted and leaves_continuation(frame.blob):
                entry = min(entry for entry in self.entries if entry >= frame.sp)
                yield Entry(entry)
                enter_special = Callee(parameter_words=3)
                frame = Frame.above(self.objects, entry + ENTRY_BYTES + 16, enter_special)
            else:
                yield frame
                frame = frame.sender()

    @cached_property
    def stack(self) -> list[Frame | NativeCall | Entry]:
        return list(self.walk())

    def scopes(self) -> tuple[list[Scope], list[Scope]]:
        """The methods of the virtual thread that it carries, and then its own."""
        carried: list[Scope] = []
        scopes = list(self.interruption.scopes) if self.interruption else []
        for part in self.stack:
            if isinstance(part, Frame):
                scopes += part.scopes
            elif isinstance(part, Entry):
                continuation = self.held(part.sp + ENTRY_CONT, self.colour)
                for frame in frozen_frames(self.objects, continuation):
                    scopes += frame.scopes
                if part.sp == self.entries[-1] and self.mounted != self.object:
                    carried, scopes = scopes, []
        return carried, scopes

    def held(self, slot: int, colour: int) -> int:
        return self.objects.resolve(self.core.u64(slot), colour)

    def own_slots(self) -> Iterator[int]:
        vm, core = self.vm, self.core
        yield self.field("ThreadShadow::_pending_exception")
        yield self.field("JavaThread::_exception_oop")
        yield self.field("JavaThread::_current_pending_monitor") - 32  # _vm_result_oop
        locks = self.field("JavaThread::_lock_stack")
        top = self.address + core.u32(locks + vm["LockStack::_top"])
        yield from range(locks + vm["LockStack::_base[0]"], top, 8)
        for entry in self.entries:
            yield from (entry + ENTRY_CONT, entry + ENTRY_CHUNK)
        handle_area = core.u64(self.field("JavaThread::_stack_base") - 16)
        chunk, last, high_water = core.words(handle_area + ARENA_FIRST, 3)
        while chunk:
            following, length = core.words(chunk, 2)
            end = high_water if chunk == last else chunk + CHUNK_BYTES + length
            yield from range(chunk + CHUNK_BYTES, end, 8)
            chunk = 0 if chunk == last else following

    def jni_locals(self, block: int, colour: int) -> Iterator[Root]:
        vm, core = self.vm, self.core
        while block:
            # PushLocalFrame starts a new chain, which links to the one before.
            chain, block = block, core.u64(block + vm["JNIHandleBlock::_next"] + 16)
            while chain:
                top = core.u32(chain + vm["JNIHandleBlock::_top"])
                for slot in range(chain, chain + 8 * top, 8):
                    if not core.u64(slot) & 1:  # else it is deleted, and a link of the free list
                        yield "jni-local", slot, self.held(slot, colour)
                chain = vm.word("JNIHandleBlock::_next", chain) if top == JNI_BLOCK_SLOTS else 0

    def constants(self, blob: Blob) -> Iterator[Root]:
        if guard := blob.colour():
            for slot in blob.oops():
                yield "code", slot, self.objects.probe(self.core.u64(slot), guard)

    def roots(self) -> Iterator[Root]:
        """Null ones are among them, and a slot may come twice."""
        for slot in self.own_slots():
            yield "thread", slot, self.held(slot, self.colour)
        yield from self.jni_locals(self.word("JavaThread::_active_handles"), self.colour)
        if self.interruption:
            for number, address in enumerate(self.interruption.references(self.colour)):
                # A register has no address, so this makes up one that no slot can have.
                yield "frame", self.address + 2 * number + 1, address
            if self.interruption.nmethod:
                yield from self.constants(self.interruption.nmethod)
        for part in self.stack:
            colour = self.colour_at(part.sp)
            if isinstance(part, NativeCall):
                yield from self.jni_locals(part.handles, colour)
            elif isinstance(part, Frame):
                yield from (("frame", *reference) for reference in part.references(colour))
                if part.is_compiled:
                    yield from self.constants(part.blob)


def leaves_continuation(blob: Blob) -> bool:
    """While older frames wait in a chunk, it returns to a barrier: a stub without a frame."""
    return blob.method().name == "enterSpecial" if blob.is_nmethod else blob.frame_bytes == 0
