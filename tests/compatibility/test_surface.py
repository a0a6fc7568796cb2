"""A program that was written against a release keeps working."""

from tests.compatibility import surface
from tests.support.processes import ROOT


def test_everything_that_was_released_is_still_there(cli, built):
    recordings = list(ROOT.glob("tests/fixtures/surface-*.txt"))
    released = {line for each in recordings for line in each.read_text().splitlines()}
    assert len(released) > 800
    assert sorted(released - surface.describe(cli)) == []
