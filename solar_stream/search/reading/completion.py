"""Finds the words that an unfinished one may become."""

import numpy as np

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
    tree, _, count, _, _ = view
    _, doc_freqs = postings.heads(
        tree, np.array([*map(terms.text_word, words)], np.uint64), -(-count // SPAN)
    )
    return [words[at] for at in np.argsort(-doc_freqs, stable=True)[:_KEPT] if doc_freqs[at]]
