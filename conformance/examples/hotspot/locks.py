"""Who holds which lock, and who waits for whom.

The owner of a monitor is the thread whose frames list it. That misses one that JNI has entered.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from decoder import Json

from .chunks import chunk_frames, chunks_of, stack_area
from .classes import Klass
from .encoding import Stream
from .frames import LOCALS, MONITORS, Frame
from .objects import Objects
from .states import continuation_of, platform_state, virtual_state
from .threads import ENTRY_CONT, Entry, JavaThread

SYNCHRONIZER = "java.util.concurrent.locks.AbstractOwnableSynchronizer"
LOCATION, CONSTANT = 0, 2  # kinds of value. The object of any other was never allocated
IN_REGISTER = 0x10


@dataclass
class Party:
    """A thread, with the monitors that each of its frames lists. All is from the latest."""

    thread: int
    state: str
    frames: list[list[int]] = field(default_factory=list)
    kind: str = ""
    awaited: int = 0

    def enters(self, monitor: int) -> None:
        """A frame lists a monitor before it has it."""
        self.kind, self.awaited = "entering", monitor
        if self.frames and self.frames[0][:1] == [monitor]:
            del self.frames[0][0]


def compiled_monitors(frame: Frame, offset: int, colour: int) -> Iterator[int]:
    """The list at `offset` of the scopes: a BasicLock, an object, and whether it is eliminated."""
    objects, blob = frame.objects, frame.blob
    stream = Stream(frame.vm, blob.scopes_data + offset)
    for _ in range(stream.unsigned() if offset else 0):
        _, kind, number = (stream.unsigned() for _ in range(3))
        if stream.byte():
            continue
        if kind == CONSTANT:
            slot = blob.place("CodeBlob::_data_offset") + 8 * number - 8
            yield objects.probe(frame.core.u64(slot), blob.colour())
        elif kind == LOCATION:
            at = number >> 5
            slot = frame.locate(at) if number & IN_REGISTER else frame.unextended + 4 * at
            yield objects.resolve(frame.core.u64(slot), colour)


def receiver(frame: Frame, colour: int) -> int:
    """That of a native method. A wrapper stores it below the other references."""
    slot = frame.link(LOCALS) if frame.is_interpreted else min(frame.mapped_slots())
    return frame.objects.resolve(frame.core.u64(slot), colour)


def monitors_of(frame: Frame, colour: int) -> list[list[int]]:
    """A list for each of the frame's scopes. A monitor that it has left is null."""
    objects = frame.objects
    if not frame.scopes:
        return []
    method = frame.scopes[-1].method
    if frame.is_interpreted:
        slots = range(frame.link(MONITORS) + 8, frame.fp + 8 * MONITORS, 16)
        lists = [[objects.resolve(frame.core.u64(slot), colour) for slot in slots]]
    elif not method.is_native:
        offsets = (record[-1] for record in frame.blob.records(frame.site))
        lists = [list(compiled_monitors(frame, offset, colour))[::-1] for offset in offsets]
    elif method.is_synchronized and method.is_static:
        lists = [[objects.mirror(objects.classes[method.holder])]]
    else:
        lists = [[receiver(frame, colour)] if method.is_synchronized else []]
    return [list(filter(None, each)) for each in lists] or [[]]


def frozen(objects: Objects, continuation: int) -> Iterator[tuple[Frame, int]]:
    """Each frame in its chunks, with the colour of its plain addresses."""
    for chunk in chunks_of(objects, continuation):
        colour = objects.core.u64(stack_area(objects, chunk) + 8 * objects.get(chunk, "size"))
        yield from ((frame, colour) for frame in chunk_frames(objects, chunk))


