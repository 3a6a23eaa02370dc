"""Which locals of an interpreted frame hold references.

The collector updates only those that hold one on every path to the current bytecode. A state here
has a bit for each such local.
"""

from collections import defaultdict
from typing import NamedTuple

# The bytecodes of each fixed length above 1. HotSpot rewrites some to its own, from 203 on.
STANDARD = {
    2: [16, 18, *range(21, 26), *range(54, 59), 169, 188],
    3: [17, 19, 20, 132, *range(153, 169), *range(178, 185), 187, 189, 192, 193, 198, 199],
    4: [197],
    5: [185, 186, 200, 201],
}
QUICKENED = {2: [224, 225, 226, 230, 237], 3: [*range(203, 220), 227, 231, 233, 234, 235]}
LENGTH = {
    opcode: length
    for table in (STANDARD, QUICKENED)
    for length, opcodes in table.items()
    for opcode in opcodes
}
IINC, GOTO, JSR, RET, TABLESWITCH, WIDE, GOTO_W, JSR_W = 132, 167, 168, 169, 170, 196, 200, 201
INVOKESTATIC, INVOKEDYNAMIC, INVOKEHANDLE = 184, 186, 233
INVOKES = (*range(182, 187), 227, INVOKEHANDLE)
LOOKUPSWITCHES = (171, 228, 229)
BRANCHES = (*range(153, 167), 198, 199)
EXITS = (*range(172, 178), 191, 232)
ISTORE, ISTORE_0 = 54, 59  # and then those of the other types
LONG, DOUBLE, REFERENCE = 1, 3, 4
# Those that use an array, divide, or use the pool or an object.
CAN_THROW = {
    *(*range(46, 54), *range(79, 87), 108, 109, 112, 113, 18, 19, 20, *range(178, 195), 197),
    *(*range(203, 220), 227, 230, 231, 233, 234, 235),
}


class Handler(NamedTuple):
    start: int
    end: int
    target: int
    catch_type: int  # 0 for all


def successors(code: bytes, bci: int) -> list[int]:
    def number(at: int, size: int = 4) -> int:
        return int.from_bytes(code[at : at + size], "big", signed=True)

    opcode, table = code[bci], bci + 4 & ~3
    if opcode == TABLESWITCH:
        cases = range(table + 12, table + 16 + 4 * (number(table + 8) - number(table + 4)), 4)
        return [bci + number(at) for at in (table, *cases)]
    if opcode in LOOKUPSWITCHES:
        cases = range(table + 12, table + 12 + 8 * number(table + 4), 8)
        return [bci + number(at) for at in (table, *cases)]
    if opcode == WIDE:
        return [bci + (6 if code[bci + 1] == IINC else 4)]
    if opcode in (GOTO, JSR, GOTO_W, JSR_W):
        return [bci + number(bci + 1, LENGTH[opcode] - 1)]
    if opcode in BRANCHES:
        return [bci + 3, bci + number(bci + 1, 2)]
    return [] if opcode in EXITS else [bci + LENGTH.get(opcode, 1)]


def with_local(code: bytes, bci: int) -> tuple[int, int]:
    """The opcode, and the local that it names if it is a store or `ret`, in any of their forms."""
    opcode = code[bci]
    if opcode == WIDE:
        return code[bci + 1], int.from_bytes(code[bci + 2 : bci + 4], "big")
    if ISTORE_0 <= opcode < ISTORE_0 + 20:
        kind, local = divmod(opcode - ISTORE_0, 4)
        return ISTORE + kind, local
    return opcode, int.from_bytes(code[bci + 1 : bci + 2], "big")


def catchers(handlers: list[Handler], bci: int) -> list[int]:
    targets = []
    for handler in handlers:
        if handler.start <= bci < handler.end:
            targets.append(handler.target)
            if not handler.catch_type:
                break
    return targets


def references(code: bytes, handlers: list[Handler], first: int, wanted: int) -> int:
    """The state at the bytecode index `wanted`, given the `first` one."""
    states: dict[int, int] = {}
    # By the entry of each subroutine: where it returns to, and the state at its `ret`.
    returns: dict[int, set[int]] = defaultdict(set)
    leaving: dict[int, int] = {}
    work = [(0, first)]
    while work:
        bci, state = work.pop()
        if bci >= len(code) or states.get(bci) == state & states.get(bci, -1):
            continue
        state = states[bci] = state & states.get(bci, -1)
        opcode, local = with_local(code, bci)
        if opcode in CAN_THROW:
            work += [(target, state) for target in catchers(handlers, bci)]
        if ISTORE <= opcode < ISTORE_0:
            kind = opcode - ISTORE
            state &= ~((3 if kind in (LONG, DOUBLE) else 1) << local)
            # A subroutine starts by storing its return address, which is no reference.
            state |= (kind == REFERENCE and bci not in returns) << local
        elif opcode in (JSR, JSR_W):
            [entry] = successors(code, bci)
            back = bci + LENGTH[opcode]
            returns[entry].add(back)
            work += [(back, leaving[entry])] if entry in leaving else []
        if opcode == RET:
            entry = max(at for at in returns if at < bci and with_local(code, at)[1] == local)
            leaving[entry] = state
            work += [(back, state) for back in returns[entry]]
        else:
            work += [(target, state) for target in successors(code, bci)]
    return states.get(wanted, 0)
