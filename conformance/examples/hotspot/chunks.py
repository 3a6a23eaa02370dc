"""Stack chunks: the objects that hold the frames of a virtual thread while it does not run."""

from collections.abc import Iterator

from .frames import LOCALS, Callee, Frame
from .objects import Objects


def stack_area(objects: Objects, chunk: int) -> int:
    return chunk + objects.klass(chunk).instance_size


def chunk_frames(objects: Objects, chunk: int) -> Iterator[Frame]:
    area = stack_area(objects, chunk)
    sp, bottom = (area + 8 * objects.get(chunk, name) for name in ("sp", "bottom"))
    if sp >= bottom:
        return
    frame = Frame.above(objects, sp, Callee(parameter_words=None), in_chunk=True)
    while True:
        yield frame
        if frame.is_interpreted:
            end = frame.link(LOCALS) + 8
        else:
            end = frame.unextended + frame.blob.frame_bytes + 16
        if end >= bottom:
            return
        frame = frame.sender()


def chunk_references(objects: Objects, chunk: int) -> dict[int, int]:
    """The object in each slot. Until the collector has coloured them, a word gives their colour."""
    area = stack_area(objects, chunk)
    colour = objects.core.u64(area + 8 * objects.get(chunk, "size"))
    locks = range(area, area + 8 * objects.get(chunk, "lockStackSize"), 8)
    found = {slot: objects.resolve(objects.core.u64(slot), colour) for slot in locks}
    for frame in chunk_frames(objects, chunk):
        found.update(frame.references(colour))
    return found


def chunks_of(objects: Objects, continuation: int) -> Iterator[int]:
    chunk = objects.get(continuation, "tail")
    while chunk:
        yield chunk
        chunk = objects.get(chunk, "parent")


def frozen_frames(objects: Objects, continuation: int) -> Iterator[Frame]:
    for chunk in chunks_of(objects, continuation):
        yield from chunk_frames(objects, chunk)