def on_stack(thread: JavaThread) -> list[Party]:
    """The virtual thread that it carries, if any, and then itself."""
    objects, state = thread.objects, platform_state(thread.objects, thread.object)
    is_carrier = bool(thread.entries) and thread.mounted != thread.object
    parties = [Party(thread.mounted if is_carrier else thread.object, state)]
    newest = parties[0]
    if thread.interruption:
        newest.frames += [[] for _ in thread.interruption.scopes]
    for part in thread.stack:
        if isinstance(part, Frame):
            parties[-1].frames += monitors_of(part, thread.colour_at(part.sp))
        elif isinstance(part, Entry):
            for frame, colour in frozen(objects, thread.held(part.sp + ENTRY_CONT, thread.colour)):
                parties[-1].frames += monitors_of(frame, colour)
            if is_carrier and part.sp == thread.entries[-1]:
                parties.append(Party(thread.object, state))

    def object_of(monitor: int) -> int:
        return objects.load(thread.vm.word("ObjectMonitor::_object", monitor))

    if monitor := thread.word("JavaThread::_current_waiting_monitor"):
        newest.kind, newest.awaited = "waiting", object_of(monitor)
    elif monitor := thread.word("JavaThread::_current_pending_monitor"):
        newest.enters(object_of(monitor))
    return parties


def unmounted(objects: Objects, thread: int) -> Party:
    party = Party(thread, virtual_state(objects, thread))
    frames = [it for it in frozen(objects, continuation_of(objects, thread)) if it[0].scopes]
    party.frames = [each for frame, colour in frames for each in monitors_of(frame, colour)]
    if frames and frames[0][0].scopes[0].method.name == "wait0":
        party.kind, party.awaited = "waiting", receiver(*frames[0])
    elif party.state == "BLOCKED" and party.frames[0]:
        party.enters(party.frames[0][0])
    return party


def is_synchronizer(klass: Klass | None) -> bool:
    return klass is not None and (klass.name == SYNCHRONIZER or is_synchronizer(klass.superclass))


def describe_locks(
    objects: Objects, threads: list[JavaThread], virtual: Iterable[int], live: Iterable[int]
) -> Iterator[Json]:
    parties = {it.thread: it for thread in threads if thread.object for it in on_stack(thread)}
    for address in set(virtual) - set(parties):
        if virtual_state(objects, address) not in ("NEW", "TERMINATED"):
            parties[address] = unmounted(objects, address)
    classes = set(filter(is_synchronizer, objects.classes.values()))
    synchronizers = (it for it in live if objects.klass(it) in classes) if classes else ()
    owners = {it: objects.get(it, "exclusiveOwnerThread") for it in synchronizers}
    holders: dict[int, int] = {}
    for party in parties.values():
        given_up = party.awaited if party.kind == "waiting" else 0
        holders |= {it: party.thread for each in party.frames for it in each if it != given_up}

    held_up_by = {}
    for thread, party in parties.items():
        if party.kind == "waiting" and party.state == "BLOCKED":
            party.kind = "entering"  # it has been notified
        has_blocker = any(it.name == "parkBlocker" for it in objects.klass(thread).fields)
        if not party.kind and has_blocker and (blocker := objects.get(thread, "parkBlocker")):
            party.kind, party.awaited = "parked", blocker
        if owner := {"entering": holders, "parked": owners}.get(party.kind, {}).get(party.awaited):
            held_up_by[thread] = owner

    for thread, party in parties.items():
        chain, owner = set(), held_up_by.get(thread)
        while owner and owner not in chain:
            chain.add(owner)
            owner = held_up_by.get(owner)
        owner = held_up_by.get(thread)
        wait = {"kind": party.kind, "object": hex(party.awaited), "owner": owner and hex(owner)}
        yield {
            "thread": hex(thread),
            "monitors": [
                {"frame": len(party.frames) - newer, "object": hex(it)}
                for newer, each in enumerate(party.frames, 1)
                for it in each
            ],
            "synchronizers": [hex(it) for it in owners if owners[it] == thread],
            "wait": wait if party.kind else None,
            "deadlocked": thread in chain,
        }
