"""Looks up keys in an LMDB table from inside a kernel, with no copy and no GIL.

A query makes about a thousand lookups, and through Python they would cost more than all the rest.
So we map LMDB's file a second time and descend its B+tree ourselves. That is safe while a read
transaction is open, because LMDB never changes a page that one can reach. The layout is that of
LMDB 0.9 (data version 1) on a 64-bit little-endian machine, and a test checks it against LMDB.
"""

import ctypes
import mmap
import os
import struct
import weakref
from typing import TypeAlias

import numpy as np
from numba import carray
from numpy.typing import NDArray

from solar_stream.errors import StoreError
from solar_stream.kernels.jit import kernel
from solar_stream.kernels.memory import big_endian, compare, i64, pointer, prefetch, u16, u32
from solar_stream.util import hashing
from solar_stream.util.database import Database, Transaction

BTree: TypeAlias = tuple[int, int, int, int, int]
"""One LMDB table as kernels take it: the address of the mapped file, its page size, and the table's
root page, which is -1 if the table is empty. Then the address of the file's *memo*, and a number
that tells this table and transaction from any other there.

The memo remembers where values were last found, at one place for each hash of a key. Threads share
it without a lock: an entry holds the answer, and the answer's XOR with the hash, so one that is
half written matches no key."""
NO_TREE: BTree = 0, 0, -1, 0, 0

_FLAGS, _LOWER, _HEADER = 10, 12, 16  # In a page. The offsets of its nodes follow the header.
_NODE_FLAGS, _KEY_SIZE, _KEY = 4, 6, 8  # In a node, which starts with its value's size.
_LEAF, _OVERFLOW = 2, 1
_SIGNATURE = struct.pack("<II", 0xBEEFC0DE, 1)
_MEMO_BITS, _SIZE_BITS = 17, 23
_MIX = np.uint64(0x9E3779B97F4A7C15)

_libc = ctypes.CDLL(None, use_errno=True)
_libc.mmap.restype = ctypes.c_ssize_t
_libc.mmap.argtypes = [ctypes.c_void_p, ctypes.c_size_t, *[ctypes.c_int] * 3, ctypes.c_long]
_libc.munmap.argtypes = [ctypes.c_void_p, ctypes.c_size_t]


class MappedFile:
    """A read-only memory map of an LMDB file, for kernels to search.

    A `BTree` from it is valid only while this object lives and the tree's transaction is open.
    """

    def __init__(self, db: Database) -> None:
        self._page_size = db.page_size
        self._memo = np.zeros(2 << _MEMO_BITS, np.int64)
        with (db.path / "data.mdb").open("rb") as file:
            if file.read(_HEADER + len(_SIGNATURE))[_HEADER:] != _SIGNATURE:
                raise StoreError(f"{file.name} is not an LMDB 0.9 file of this kind of machine.")
            # Python's own mmap would not reach past the end of the file, which grows.
            self._address: int = _libc.mmap(
                None, db.map_size, mmap.PROT_READ, mmap.MAP_SHARED, file.fileno(), 0
            )
        if self._address == -1:
            raise StoreError(f"cannot map {file.name}: {os.strerror(ctypes.get_errno())}.")
        # Not at exit, when another thread may still be inside a kernel.
        weakref.finalize(self, _libc.munmap, self._address, db.map_size).atexit = False

    def tree(self, txn: Transaction, table: str) -> BTree:
        """Locate a named table as of this transaction. LMDB's main table holds a record for each
        named table, which ends with its root page."""
        root = int.from_bytes(txn.get(table.encode(), b"\xff")[-8:], "little", signed=True)
        salt = hashing.key(f"{table} {txn.id()}") >> 1
        return self._address, self._page_size, root, self._memo.ctypes.data, salt


