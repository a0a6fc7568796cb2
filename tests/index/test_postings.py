from contextlib import closing

import numpy as np

from solar_stream.index.postings import BLOCK, Postings
from solar_stream.kernels import postings as lists
from solar_stream.kernels.btree import MappedFile
from solar_stream.util.database import Database


def test_lists_equal_sets_as_they_cross_the_edges_of_blocks(tmp_path):
    rng, names = np.random.default_rng(0), np.uint64([0, 2**38 - 1])
    sizes = [1, BLOCK - 1, BLOCK, BLOCK + 1, BLOCK, BLOCK - 1, 4 * BLOCK + 5, 2 * BLOCK, 3, 0]
    with closing(Database.open(tmp_path, ["lists"], 1)) as db:
        postings, file, stored = Postings(db.tables["lists"]), MappedFile(db), set()
        for size in sizes:
            grows = size > len(stored)
            pool = set(range(9_000)) - stored if grows else stored
            change = rng.choice(sorted(pool), abs(size - len(stored)), replace=False)
            stored ^= set(change.tolist())
            with db.write() as txn:
                for segment in (0, 2):
                    entries = np.tile(change, 2).astype(np.uint32)
                    write = postings.add if grows else postings.remove
                    write(txn, segment, np.repeat(names, len(change)), entries)
            with db.read() as txn:
                found = [sorted(entries.tolist()) for _, _, entries in postings.everything(txn)]
                assert found == [sorted(stored)] * (4 if stored else 0)
                tree = file.tree(txn, "lists")
                heads, lengths = lists.heads(tree, names, 0, 3)
                assert lengths.tolist() == [2 * size] * 2
                assert (
                    lists.whole(tree, names, heads, np.array([False, True]))[:, 3].sum() == 2 * size
                )
        with db.read() as txn:
            assert txn.stat(db.tables["lists"])["entries"] == 0
