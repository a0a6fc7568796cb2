"""Counts and compares the values of one field over many products.

A `Cells` holds every value's `index.columns.bits`, in order of doc id. Its first array says where
each product's values start.
"""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from solar_stream.kernels.arrays import DocIds
from solar_stream.kernels.jit import kernel
from solar_stream.util import hashing

Bits: TypeAlias = NDArray[np.uint64]
Cells: TypeAlias = tuple[NDArray[np.uint32], Bits]
Counted: TypeAlias = tuple[Bits, NDArray[np.uint32], NDArray[np.uint32]]
"""Distinct values, how many units have each, and the last of those units."""

_RUN = 64
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


@kernel
def counted(cells: Cells, doc_ids: DocIds, units: DocIds) -> Counted:
    """Count the values of some products. A product's unit is itself or its group, and the products
    of one unit must be next to each other."""
    starts, bits = cells
    for power in range(10, 64, 3):  # Most fields have few values, and a small table stays in cache.
        values, table = np.zeros(1 << power, np.uint64), np.zeros((1 << power, 2), np.uint32)
        room, mask = len(values) // 2, len(values) - 1
        for i in range(len(doc_ids)):
            for cell in range(starts[doc_ids[i]], starts[doc_ids[i] + 1]):
                value = bits[cell]
                slot = np.int64((value ^ value >> np.uint64(32)) * _GOLDEN >> np.uint64(64 - power))
                while table[slot, 0] and values[slot] != value:
                    slot = slot + 1 & mask
                room -= table[slot, 0] == 0
                if room < 0:
                    break
                table[slot, 0] += table[slot, 1] != units[i] + 1
                values[slot], table[slot, 1] = value, units[i] + 1
            if room < 0:
                break
        if room >= 0:
            break
    used = np.flatnonzero(table[:, 0])
    return values[used], table[used, 0], table[used, 1] - np.uint32(1)


@kernel
def groups(cells: Cells, doc_ids: DocIds, keys: Bits) -> Bits:
    """Return a hash of each product's values, or its own key if it has none."""
    (starts, bits), found = cells, np.empty(len(doc_ids), np.uint64)
    for i, doc_id in enumerate(doc_ids):
        own = np.uint64(0)
        for cell in range(starts[doc_id], starts[doc_id + 1]):
            own = hashing.mix(own + bits[cell], np.uint64(0))
        found[i] = own if own else keys[doc_id]
    return found


@kernel
def least(cells: Cells, doc_ids: DocIds, sign: float) -> NDArray[np.float64]:
    """Return the least of each product's numbers times the sign, or infinity if it has none."""
    starts, numbers, found = cells[0], cells[1].view(np.float64), np.full(len(doc_ids), np.inf)
    for i, doc_id in enumerate(doc_ids):
        for cell in range(starts[doc_id], starts[doc_id + 1]):
            if sign * numbers[cell] < found[i]:
                found[i] = sign * numbers[cell]
    return found


@kernel
def any_of(cells: Cells, chosen: NDArray[np.bool_], count: int) -> NDArray[np.bool_]:
    """Return, for each doc id, whether one of its cells is chosen. It skips runs that have none."""
    starts, found = cells[0], np.zeros(count, np.bool_)
    for first in range(0, count, _RUN):
        end, some = min(first + _RUN, count), False
        for cell in range(starts[first], starts[end]):
            some |= chosen[np.uint32(cell)]
        for doc_id in range(first, end if some else 0):
            for cell in range(starts[doc_id], starts[doc_id + 1]):
                found[doc_id] |= chosen[cell]
    return found


def warm_up() -> None:
    """Compile the kernels, so that no search has to."""
    doc_ids, bits = np.empty(0, np.uint32), np.empty(0, np.uint64)
    cells = np.zeros(1, np.uint32), bits
    counted(cells, doc_ids, doc_ids)
    groups(cells, doc_ids, bits)
    least(cells, doc_ids, 1.0)
    any_of(cells, np.empty(0, np.bool_), 0)
