"""Has the example decoder beside this file resolve fields, which it does not trace by itself.

The collector heals every root before a second generation can flip, so only a field can be stale
for both. The agent lists the objects and their slots; the example says where each slot leads.
"""

import json
import subprocess
import sys

import decoder  # type: ignore[import-not-found, unused-ignore]

agent, core = sys.argv[1:]
report = json.loads(subprocess.check_output([agent, "decode", core, "objects"]))
heap = decoder.GenerationalHeap(decoder.Vm(decoder.Core(core)))
for holder in report["objects"]:
    for reference in holder["references"]:
        pointer = heap.core.u64(int(holder["address"], 16) + reference["offset"])
        reference["object"] = hex(heap.base + (heap.resolve(pointer) or 0))
print(json.dumps(report))
