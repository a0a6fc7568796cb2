"""Between a build's slots and the numbers of the products that are in the catalog."""

import numpy as np
from numpy.typing import NDArray

from solar_stream.kernels.btree import Tree, find
from solar_stream.kernels.jit import kernel
from solar_stream.kernels.selection import falling, highest
from solar_stream.models.build import KNOWN, SIGNALS
from solar_stream.search.matchers.match import NO_NUMBERS, Floats, Numbers, Slots

_UNKNOWN = (-1_000.0, 0.0, 0.0, 0.0, 1.0)
"""The `SIGNALS` of a product that the build lacks."""


def warm_up() -> None:
    slots, nothing = np.empty(0, np.int32), np.empty(0, np.float32)
    present(slots, nothing, np.empty(0, np.int64), (0, 0, -1), 0, np.empty(0, np.bool_), 1)
    spread(nothing.reshape(0, 3), seated(NO_NUMBERS, slots, 0)[0], nothing.reshape(0, len(SIGNALS)))


@kernel
def present(
    slots: Slots,
    scores: Floats,
    by_slot: NDArray[np.int64],
    records: Tree,
    count: int,
    allowed: NDArray[np.bool_],
    depth: int,
) -> Numbers:
    """The numbers of the best. Only those are looked up, to see that they were not removed."""
    numbers, values, size = np.empty(len(slots), np.uint64), np.empty_like(scores), 0
    for i in range(len(slots)):
        number = by_slot[slots[i]] if slots[i] < len(by_slot) else -1
        if 0 <= number < count and (not len(allowed) or allowed[number]):
            numbers[size], values[size] = number, scores[i]
            size += 1
    wanted = depth
    while True:
        best = highest(values[:size], wanted)
        sizes, kept = find(records, numbers[best])[1], 0
        for i in range(len(best)):
            best[kept] = best[i]
            kept += sizes[i] > 0
        if kept >= depth or wanted >= size:
            return numbers[best[highest(values[best[:kept]], depth)]].astype(np.uint32)
        wanted *= 4


@kernel
def seated(numbers: Numbers, by_number: Slots, seats: int) -> tuple[Numbers, Slots]:
    """Where among the numbers those with a slot are, and their slots, rising."""
    found, keys, size = np.empty(len(numbers), np.uint32), np.empty(len(numbers), np.float32), 0
    for i in range(len(numbers)):
        if numbers[i] < len(by_number) and 0 <= by_number[numbers[i]] < seats:
            found[size], keys[size] = i, -by_number[numbers[i]]
            size += 1
    places, slots = falling(keys[:size]), np.empty(size, np.int32)
    for i in range(size):
        places[i] = found[places[i]]
        slots[i] = by_number[numbers[places[i]]]
    return places, slots


@kernel
def spread(known: Floats, places: Numbers, rows: Floats) -> None:
    for i in range(len(rows)):
        for column, value in enumerate(_UNKNOWN):
            rows[i, column] = value
    for i in range(len(places)):
        rows[places[i], KNOWN] = 1
        for column in range(known.shape[1]):
            rows[places[i], column] = known[i, column]
