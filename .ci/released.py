"""Checks today's binaries against the released ones, and against the files that those write.

Usage: python3 .ci/released.py RELEASED_BINARIES TODAYS_BINARIES RELEASED_EXAMPLE_DECODER
"""

import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

EXAMPLE_SCOPE = (
    "--layout jdk17,jdk25 --cases 20 --sections heap,pages,forwarding,roots"
    " --root-kinds jni-global,vm-global,weak,class-loader"
)


class Broken(Exception):
    """Something that worked with the release no longer does."""


@dataclass(frozen=True)
class Tools:
    """The three commands of one version."""

    folder: Path

    def __call__(self, line: str, status: int = 0) -> str:
        """Runs `zgc-LINE`, which must end with `status`, and gives what it printed."""
        program, *arguments = shlex.split(line)
        command = [str(self.folder / f"zgc-{program}"), *arguments]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        if done.returncode != status:
            said = (done.stdout + done.stderr)[-3000:]
            raise Broken(f"{shlex.join(command)[:300]} ended with {done.returncode}:\n{said}")
        return done.stdout

    def names(self, what: str) -> list[str]:
        return [line.split()[0] for line in self(f"sim list {what}").splitlines()]


def require_all(what: str, old: set[str], new: set[str]) -> None:
    if not old or old - new:
        raise Broken(f"{what} lacks {sorted(old - new)}, of {len(old)} that the release has")


def cases(paths: Iterator[Path]) -> str:
    """Options that name each path. With none, a run would pass on other cases."""
    options = " ".join(f"--case {path}" for path in sorted(paths))
    if not options:
        raise Broken("the release wrote no such case")
    return options


def shape(value: object, path: str = "") -> set[str]:
    """Each key of a JSON value, with its type."""
    if isinstance(value, dict):
        return {found for key, item in value.items() for found in shape(item, f"{path}.{key}")}
    if isinstance(value, list):
        return {f"{path}: list"}.union(*(shape(item, f"{path}[]") for item in value))
    return {path} if value is None else {path, f"{path}: {type(value).__name__}"}


def commands_and_options_remain(old: Tools, new: Tools) -> None:
    def options(text: str) -> set[str]:
        return set(re.findall(r"^ +(?:-\w, )?--[\w-]+", text, re.MULTILINE))

    for program in ("sim", "agent", "conformance"):
        commands = re.findall(r"^  (\w[\w-]*) ", old(f"{program} -h"), re.MULTILINE)
        for line in (f"{program} {command} -h" for command in commands if command != "help"):
            require_all(line, options(old(line)), options(new(line)))
    for what in ("layouts", "scenarios", "steps", "faults", "states"):
        require_all(f"the list of {what}", set(old.names(what)), set(new.names(what)))


def edition_1_has_the_same_cases(old: Tools, new: Tools) -> None:
    for options in ("", "--malformed", "--seed 7 --shard 2/3"):
        if old(f"conformance list {options}") != new(f"conformance list --edition 1 {options}"):
            raise Broken(f"`list {options}` differs")


def the_agents_json_keeps_its_keys(old: Tools, new: Tools) -> None:
    for layout in old.names("layouts"):
        old(f"sim generate -o fixture --layout {layout} --scenario tour")
        old("sim corrupt fixture -o damaged --fault bad-class-pointer")
        objects = json.loads(old("agent report fixture/core"))["objects"]
        samples = {each["class"]: each["address"] for each in objects}.values()
        lines = ["summary", "pages", "forwarding", "histo", "threads", "verify", "vmstructs"]
        lines += ["report", "histo --class Node", "hprof -o dump", "explore -o page.html"]
        lines = [f"{line} fixture/core" for line in lines]
        lines += [f"{name} fixture/core {at}" for name in ("inspect", "path") for at in samples]
        lines += [f"{name} fixture/core Node" for name in ("class", "constant-pool")]
        pointer = objects[0]["address"]
        lines += [f"explain {pointer} --layout {layout}"]
        damaged = [(f"{name} damaged/core", 1) for name in ("verify", "report", "histo")]
        for line, status in [(line, 0) for line in lines] + damaged:
            was, now = (shape(json.loads(it(f"agent {line} --json", status))) for it in (old, new))
            require_all(f"`{line} --json` on {layout}", was, now)
        for line, pattern in (("histo", ".+"), ("summary", ".*ZHeap.*")):
            was, now = (
                set(re.findall(pattern, it(f"agent {line} fixture/core"))) for it in (old, new)
            )
            require_all(f"`{line}` on {layout}", was, now)


