#!/usr/bin/env python3
"""A decoder of every section, for JDK 25 on x86-64. Standard library only.

It needs decoder.py and the folder hotspot beside it:

    zgc-conformance run --decoder 'python3 full_decoder.py {core} {sections}' \\
        --edition 2 --layout jdk25

It has the checks for damage that decoder.py has, and trusts classes, objects and stacks.
"""

import json
import sys

from decoder import DAMAGE, Refusal
from hotspot.report import SECTIONS, Report


def main() -> int:
    sections = sys.argv[2].split(",") if len(sys.argv) == 3 else SECTIONS
    if len(sys.argv) not in (2, 3) or not set(sections) <= set(SECTIONS):
        print(f"usage: full_decoder.py CORE [{','.join(SECTIONS)}]", file=sys.stderr)
        return 2
    try:
        report = Report(sys.argv[1])
        print(json.dumps({"version": 1} | {name: getattr(report, name)() for name in sections}))
    except (Refusal, OSError) as reason:
        print(f"{sys.argv[1]}: {reason}", file=sys.stderr)
        return 2
    except DAMAGE as error:
        print(f"{sys.argv[1]}: the core is damaged: {error!r}", file=sys.stderr)
        return 2
    return 0


if __name__ == "__main__":
    sys.exit(main())
