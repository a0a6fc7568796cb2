"""The kernel reads a query's stored counts as Python does."""

import msgpack
import numpy as np
import pytest

from solar_stream.index.clicks.tally import WIDTH, Row
from solar_stream.kernels import clicks

IDS = ["a", "é" * 20, "x" * 255, "y" * 256]


def row(size, first):
    counts = np.arange(size * WIDTH, dtype=np.float32).tobytes()
    return Row(1.5e9, first, 0.25, 7.5, 0.0, (IDS * size)[:size], counts)


@pytest.mark.parametrize(
    "stored",
    [
        row(0, None),
        row(4, (0, 5)),
        row(15, (200, 70_000)),
        row(16, (300, 2**40)),
        row(70_000, None),
        (1.5e9, {"a": 2.5, "b": 1}),  # Format 1.
        (1.5e9, {str(n): 1.0 for n in range(100)}),
    ],
    ids=range(7),
)
def test_a_row_of_any_size_and_format(stored):
    packed = msgpack.packb(stored)
    start, expected = np.frombuffer(packed, np.uint8).ctypes.data, Row.unpack(packed)
    time, shoppers, unplaced, names, counts = clicks._unpacked(start)
    assert (time, shoppers, unplaced) == (expected.time, expected.shoppers, expected.unplaced)
    assert [packed[at - start :][:size].decode() for at, size in names[:200]] == expected.ids[:200]
    assert counts.tobytes() == expected.counts