def the_corpus_opens_and_passes(old: Tools, new: Tools) -> None:
    old("conformance corpus -o corpus")
    valid, malformed = (cases(Path("corpus", kind).glob("*/*")) for kind in ("valid", "malformed"))
    new(f"conformance run {valid}")
    new(f"conformance run {malformed}")
    new(f"conformance run {cases(Path('corpus/valid').glob('*/*/scenario.toml'))}")
    new(f"conformance run {valid} --decoder 'cat {{dir}}/expected.json'")
    was = shape(json.loads(Path("corpus/corpus.json").read_text()))
    new("conformance corpus -o corpus --edition 1")
    require_all("corpus.json", was, shape(json.loads(Path("corpus/corpus.json").read_text())))


def stored_fixtures_take_every_fault(old: Tools, new: Tools) -> None:
    old("conformance corpus -o corpus")
    for stored in Path("corpus/malformed").glob("*/*"):
        layout, fault = stored.parent.name, stored.name.removeprefix("fault-")
        new(f"sim corrupt corpus/valid/{layout}/undamaged -o hit-{layout}-{fault} --fault {fault}")
        was, now = (it / "damage.json" for it in (stored, Path(f"hit-{layout}-{fault}")))
        require_all(str(now), *(shape(json.loads(it.read_text())) for it in (was, now)))
    new(f"conformance run {cases(Path().glob('hit-*'))}")


def fixtures_and_traces_open(old: Tools, new: Tools) -> None:
    for layout in old.names("layouts"):
        old(f"sim generate -o fixture --layout {layout} --objects 300 --shuffle-offsets")
        new("sim show fixture --all")
        Path("scenario.toml").write_text(old("sim show fixture --scenario"))
        new("sim generate -o fixture --scenario scenario.toml")
        old(f"sim trace -o trace --layout {layout} --scenario tour")
        new("agent explore trace -o page.html")
        was = shape(json.loads(Path("trace/trace.json").read_text()))
        new(f"sim trace -o trace --layout {layout} --scenario tour")
        require_all("trace.json", was, shape(json.loads(Path("trace/trace.json").read_text())))


def saved_failures_replay(old: Tools, new: Tools) -> None:
    line = "conformance run --malformed --cases 12 --filter 'damaged-*' --shrink 12"
    old(f"{line} --decoder false --save saved", 1)
    saved = cases(Path("saved").glob("*"))
    cases(Path("saved").glob("*/noise.json"))
    new(f"conformance run {saved}")
    new(f"conformance run {saved} --decoder false --save saved", 1)


def the_released_agent_passes(old: Tools, new: Tools) -> None:
    decoder = shlex.quote(shlex.join([str(old.folder / "zgc-agent"), "report", "{core}"]))
    new(f"conformance run --decoder {decoder}")
    new(f"conformance run --decoder {decoder} --malformed --recovery")


def known_failures_still_hold(old: Tools, new: Tools) -> None:
    source = Path("decoder.py").read_text()
    mistaken = source.replace("self.slots[first:] + self.slots[:first]", "self.slots[first:]")
    Path("mistaken.py").write_text(mistaken)
    new(f"conformance run --decoder 'python3 -S decoder.py' {EXAMPLE_SCOPE}")
    # Random damage is left out: where its noise lands depends on the bytes of the core.
    for options in ("", "--malformed --filter 'fault-*'"):
        line = f"conformance run --decoder 'python3 -S mistaken.py' {EXAMPLE_SCOPE} {options}"
        old(f"{line} --no-shrink --write-known-failures known.txt", 1)
        new(f"{line} --no-shrink --known-failures known.txt")
    line = f"conformance run --decoder 'python3 -S mistaken.py' {EXAMPLE_SCOPE} --filter probe-wrap"
    old(f"{line} --json was.json", 1)
    new(f"{line} --json now.json", 1)
    was, now = (shape(json.loads(Path(it).read_text())) for it in ("was.json", "now.json"))
    require_all("the results", was, now)


CHECKS = (
    commands_and_options_remain,
    edition_1_has_the_same_cases,
    the_agents_json_keeps_its_keys,
    the_corpus_opens_and_passes,
    stored_fixtures_take_every_fault,
    fixtures_and_traces_open,
    saved_failures_replay,
    the_released_agent_passes,
    known_failures_still_hold,
)


def main() -> int:
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    old, new, decoder = (Path(argument).resolve() for argument in sys.argv[1:])
    status = 0
    for check in CHECKS:
        with tempfile.TemporaryDirectory() as folder:
            os.chdir(folder)
            Path("decoder.py").write_text(decoder.read_text())
            try:
                check(Tools(old), Tools(new))
                print(f"ok   {check.__name__}", flush=True)
            except Broken as error:
                print(f"FAIL {check.__name__}: {error}", flush=True)
                status = 1
    return status


if __name__ == "__main__":
    sys.exit(main())
