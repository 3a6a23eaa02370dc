"""One frame's references, and its caller."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

from decoder import Refusal

from .blobs import CALLEE_SAVED, OOP, Blob
from .encoding import signed
from .methods import Method, Scope, words_of
from .objects import Objects

# The slots of an interpreted frame, in words from its frame pointer.
OOP_TEMP, SENDER_SP, LAST_SP, METHOD, MIRROR, LOCALS, BCP, MONITORS = 2, -1, -2, -3, -4, -7, -8, -9
RBP, ARGUMENT_REGISTERS = 10, (12, 4, 2, 16, 18, 14)  # as an oop map numbers them
FLOAT_REGISTERS = 8  # that arguments are passed in


@dataclass
class Callee:
    """What a frame must know of the one that it has called."""

    saved: dict[int, int] = field(default_factory=dict)  # where each register is
    parameter_words: int | None = 0  # None if it is elsewhere, so that only the call site tells
    is_linking: bool = False  # it is a stub, and no frame has taken the arguments yet


@dataclass
class Frame:
    objects: Objects
    sp: int
    pc: int
    fp: int
    unextended: int  # the stack pointer before an interpreted callee made room for its locals
    callee: Callee
    in_chunk: bool = False

    def __post_init__(self) -> None:
        self.vm, self.core = self.objects.vm, self.objects.core

    @staticmethod
    def above(objects: Objects, sp: int, callee: Callee, in_chunk: bool = False) -> "Frame":
        """The frame whose return address and frame pointer lie below `sp`."""
        fp, pc = objects.core.words(sp - 16, 2)
        if in_chunk:
            fp = sp - 16 + 8 * signed(objects.vm, sp - 16)
        callee.saved[RBP] = sp - 16
        return Frame(objects, sp, pc, fp, sp, callee, in_chunk)

    @cached_property
    def is_interpreted(self) -> bool:
        queue = self.vm.word("AbstractInterpreter::_code")
        size = self.core.u32(queue + self.vm["StubQueue::_buffer_limit"])
        return 0 <= self.pc - self.vm.word("StubQueue::_stub_buffer", queue) < size

    @property
    def is_entry(self) -> bool:
        """Whether it is the frame by which the VM calls Java code."""
        return self.pc == self.vm.word("StubRoutines::_call_stub_return_address")

    @cached_property
    def blob(self) -> Blob:
        if blob := Blob.at(self.vm, self.pc):
            return blob
        raise Refusal(f"the frame at {self.sp:#x} is in no code of the JVM's")

    @property
    def is_compiled(self) -> bool:
        return not self.is_interpreted and not self.is_entry and self.blob.is_nmethod

    @property
    def site(self) -> int:
        """Where compiled code stands. A deoptimised frame has put that aside."""
        if self.blob.is_deopt_handler(self.pc):
            return self.core.u64(self.unextended + self.blob.number("nmethod::_orig_pc_offset"))
        return self.pc

    def word(self, index: int) -> int:
        return self.core.u64(self.fp + 8 * index)

    def link(self, index: int) -> int:
        """Most links of an interpreted frame count words from its frame pointer."""
        return self.fp + 8 * signed(self.vm, self.fp + 8 * index)

    @cached_property
    def scopes(self) -> list[Scope]:
        """The Java methods that it stands for, from the innermost."""
        if self.is_interpreted:
            method = Method(self.vm, self.word(METHOD))
            return [Scope(method, None if method.is_native else self.word(BCP) - method.start)]
        return self.blob.scopes(self.site) if self.is_compiled else []

    def references(self, colour: int) -> Iterator[tuple[int, int]]:
        """Each slot that holds a reference, and its object. A null one may be among them."""
        for slot in self.typed_slots() if self.is_interpreted else self.mapped_slots():
            yield slot, self.objects.resolve(self.core.u64(slot), colour)
        for slot in self.untyped_slots() if self.is_interpreted else self.outgoing_slots():
            yield slot, self.objects.probe(self.core.u64(slot), colour)

    def typed_slots(self) -> list[int]:
        [(method, bci)] = self.scopes
        variables = (self.link(LOCALS) - 8 * local for local in method.reference_locals(bci or 0))
        locked = range(self.link(MONITORS) + 8, self.fp + 8 * MONITORS, 16)
        return [self.fp + 8 * MIRROR, *variables, *locked]

    def untyped_slots(self) -> list[int]:
        """The operands. The arguments of a call are the callee's, and may have gone stale here."""
        [(method, bci)] = self.scopes
        if bci is None:
            return [self.fp + 8 * OOP_TEMP]
        top = self.sp
        if self.word(LAST_SP):
            taken = self.callee.parameter_words
            if taken is None:
                taken = len(words_of(method.passed(bci)))
            elif self.is_lambda_form(method):
                taken += 1  # it has passed its target too
            top = self.link(LAST_SP) + 8 * taken
        return list(range(top, self.link(MONITORS), 8))

    def is_lambda_form(self, method: Method) -> bool:
        package, _, name = self.objects.classes[method.holder].name.partition("java.lang.invoke.")
        return not package and (name.startswith("LambdaForm$") or name.endswith("$Holder"))

    def locate(self, place: int) -> int:
        """The address of a place of an oop map, or 0 for a register that is not in memory."""
        stack = self.vm.word("VMRegImpl::stack0")
        if place < stack:
            return self.callee.saved.get(place, 0)
        return self.unextended + 4 * (place - stack)

    def mapped_slots(self) -> list[int]:
        places = [place for kind, place, _ in self.blob.oop_map(self.site) if kind == OOP]
        return [slot for slot in map(self.locate, places) if slot]

    def outgoing_slots(self) -> Iterator[int]:
        """The arguments of a call that is being linked, which no oop map lists."""
        if not self.callee.is_linking or not self.scopes:
            return
        method, bci = self.scopes[0]
        registers, floats = list(ARGUMENT_REGISTERS), FLOAT_REGISTERS
        on_stack = self.unextended
        for letter in "" if bci is None else method.passed(bci):
            if letter in "FD" and floats:
                floats -= 1
                continue
            if letter not in "FD" and registers:
                slot = self.locate(registers.pop(0))
            else:
                slot, on_stack = on_stack, on_stack + 8
            if letter == "L" and slot:
                yield slot

    def sender(self) -> "Frame":
        """The caller of a Java frame or a stub."""
        callee = Callee(
            parameter_words=len(self.scopes[-1].method.parameters) if self.scopes else 0
        )
        if self.is_interpreted:
            frame = Frame.above(self.objects, self.fp + 16, callee, self.in_chunk)
            frame.unextended = self.link(SENDER_SP) if self.in_chunk else self.word(SENDER_SP)
            return frame
        blob = self.blob
        entries = blob.oop_map(self.site)
        callee.saved = {what: self.locate(at) for kind, at, what in entries if kind == CALLEE_SAVED}
        is_linking = self.core.u8(blob.address + self.vm["CodeBlob::_caller_must_gc_arguments"])
        callee.is_linking = bool(is_linking)
        return Frame.above(self.objects, self.unextended + blob.frame_bytes, callee, self.in_chunk)
