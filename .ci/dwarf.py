"""Checks both crates' tables of unexported offsets against the DWARF of real JVMs.

Usage: python3 .ci/dwarf.py FOLDER AGENT_TABLE SIM_TABLE [AGENT_AARCH64 SIM_AARCH64]
FOLDER is what install-dwarf.sh fills. Each row is held against every JVM there that it is for.
A row that is for none of them is listed. A row that cannot be read or resolved is a failure.
With the last two tables the JVMs are for AArch64, and those rows take the place of the others.
"""

import re
import subprocess
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

SINGLE, GENERATIONAL = "single", "generational"
# The releases that have both designs, and spell the types of the older one with X for Z.
BOTH_DESIGNS = range(21, 24)
# Debian has DWARF for these, so none may be missing. The first has no ZGC on AArch64.
RELEASES = (11, 17, 21, 25, 26, 27, 28)
NO_END = 999
# Their members are static, so a row gives the distance between two addresses.
ALL_STATIC = ("VMError",)


@dataclass(frozen=True, order=True)
class Jvm:
    """One design of ZGC in one release. These sort as the simulator's layouts do."""

    release: int
    is_generational: bool

    def __str__(self) -> str:
        return f"JDK {self.release}" + (" (X)" if self.has_x_names() else "")

    def has_x_names(self) -> bool:
        return self.release in BOTH_DESIGNS and not self.is_generational


@dataclass(frozen=True)
class Row:
    """Pairs of sums that must be equal, on each JVM that `is_for` accepts."""

    place: str
    is_for: Callable[[Jvm], bool]
    equations: list[tuple[str, str]]


def fields_of(table: Path) -> Iterator[tuple[str, list[str]]]:
    for number, line in enumerate(table.read_text().splitlines(), 1):
        if text := line.partition("#")[0].strip():
            yield f"{table}:{number}", [field.strip() for field in text.split("|")]


def agent_row(place: str, fields: list[str]) -> Row:
    """Reads `member | releases [design] | position | check`."""
    member, scope, position, _check = fields
    match = re.fullmatch(rf"(\d+)(-)?(\d+)?(?: +({SINGLE}|{GENERATIONAL}))?", scope)
    if not match:
        raise ValueError(f"{scope!r} names no releases")
    first, design = int(match[1]), match[4]
    last = int(match[3] or NO_END) if match[2] else first

    def is_for(jvm: Jvm) -> bool:
        own = GENERATIONAL if jvm.is_generational else SINGLE
        return first <= jvm.release <= last and design in (None, own)

    # Brackets say only how the agent finds an anchor.
    return Row(place, is_for, [(member, re.sub(r"\[(\D.*?)\]", r"\1", position))])


def jvm_of_layout(name: str) -> Jvm:
    match = re.fullmatch(r"jdk(\d+)(-single)?", name)
    if not match:
        raise ValueError(f"{name!r} is no layout")
    return Jvm(int(match[1]), int(match[1]) >= BOTH_DESIGNS[0] and not match[2])


def sim_row(place: str, fields: list[str]) -> Row:
    """Reads `member | layouts | position | bytes`, or `sizeof(Type) | layouts | bytes`."""
    member, scope, position, *size = fields
    ranges = []
    for word in scope.split():
        first, dots, last = word.partition("..")
        ends = (first or "jdk0", (last or f"jdk{NO_END}") if dots else first)
        ranges.append([jvm_of_layout(end) for end in ends])
    if len(size) != (0 if member.startswith("sizeof(") else 1):
        raise ValueError("it has the wrong number of fields")
    if position.startswith("_"):
        position = f"{member.rpartition('::')[0]}::{position}"
    equations = [(member, position), *((f"sizeof({member})", each) for each in size)]
    return Row(place, lambda jvm: any(low <= jvm <= high for low, high in ranges), equations)


def read(table: Path, row_of: Callable[[str, list[str]], Row]) -> list[Row]:
    rows = []
    for place, fields in fields_of(table):
        try:
            rows.append(row_of(place, fields))
        except ValueError as error:
            sys.exit(f"{place}: {error}")
    return rows or sys.exit(f"{table} has no rows")


