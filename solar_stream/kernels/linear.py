"""Sparse linear classifiers, stored so that one pass over a query scores several at once.

A *family* is a set of classifiers that are scored together, such as the children of one tree node.
Each family has a hash table from a column of the query's vector to the weights that its children
give that column.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from solar_stream.kernels.arrays import Floats
from solar_stream.kernels.jit import kernel
from solar_stream.kernels.memory import prefetch
from solar_stream.kernels.tfidf import Row

STEPS = 2_048
"""Weights are stored in fixed point: a weight is its int16 value divided by this."""
COLUMN_SHIFT, RANK_SHIFT = 32, 16
"""The bits at which an entry's column and rank begin. Its weight is in the lowest 16."""
SPREAD = 0x9E3779B1
"""The hash multiplier. A column's bucket is the low 32 bits of column * SPREAD, scaled to the
family's number of buckets."""


class Linear(NamedTuple):
    """The classifiers of all the families, in flat arrays."""

    firsts: NDArray[np.int64]
    """[families + 1] Each family's first child."""
    biases: Floats
    """[children] Each classifier's bias."""
    tables: NDArray[np.int64]
    """[families + 1] The first bucket of each family's hash table, which has at least one."""
    buckets: NDArray[Any]
    """[buckets + 1] Each bucket's first entry."""
    entries: NDArray[np.int64]
    """One for each weight: 32 bits of column, 16 of the child's rank in its family, and 16 of the
    weight."""


@kernel
def margins(linear: Linear, family: int, row: Row, out: Floats) -> None:
    """Write w . x + bias for each of the family's children to the start of `out`."""
    columns, values = row
    buckets, entries, first = linear.buckets, linear.entries, linear.firsts[family]
    table, size = linear.tables[family], linear.tables[family + 1] - linear.tables[family]
    for child in range(linear.firsts[family + 1] - first):
        out[child] = linear.biases[first + child]
    # The first two passes only prefetch, so that no memory load waits for another.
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