@kernel
def find(tree: BTree, keys: NDArray[np.uint64]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Return the address and the size of each 8-byte key's value. A missing key has the size 0."""
    (file, _, root, address, salt), count = tree, len(keys)
    at, sizes = np.empty(count, np.int64), np.zeros(count, np.int64)
    if root < 0:
        return at, sizes
    memo, missed = carray(pointer(address), 2 << _MEMO_BITS, np.int64), 0
    hashes, unknown = np.empty(count, np.int64), np.empty(count, np.uint64)
    for i in range(count):
        hashes[i] = (keys[i] ^ np.uint64(salt)) * _MIX
        prefetch(address + 8 * _entry(hashes[i]))
    for i in range(count):
        entry = _entry(hashes[i])
        found = memo[entry]
        at[i], sizes[i] = file + (found >> _SIZE_BITS), found & 2**_SIZE_BITS - 1
        if memo[entry + 1] ^ found != hashes[i]:
            unknown[missed], sizes[i], missed = keys[i], -1, missed + 1
    if missed:
        addresses, lengths = _descend(tree, unknown[:missed])
        for i in range(count - 1, -1, -1):
            if sizes[i] < 0:
                missed -= 1
                at[i], sizes[i] = addresses[missed], lengths[missed]
                if sizes[i] < 2**_SIZE_BITS and at[i] - file < 2 ** (63 - _SIZE_BITS):
                    found, entry = at[i] - file << _SIZE_BITS | sizes[i], _entry(hashes[i])
                    memo[entry], memo[entry + 1] = found, found ^ hashes[i]
    for i in range(count):
        prefetch(at[i])
    return at, sizes


@kernel
def _entry(hashed: int) -> int:
    return 2 * (hashed >> 64 - _MEMO_BITS & (1 << _MEMO_BITS) - 1)


@kernel
def _descend(tree: BTree, keys: NDArray[np.uint64]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """The searches descend the tree together, so that their cache misses overlap."""
    file, page_size, root, _, _ = tree
    count = len(keys)
    at, sizes = np.full(count, file + root * page_size), np.zeros(count, np.int64)
    low, left = np.empty(count, np.int64), np.empty(count, np.int64)
    leaves = False
    while not leaves:
        leaves, most = u16(at[0] + _FLAGS) & _LEAF != 0, 0
        for i in range(count):
            low[i], left[i] = 0, _nodes(at[i])
            most = max(most, left[i])
        # Find the last node whose key is not above ours. A branch's first node has no key.
        while most > 1:
            most -= most >> 1
            for i in range(count):
                half = left[i] >> 1
                if half:
                    node = _node(at[i], low[i] + half)
                    low[i] += half * (big_endian(node + _KEY) <= keys[i])
                    left[i] -= half
        for i in range(count):
            node = _node(at[i], low[i])
            if not leaves:
                at[i] = _child(tree, node)
            elif big_endian(node + _KEY) == keys[i]:
                at[i], sizes[i] = _value_of(tree, node)
            prefetch(at[i])
    return at, sizes


@kernel
def find_text(tree: BTree, key: int, length: int) -> tuple[int, int]:
    """Like `find`, for one key of any length, which is given by its address."""
    _, _, root, _, _ = tree
    if root < 0:
        return 0, 0
    page, place, _ = _seek(tree, key, length)
    node = _node(page, place)
    return (0, 0) if _compare(node, key, length) else _value_of(tree, node)


@kernel
def starting(
    tree: BTree, prefix: NDArray[np.uint8], most: int
) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Return the address and the length of each of the first keys that start so."""
    addresses, lengths, count = np.empty(most, np.int64), np.empty(most, np.int64), 0
    start, (_, _, root, _, _) = int(np.int64(prefix.ctypes.data)), tree
    page, place, following = _seek(tree, start, len(prefix)) if root >= 0 else (0, 0, 0)
    while page and count < most:
        key, length = _key_of(_node(page, place))
        order = compare(key, min(length, len(prefix)), start, len(prefix))
        if order > 0:
            break
        addresses[count], lengths[count] = key, length
        count, place = count + (order == 0), place + 1
        if place == _nodes(page):
            page, place, following = _seek(tree, *_key_of(following)) if following else (0, 0, 0)
    return addresses[:count], lengths[:count]


@kernel
def _seek(tree: BTree, key: int, length: int) -> tuple[int, int, int]:
    """Return the leaf where a key belongs, and the place there of the last key that is not above
    it, or else 0. Also return the node whose key leads to the next leaf, or 0 if there is none."""
    file, page_size, root, _, _ = tree
    page, following = file + root * page_size, 0
    while True:
        low, left = 0, _nodes(page)
        while left > 1:
            half = left >> 1
            low += half * (_compare(_node(page, low + half), key, length) <= 0)
            left -= half
        if u16(page + _FLAGS) & _LEAF:
            return page, low, following
        if low + 1 < _nodes(page):
            following = _node(page, low + 1)
        page = _child(tree, _node(page, low))


@kernel
def _nodes(page: int) -> int:
    return int((u16(page + _LOWER) - _HEADER) >> 1)


@kernel
def _node(page: int, place: int) -> int:
    return int(page + u16(page + _HEADER + 2 * place))


@kernel
def _child(tree: BTree, node: int) -> int:
    file, page_size, _, _, _ = tree
    return int(file + (u32(node) | u16(node + _NODE_FLAGS) << 32) * page_size)


@kernel
def _value_of(tree: BTree, node: int) -> tuple[int, int]:
    (file, page_size, _, _, _), at = tree, node + _KEY + u16(node + _KEY_SIZE)
    if u16(node + _NODE_FLAGS) & _OVERFLOW:
        at = file + i64(at) * page_size + _HEADER
    return at, u32(node)


@kernel
def _key_of(node: int) -> tuple[int, int]:
    return node + _KEY, u16(node + _KEY_SIZE)


@kernel
def _compare(node: int, key: int, length: int) -> int:
    own, own_length = _key_of(node)
    return compare(own, own_length, key, length)
