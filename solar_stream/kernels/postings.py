"""Reads the posting lists of `index.postings` inside a kernel. That module defines a list's
segment, name, head and blocks."""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from solar_stream.index import postings
from solar_stream.kernels.btree import BTree, find
from solar_stream.kernels.jit import kernel
from solar_stream.kernels.memory import CACHE_LINE, PREFETCHED, prefetch, u32

Runs: TypeAlias = NDArray[np.int64]
"""A row for each *run*, which is the entries of one head or block: its segment, the index of its
name, its address and its length."""
SEGMENT, NAME, ADDRESS, LENGTH, _COLUMNS = range(5)


@kernel
def heads(
    tree: BTree, names: NDArray[np.uint64], start: int, stop: int
) -> tuple[Runs, NDArray[np.int64]]:
    """Return the heads of the named lists in a range of segments, in order of segment. Also return
    how many entries each name has in all of those."""
    keys = np.empty((stop - start) * len(names), np.uint64)
    for step in range(stop - start):
        for i in range(len(names)):
            keys[step * len(names) + i] = postings.head_key(start + step, names[i])
    addresses, sizes = find(tree, keys)
    runs, lengths = np.empty((len(keys), _COLUMNS), np.int64), np.zeros(len(names), np.int64)
    count = 0
    for at in range(len(keys)):
        if sizes[at]:
            step, i = divmod(at, len(names))
            runs[count, SEGMENT], runs[count, NAME] = start + step, i
            runs[count, ADDRESS], runs[count, LENGTH] = addresses[at] + 4, sizes[at] // 4 - 1
            lengths[i] += u32(addresses[at]) * postings.BLOCK + runs[count, LENGTH]
            count += 1
    return runs[:count], lengths


@kernel
def whole(tree: BTree, names: NDArray[np.uint64], found: Runs, wanted: NDArray[np.bool_]) -> Runs:
    """Return all the runs of the wanted lists: each head from `found`, then its full blocks."""
    most = len(found)
    for row in range(len(found)):
        most += u32(found[row, ADDRESS] - 4) * wanted[found[row, NAME]]
    runs = np.empty((most, _COLUMNS), np.int64)
    keys, rows = np.empty(most, np.uint64), np.empty(most, np.int64)
    count = blocks = 0
    for row in range(len(found)):
        segment, i, address, length = found[row]
        if wanted[i]:
            runs[count, SEGMENT], runs[count, NAME] = segment, i
            runs[count, ADDRESS], runs[count, LENGTH] = address, length
            count += 1
            for block in range(1, u32(address - 4) + 1):
                runs[count, SEGMENT], runs[count, NAME], rows[blocks] = segment, i, count
                keys[blocks] = postings.head_key(segment, names[i]) + np.uint64(block)
                count, blocks = count + 1, blocks + 1
    addresses, sizes = find(tree, keys[:blocks])
    for at in range(blocks):
        runs[rows[at], ADDRESS], runs[rows[at], LENGTH] = addresses[at], sizes[at] // 4
    return runs[:count]


@kernel
def fetch(runs: Runs, run: int) -> None:
    """Prefetch a run that will be read soon. An index past the last run is ignored."""
    if run < len(runs):
        for offset in range(0, min(4 * runs[run, LENGTH] + CACHE_LINE, PREFETCHED), CACHE_LINE):
            prefetch(runs[run, ADDRESS] + offset)
