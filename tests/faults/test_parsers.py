"""Replays the fuzzer's starting inputs, and each input that has ever crashed a parser."""

from pathlib import Path

import pytest

from tests.faults.fuzz.targets import TARGETS


@pytest.mark.parametrize("name", TARGETS)
def test_a_parser_raises_only_our_own_errors(name):
    target, seeds = TARGETS[name]
    found = Path(__file__).parent.glob(f"fuzz/found/{name}-*")
    inputs = [*seeds(), *(path.read_bytes() for path in found)]
    assert len(inputs) >= 4
    for data in inputs:
        target(data)
