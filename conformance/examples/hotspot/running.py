"""A thread that was caught between two safepoints, where the JVM has no map of it.

This knows the usual prologue and epilogue of a compiled method, vtable stubs, and C functions that
keep a frame pointer. It takes an interpreted frame to be whole, and refuses any other stub.
"""

import contextlib
import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass

from decoder import Core, Refusal

from .blobs import Blob
from .encoding import u16
from .frames import METHOD, Callee, Frame
from .methods import Method, Scope
from .objects import OBJECT_ARRAY, Objects

NT_PRSTATUS, NT_FPREGSET = 1, 2
SIGSEGV, USER_CODE_SEGMENT = 11, 0x33
HANDLER_BYTES = 1 << 16  # how far above a handler's stack pointer to look for its signal frame
PROLOGUE = re.compile(rb"\x55(?:\x48\x8b\xec)?(\x48[\x81\x83]\xec)")  # push rbp, and then sub rsp
EPILOGUE = b"\x5d\x49\x3b\x67"  # pop rbp; cmp rsp, [r15 + disp8]. Then come ja and ret


@dataclass
class Registers:
    pc: int
    sp: int
    fp: int
    words: list[int]  # the general registers, and then the vector ones


def notes(core: Core) -> Iterator[tuple[int, bytes]]:
    at = 0
    while at < len(core.notes):
        name_size, size, kind = struct.unpack_from("<III", core.notes, at)
        body = at + 12 + (name_size + 3 & ~3)
        yield kind, core.notes[body : body + size]
        at = body + (size + 3 & ~3)


def vectors(area: bytes) -> tuple[int, ...]:
    """The lowest word of xmm0 to xmm15, from what `fxsave` has written."""
    return struct.unpack_from("<" + "Q8x" * 16, area, 160)


def registers_in_notes(core: Core, thread_id: int) -> Registers:
    found = None
    for kind, body in notes(core):
        if kind == NT_PRSTATUS and struct.unpack_from("<I", body, 32) == (thread_id,):
            general = struct.unpack_from("<20Q", body, 112)
            found = Registers(general[16], general[19], general[4], list(general[:15]))
        elif kind == NT_FPREGSET and found:
            found.words += vectors(body)
            return found
    raise Refusal(f"the core has no registers of thread {thread_id}")


def registers_of_fault(core: Core, sp: int) -> Registers | None:
    """Those in the `ucontext_t` on the stack of a signal handler. The `siginfo_t` follows it."""
    with contextlib.suppress(Refusal):  # where the stack ends
        for context in range(sp & ~7, sp + HANDLER_BYTES, 8):
            if core.u32(context + 184) == USER_CODE_SEGMENT and core.u32(context + 304) == SIGSEGV:
                general = core.words(context + 40, 17)
                words = [*general[:15], *vectors(core.read(core.u64(context + 224), 512))]
                return Registers(general[16], general[15], general[10], words)
    return None


def registers_of_caller(core: Core, registers: Registers) -> Registers:
    """Leaves a C function by its frame pointer. The saved one may be a reference."""
    if registers.fp < registers.sp:
        raise Refusal(f"the C function at {registers.pc:#x} keeps no frame pointer")
    fp, pc = core.words(registers.fp, 2)
    return Registers(pc, registers.fp + 16, fp, [*registers.words, fp])


def words_in_frame(blob: Blob, pc: int) -> int:
    """How much of its frame a compiled method has at `pc`, with the return address."""
    vm = blob.vm
    complete = u16(vm, blob.address + vm["CodeBlob::_frame_complete_offset"])
    prologue = PROLOGUE.search(vm.core.read(blob.code, complete))
    if prologue and pc - blob.code <= prologue.start(1):
        return 1 if pc - blob.code <= prologue.start() else 2
    for distance in (0, 1, 5, 11):
        if vm.core.read(pc - distance, len(EPILOGUE)) == EPILOGUE:
            return 1 if distance else 2
    return blob.frame_bytes // 8


class Interruption:
    """The newest frame of a running thread. The older ones are in calls, and so have maps."""

    def __init__(self, objects: Objects, thread_id: int) -> None:
        self.objects, vm = objects, objects.vm
        self.registers = registers_in_notes(vm.core, thread_id)
        if self.is_in_c():
            self.registers = registers_of_fault(vm.core, self.registers.sp) or self.registers
        while self.is_in_c():
            self.registers = registers_of_caller(vm.core, self.registers)
        frame = self.frame()
        self.nmethod = None
        self.scopes: list[Scope] = []
        if frame.is_interpreted:
            self.scopes = [Scope(Method(vm, frame.word(METHOD)), None)]
            self.caller = frame.sender()
            return
        if frame.blob.is_nmethod:
            self.nmethod, method = frame.blob, frame.blob.method()
            self.scopes = [Scope(method, None)]
            words = words_in_frame(frame.blob, frame.pc)
            callee = Callee(parameter_words=len(method.parameters))
        elif frame.blob.name == "vtable chunks":
            words, callee = 1, Callee(is_linking=True)
        else:
            raise Refusal(f"thread {thread_id} is running in {frame.blob.name}")
        self.caller = Frame.above(objects, frame.sp + 8 * words, callee)
        if words == 1:
            self.caller.fp, callee.saved = frame.fp, {}

    def frame(self) -> Frame:
        at = self.registers
        return Frame(self.objects, at.sp, at.pc, at.fp, at.sp, Callee())

    def is_in_c(self) -> bool:
        return not self.frame().is_interpreted and not Blob.at(self.objects.vm, self.registers.pc)

    def references(self, colour: int) -> Iterator[int]:
        """What the registers and the frame seem to hold, with its arguments in the caller's."""
        caller, sp = self.caller, self.registers.sp
        has_fp = caller.is_interpreted or caller.is_entry
        arguments = 8 * (caller.callee.parameter_words or 0)
        end = caller.fp if has_fp else caller.unextended + arguments
        for word in self.registers.words + self.objects.core.words(sp, (end - sp) // 8):
            address = self.objects.probe(word, colour)
            if address and self.is_finished(address):
                yield address

    def is_finished(self, address: int) -> bool:
        """A new array, or a copy that is being made, has its header before its references."""
        objects, klass = self.objects, self.objects.klass(address)
        if klass.is_array and klass.helper >> 24 != OBJECT_ARRAY:
            return True
        _, offsets = objects.shape(address, klass)
        words = (objects.core.u64(address + offset) for offset in offsets)
        return all(word >> 16 == 0 or objects.probe(word, 0) for word in words)
