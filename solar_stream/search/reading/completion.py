"""Finds the words that an unfinished one may become."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from solar_stream.analysis import terms, text
from solar_stream.index.lexicon import SPAN, Lexicon
from solar_stream.kernels import postings
from solar_stream.kernels.bm25 import LexiconView
from solar_stream.util.database import Transaction

_READ, _KEPT = 5_000, 50


def commonest(lexicon: Lexicon, txn: Transaction, view: LexiconView, start: str) -> list[str]:
    """Return the words that start so and that most products have."""
    if text.is_unspaced(start) or not (words := lexicon.vocabulary.starting(txn, start, _READ)):
        return []
    counts = doc_freqs(view, words)
    return [words[at] for at in np.argsort(-counts, stable=True)[:_KEPT] if counts[at]]


def doc_freqs(view: LexiconView, words: Sequence[str]) -> NDArray[np.int64]:
    """Return how many products have each word."""
    tree, _, count, _, _ = view
    hashed = np.array([*map(terms.text_word, words)], np.uint64)
    return postings.heads(tree, hashed, 0, -(-count // SPAN))[1]
