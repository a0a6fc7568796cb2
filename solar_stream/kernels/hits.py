"""Writes a page of hits as msgpack, which Python then turns into objects in one call."""

import numpy as np
from numpy.typing import NDArray

from solar_stream.kernels import unpacking
from solar_stream.kernels.arrays import DocIds, Floats
from solar_stream.kernels.btree import BTree, find
from solar_stream.kernels.jit import kernel
from solar_stream.kernels.memory import compare, copy, u32
from solar_stream.kernels.selection import argsort_descending, highest

ARRAY32, BIN32, FLOAT32, UINT32, ITEM = 0xDD, 0xC6, 0xCA, 0xCE, 5
"""msgpack's types with 32 bits, and the bytes that `write` takes for one."""
_ARRAY8, _EMPTY_MAP = 0x98, 0x80
_EXTRA = 16  # Bytes that a hit needs besides its record and the name of its kind.


@kernel
def packed(
    records: BTree,
    doc_ids: DocIds,
    scores: Floats,
    kinds: NDArray[np.int8],
    names: NDArray[np.uint8],
    k: int,
    with_fields: bool,
) -> tuple[NDArray[np.uint8], int]:
    """Return an array of the k best, each with the arguments of a `Hit`, and how many there are.

    Ties are in order of id, and removed products are left out. `names` has a row for each kind of
    match, with its name in msgpack.
    """
    best = highest(scores, k)
    values, keys = np.empty(len(best), np.float32), np.empty(len(best), np.uint64)
    for i in range(len(best)):
        values[i], keys[i] = scores[best[i]], doc_ids[best[i]]
    addresses, sizes = find(records, keys)
    order = _first(values, addresses, sizes, k)
    room = ITEM
    for i in order:
        room += sizes[i] + names.shape[1] + _EXTRA
    out, at = np.empty(room, np.uint8), ITEM
    start = int(np.int64(out.ctypes.data))
    write(out, 0, ARRAY32, len(order))
    for i in order:
        id_ = addresses[i] + 1  # A record is an array of the id, the title and the packed fields.
        title = _end_of(id_)
        fields = _end_of(title)
        out[at] = _ARRAY8
        at = _append(start, at + 1, id_, title - id_)
        write(out, at, FLOAT32, u32(np.int64(values.ctypes.data) + 4 * i))
        at = _append(start, at + ITEM, title, fields - title)
        size, fields = unpacking.head(fields)
        out[at] = _EMPTY_MAP
        at = _append(start, at, fields, size) if with_fields else at + 1
        name, out[at] = int(np.int64(names[kinds[best[i]]].ctypes.data)), _EMPTY_MAP
        at = _append(start, at + 1, name, _end_of(name) - name)
        out[at], out[at + 1], at = _EMPTY_MAP, _EMPTY_MAP, at + 2
    return out[:at], len(order)


@kernel
def _first(
    scores: Floats, addresses: NDArray[np.int64], sizes: NDArray[np.int64], k: int
) -> NDArray[np.uint32]:
    """Return the indices of the first k records, by score and then by id."""
    order, count = argsort_descending(scores), 0
    for place in range(len(order)):
        i, to = order[place], count
        if not sizes[i]:
            continue
        length, id_ = unpacking.head(addresses[i] + 1)
        while to and scores[order[to - 1]] == scores[i]:
            other_length, other = unpacking.head(addresses[order[to - 1]] + 1)
            if compare(other, other_length, id_, length) < 0:
                break
            order[to], to = order[to - 1], to - 1
        order[to], count = i, min(count + 1, k)
    return order[:count]


@kernel
def _end_of(text: int) -> int:
    length, start = unpacking.head(text)
    return start + length


@kernel
def _append(start: int, at: int, source: int, size: int) -> int:
    copy(start + at, source, size)
    return at + size


@kernel
def write(out: NDArray[np.uint8], at: int, kind: int, value: int | np.int64) -> None:
    out[at] = kind
    for byte in range(4):
        out[at + 4 - byte] = value >> 8 * byte & 0xFF
