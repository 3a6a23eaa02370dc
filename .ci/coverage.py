"""Lists the decoding lines that real cores execute and that no valid fixture reaches.

Usage: python3 .ci/coverage.py REAL_LCOV FIXTURES_LCOV LISTING
It prints a count for each file, writes the lines to LISTING, and fails if they are too many.
"""

import sys
from pathlib import Path

SOURCES = Path("agent/src").resolve()
# The layers that read a core. The others format what these have read, or write cores.
DECODING = ("space", "vmstructs", "profile", "zgc", "hotspot", "graph")
MOST_PERCENT = 2


def executed(lcov: Path) -> dict[Path, set[int]]:
    """The numbers of the lines that ran, in each decoding file."""
    files: dict[Path, set[int]] = {}
    for record in lcov.read_text().splitlines():
        key, _, value = record.partition(":")
        if key == "SF":
            lines = files.setdefault(Path(value).resolve(), set())
        elif key == "DA" and int(value.split(",")[1]):
            lines.add(int(value.split(",")[0]))
    return {
        file.relative_to(SOURCES): lines
        for file, lines in files.items()
        if any(file.is_relative_to(SOURCES / layer) for layer in DECODING)
    }


def main() -> int:
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    real, fixtures, listing = executed(Path(sys.argv[1])), executed(Path(sys.argv[2])), sys.argv[3]
    unreached = {file: sorted(real[file] - fixtures.get(file, set())) for file in sorted(real)}
    with open(listing, "w") as out:
        for file, numbers in unreached.items():
            source = (SOURCES / file).read_text().splitlines()
            out.writelines(f"agent/src/{file}:{n}: {source[n - 1]}\n" for n in numbers)
            if numbers:
                print(f"{len(numbers):5} of {len(real[file]):4}  {file}")

    count, total = (sum(map(len, each.values())) for each in (unreached, real))
    if not total:
        sys.exit("the real cores executed no decoding line")
    percent = 100 * count / total
    print(f"Of {total} lines that real cores execute, no fixture reaches {count}: {percent:.1f}%.")
    print(f"At most {MOST_PERCENT}% may remain. They are listed in {listing}")
    return 1 if percent > MOST_PERCENT else 0


if __name__ == "__main__":
    sys.exit(main())
