"""Sparse linear classifiers, stored by family, so that one pass over a query scores all siblings.

Each family has a hash table from a column to the weights that its children give it.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from solar_stream.kernels.arrays import Floats
from solar_stream.kernels.jit import kernel
from solar_stream.kernels.memory import prefetch
from solar_stream.kernels.tfidf import Row

STEPS = 2_048
"""A weight is an int16 over this."""
COLUMN_SHIFT, RANK_SHIFT = 32, 16
"""Where those parts of an entry begin. The weight is lowest."""
SPREAD = 0x9E3779B1
"""A column's bucket is the lower half of column * SPREAD, scaled to the family's buckets."""


class Linear(NamedTuple):
    firsts: NDArray[np.int64]
    """[families + 1] Each family's first child."""
    biases: Floats
    """[children]"""
    tables: NDArray[np.int64]
    """[families + 1] Each family's first bucket. It has at least one."""
    buckets: NDArray[Any]
    """[buckets + 1] Each one's first entry."""
    entries: NDArray[np.int64]
    """The column in the upper half, then 16 bits each of the child's rank and of its weight."""


@kernel
def margins(linear: Linear, family: int, row: Row, out: Floats) -> None:
    """Write w . x + bias for each of the family's children to the start of `out`."""
    columns, values = row
    buckets, entries, first = linear.buckets, linear.entries, linear.firsts[family]
    table, size = linear.tables[family], linear.tables[family + 1] - linear.tables[family]
    for child in range(linear.firsts[family + 1] - first):
        out[child] = linear.biases[first + child]
    # Three passes, so that no load waits for another.
    for column in columns:
        prefetch(np.int64(buckets.ctypes.data) + buckets.itemsize * _bucket(column, table, size))
    for column in columns:
        prefetch(np.int64(entries.ctypes.data) + 8 * buckets[_bucket(column, table, size)])
    for i in range(len(columns)):
        bucket, value = _bucket(columns[i], table, size), values[i] / np.float32(STEPS)
        for at in range(buckets[bucket], buckets[bucket + 1]):
            entry = entries[np.uint32(at)]
            if entry >> COLUMN_SHIFT == columns[i]:
                out[np.uint16(entry >> RANK_SHIFT)] += value * np.float32(np.int16(entry))


@kernel
def _bucket(column: np.uint32, table: int, size: int) -> np.uint32:
    return np.uint32(table + ((np.int64(column) * SPREAD & 0xFFFFFFFF) * size >> 32))