def overridden(rows: list[Row], others: list[Row]) -> list[Row]:
    """Adds `others`, each of which takes the place of the rows of its member."""

    def narrowed(row: Row) -> Row:
        rivals = [other for other in others if other.equations[0][0] == row.equations[0][0]]
        return replace(
            row, is_for=lambda jvm: row.is_for(jvm) and not any(it.is_for(jvm) for it in rivals)
        )

    return [*map(narrowed, rows), *others]


def to_gdb(total: str, jvm: Jvm) -> str:
    """Spells a sum of numbers, members and sizes as an expression of gdb."""
    if jvm.has_x_names():
        total = re.sub(r"\bZ(?=[A-Z])", "X", total)

    def term(text: str) -> str:
        inner = re.sub(r"^sizeof\((.*)\)$", r"\1", text)
        holder, _, member = inner.rpartition("::")
        is_member = bool(holder) and not member[0].isupper()
        thing = f"(('{holder}' *) 0)->{member}" if is_member else f"'{inner}'"
        if holder in ALL_STATIC:
            thing = f"'{inner}'"
        if inner != text:
            return f"(long) sizeof({thing})"
        return f"(long) &{thing}" if is_member else text

    return " ".join(term(part.strip()) for part in re.split(r"([+-])", total))


def evaluate(gdb: str, dwarf: Path, expressions: set[str]) -> dict[str, str]:
    """Gives gdb's value for each expression, or else its complaint."""
    command = [gdb, "-batch", "-nx", "-ex", "set language c++", str(dwarf)]
    for expression in expressions:
        command += ["-ex", r"echo \n@", "-ex", f"output {expression}"]
    output = subprocess.run(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False
    ).stdout
    return dict(zip(expressions, map(str.strip, output.split("\n@")[1:]), strict=True))


def jvms_of(release: int) -> list[Jvm]:
    designs = [False, True] if release in BOTH_DESIGNS else [release > BOTH_DESIGNS[0]]
    return [Jvm(release, is_generational) for is_generational in designs]


def check(gdb: str, folder: Path, release: int, rows: list[Row]) -> int:
    """Prints the disagreements with one release, and counts them."""
    claims = [
        (f"{row.place}: on {jvm}, {left}", to_gdb(left, jvm), to_gdb(right, jvm))
        for jvm in jvms_of(release)
        for row in rows
        if row.is_for(jvm)
        for left, right in row.equations
    ]
    build = (folder / "version").read_text().strip()
    expressions = {side for _, *sides in claims for side in sides}
    values = evaluate(gdb, folder / "libjvm.debug", expressions)
    wrong = 0
    for claim, left, right in claims:
        if not values[left].isdigit() or values[left] != values[right]:
            print(f"{claim}: DWARF says {values[left]}, the table {values[right]}")
            wrong += 1
    print(f"JDK {build}: {len(claims) - wrong} of {len(claims)} offsets and sizes agree")
    return wrong


def main() -> int:
    if len(sys.argv) not in (4, 6):
        sys.exit(__doc__)
    folder, agent, sim, *foreign = map(Path, sys.argv[1:])
    tables = [read(agent, agent_row), read(sim, sim_row)]
    if foreign:
        others = [read(foreign[0], agent_row), read(foreign[1], sim_row)]
        tables = list(map(overridden, tables, others))
    rows = [row for table in tables for row in table]
    gdb, releases = ("gdb-multiarch", RELEASES[1:]) if foreign else ("gdb", RELEASES)
    wrong = sum(check(gdb, folder / str(release), release, rows) for release in releases)
    jvms = [jvm for release in releases for jvm in jvms_of(release)]
    unchecked = [row for row in rows if not any(map(row.is_for, jvms))]
    for row in [] if foreign else unchecked:
        print(f"{row.place}: no release of {row.equations[0][0]} has DWARF")
    print(f"{len(rows) - len(unchecked)} of {len(rows)} rows were checked: {wrong} disagreements")
    return 1 if wrong else 0


if __name__ == "__main__":
    sys.exit(main())
