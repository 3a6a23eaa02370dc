"""Runs the corpus from pytest, with no tool but the one that exported it:

zgc-conformance corpus -o corpus --layout jdk17,jdk25 --edition 2
ZGC_CORPUS=corpus pytest test_corpus.py
"""

import json
import os
from pathlib import Path
from typing import Any

import pytest

from decoder import decode  # yours goes here

CORPUS = Path(os.environ["ZGC_CORPUS"])
SECTIONS = ("heap", "pages", "forwarding")
CASES = json.loads((CORPUS / "corpus.json").read_bytes())["cases"]
VALID = [case for case in CASES if case["path"].startswith("valid/")]


def meaning(value: Any) -> Any:
    """In these sections no list has an order, and null is the same as absent."""
    if isinstance(value, dict):
        return {key: meaning(value[key]) for key in sorted(value) if value[key] is not None}
    if isinstance(value, list):
        return sorted(map(meaning, value), key=repr)
    return int(value, 16) if isinstance(value, str) and value.startswith("0x") else value


@pytest.mark.parametrize("case", VALID, ids=lambda case: case["name"])
def test_valid(case: dict[str, Any]) -> None:
    folder = CORPUS / case["path"]
    expected = json.loads((folder / "expected.json").read_bytes())
    report = decode(str(folder / "core"))
    for section in SECTIONS:
        assert meaning(report[section]) == meaning(expected[section]), case["description"]
