"""Our reader of LMDB's pages must agree with the library."""

import ctypes
from contextlib import closing
from itertools import product

import numpy as np
import pytest

from solar_stream.kernels.btree import MappedFile, find, find_text, starting
from solar_stream.util.database import Database


@pytest.fixture
def db(tmp_path):
    with closing(Database.open(tmp_path, ["table"], 1)) as opened:
        yield opened


def agree(file, db, txn, keys):
    find(file.tree(txn, "table"), keys[::2].copy())  # So half of them are remembered.
    addresses, sizes = find(file.tree(txn, "table"), keys)
    ours = [ctypes.string_at(a, n) for a, n in zip(addresses.tolist(), sizes.tolist(), strict=True)]
    assert ours == [txn.get(key.to_bytes(8), b"", db.tables["table"]) for key in keys.tolist()]
    return np.count_nonzero(sizes)


def test_it_follows_a_tree_that_grows_changes_and_empties(db):
    rng, file, table = np.random.default_rng(0), MappedFile(db), db.tables["table"]
    keys = np.append(np.uint64([0, 2**64 - 1]), rng.integers(2**64, size=30_000, dtype=np.uint64))
    held, deepest = set(), 0
    for put, delete in ((0, 0), (1, 0), (300, 0), (25_000, 0), (2_000, 20_000), (0, len(keys))):
        with db.read() as before:
            with db.write() as txn:
                sizes = rng.choice([1, 7, 90, 2_100, 9_000], put, p=[0.3, 0.3, 0.38, 0.01, 0.01])
                for key, size in zip(keys[:put].tolist(), sizes.tolist(), strict=True):
                    txn.put(key.to_bytes(8), rng.bytes(size), db=table)
                for key in (gone := rng.permutation(keys)[:delete].tolist()):
                    txn.delete(key.to_bytes(8), db=table)
                deepest = max(deepest, txn.stat(table)["depth"])
            assert agree(file, db, before, keys) == len(held)
        held = (held | set(keys[:put].tolist())) - set(gone)
    with db.read() as txn:
        assert agree(file, db, txn, keys) == 0
    assert deepest >= 3


def test_it_finds_keys_of_any_length(db):
    rng, file, table = np.random.default_rng(0), MappedFile(db), db.tables["table"]
    keys = [b"ab"[: n % 3] + rng.bytes(n % 200 + 1) for n in range(9_000)]
    for held in (0, 1, 6_000):
        with db.write() as txn:
            for n, key in enumerate(keys[:held]):
                txn.put(key, rng.bytes(8 if n % 99 else 5_000), db=table)
        with db.read() as txn:
            for key in (*keys, *(each[:-1] for each in keys if len(each) > 1)):
                address = np.frombuffer(key, np.uint8).ctypes.data
                found = find_text(file.tree(txn, "table"), address, len(key))
                assert ctypes.string_at(*found) == txn.get(key, b"", table)


def test_it_lists_the_keys_that_start_alike_as_the_tree_grows_and_thins(db):
    rng, file, table = np.random.default_rng(0), MappedFile(db), db.tables["table"]
    keys = [bytes(rng.choice([*b"ab\xff"], n % 90 + 1).tolist()) for n in range(12_000)]
    prefixes = [b"", b"\0", b"c", b"\xff" * 99, *(key[: n % 12] for n, key in enumerate(keys[:99]))]
    for put, delete in ((0, 0), (1, 0), (12_000, 0), (0, 11_000), (0, 12_000)):
        with db.write() as txn:
            for key in keys[:put]:
                txn.put(key, b"", db=table)
            for key in keys[:delete]:
                txn.delete(key, db=table)
        with db.read() as txn:
            assert put < 2 or txn.stat(table)["depth"] >= 3
            held = [*txn.cursor(table).iternext(values=False)]
            for prefix, most in product(prefixes, (0, 70, 5_000)):
                start = np.frombuffer(bytearray(prefix), np.uint8)
                addresses, lengths = starting(file.tree(txn, "table"), start, most)
                found = [*map(ctypes.string_at, addresses.tolist(), lengths.tolist())]
                assert found == [key for key in held if key.startswith(prefix)][:most]
