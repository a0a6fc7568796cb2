"""A program that was written against a release keeps working."""

import re
from collections import Counter

from tests.compatibility import surface
from tests.support.processes import ROOT


def test_everything_that_was_released_is_still_there(cli, built):
    recordings = list(ROOT.glob("tests/fixtures/surface-*.txt"))
    released = {line for each in recordings for line in each.read_text().splitlines()}
    assert len(released) > 800
    present = surface.describe(cli)
    assert sorted(line for line in released - present if not _loosened(line, present)) == []


def _loosened(line, present):
    """A parameter that was needed may have been given a default."""
    if line.startswith("parameter "):
        return any(now.startswith(f"{line} = ") for now in present)
    method, _, needed = line.partition(" needs ")
    return any(
        Counter(re.findall(r"[\w-]+", now.partition(" needs ")[2]))
        <= Counter(re.findall(r"[\w-]+", needed))
        for now in present
        if now.startswith(f"{method} needs ")
    )
