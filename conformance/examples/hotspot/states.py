"""What a thread dump says of a thread: its state, its frames and its user-defined loader."""

from collections.abc import Iterable, Iterator

from decoder import Json

from .chunks import frozen_frames
from .classes import Klass
from .methods import Scope
from .objects import Objects
from .threads import JavaThread

VIRTUAL_THREAD = "java.lang.VirtualThread"
# The bits of `threadStatus`, in the order in which `Thread.getState` tries them.
STATUS = {4: "RUNNABLE", 0x400: "BLOCKED", 0x10: "WAITING", 0x20: "TIMED_WAITING", 2: "TERMINATED"}
# By the constants of VirtualThread. Any other stands for RUNNABLE.
VIRTUAL_STATES = {
    "NEW": ("NEW",),
    "WAITING": ("PARKED", "PINNED", "WAIT"),
    "TIMED_WAITING": ("TIMED_PARKED", "TIMED_PINNED", "TIMED_WAIT"),
    "BLOCKED": ("BLOCKING", "BLOCKED"),
    "TERMINATED": ("TERMINATED",),
}
SUSPENDED = 0x100
REFLECTION = (
    "jdk.internal.reflect.MethodAccessorImpl",
    "jdk.internal.reflect.ConstructorAccessorImpl",
)
JDK_LOADERS = (
    "jdk.internal.loader.ClassLoaders$PlatformClassLoader",
    "jdk.internal.reflect.DelegatingClassLoader",
)


def platform_state(objects: Objects, thread: int) -> str:
    status = objects.get(objects.get(thread, "holder"), "threadStatus")
    return next((state for bit, state in STATUS.items() if status & bit), "NEW")


def virtual_state(objects: Objects, thread: int) -> str:
    klass, number = objects.klass(thread), objects.get(thread, "state") & ~SUSPENDED
    values = {field.name: objects.value(objects.mirror(klass), field) for field in klass.statics}
    states = (state for state, names in VIRTUAL_STATES.items() if number in map(values.get, names))
    return next(states, "RUNNABLE")


def continuation_of(objects: Objects, thread: int) -> int:
    # It also inherits a field of this name, which is for carriers.
    field = next(it for it in objects.klass(thread).declared if it.name == "cont")
    return objects.value(thread, field)


def user_loader(objects: Objects, klass: Klass) -> int:
    ancestor: Klass | None = klass
    while ancestor and ancestor.name not in REFLECTION:
        ancestor = ancestor.superclass
    loader = 0 if ancestor else objects.loader(klass)
    return 0 if loader and objects.klass(loader).name in JDK_LOADERS else loader


def describe(objects: Objects, thread: int, state: str, scopes: list[Scope]) -> Json:
    holders = [objects.classes[method.holder] for method, _ in scopes]
    loader = next(filter(None, (user_loader(objects, holder) for holder in holders)), None)
    name = objects.get(thread, "name")
    return {
        "object": hex(thread),
        "name": objects.string(name) if name else "",
        "state": state,
        "frames": [
            {
                "class": holder.name,
                "method": method.name,
                "line": None if bci is None else method.line(bci),
            }
            for holder, (method, bci) in zip(holders, scopes, strict=True)
        ],
        "user_loader": loader and hex(loader),
    }


def dump(objects: Objects, threads: list[JavaThread], virtual: Iterable[int]) -> Iterator[Json]:
    """`virtual` has the virtual threads that the trace has found."""
    unmounted = set(virtual)
    for thread in (thread for thread in threads if thread.object):
        state, (carried, own) = platform_state(objects, thread.object), thread.scopes()
        yield describe(objects, thread.object, state, own)
        if thread.entries and thread.mounted in unmounted:
            unmounted.remove(thread.mounted)
            its_state = virtual_state(objects, thread.mounted)
            its_state = state if its_state == "RUNNABLE" else its_state
            yield describe(objects, thread.mounted, its_state, carried)
    for address in unmounted:
        state = virtual_state(objects, address)
        if state not in ("NEW", "TERMINATED"):
            frames = frozen_frames(objects, continuation_of(objects, address))
            yield describe(objects, address, state, [it for frame in frames for it in frame.scopes])
