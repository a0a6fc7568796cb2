"""The parts of the catalog that a query is read against."""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from solar_stream.index.lexicon import SPAN
from solar_stream.kernels import postings
from solar_stream.kernels.bm25 import LexiconView
from solar_stream.kernels.btree import BTree
from solar_stream.kernels.jit import kernel
from solar_stream.search.reading.language import LanguageView

Tables: TypeAlias = tuple[LanguageView, BTree, BTree, LexiconView, tuple[int, int]]
"""The language, the vocabulary, the codes and the lexical index, as kernels take them. Last come
the address of a memo of words' clauses, and the `Reader`'s serial number."""


@kernel
def heads(tables: Tables, term: int) -> tuple[postings.Runs, NDArray[np.int64]]:
    tree, _, count, _, _ = tables[3]
    return postings.heads(tree, np.full(1, term, np.uint64), 0, -(-count // SPAN))


@kernel
def doc_freq(tables: Tables, term: int) -> int:
    """Return how many products have a term."""
    return int(heads(tables, term)[1][0])
