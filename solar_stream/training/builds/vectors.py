"""Turns many queries into TF-IDF vectors at once. `kernels.tfidf` does the same for one."""

from collections.abc import Iterable, Sequence
from itertools import chain

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from solar_stream.analysis.features import of_grams
from solar_stream.analysis.vectors import Vector, with_repeats
from solar_stream.kernels import tfidf
from solar_stream.kernels.arrays import Floats
from solar_stream.kernels.tfidf import Vocabulary
from solar_stream.records import Query
from solar_stream.training.builds.matrices import Indices, Matrix, by_entry


def learn(queries: Sequence[Query]) -> tuple[Vocabulary, Matrix]:
    """Learn a vocabulary from the queries, and return it with their TF-IDF vectors."""
    features, values, starts = stacked(map(with_repeats, queries))
    known = np.unique(features)
    counts = _counts(known, features, values, starts)
    idf = 1 + np.log((1 + len(queries)) / (1 + np.bincount(counts.indices)))
    words = set(chain.from_iterable(each.split() for each in queries if isinstance(each, str)))
    grams = np.isin(known, np.frombuffer(of_grams(words), "<u4"))
    vocabulary = Vocabulary(known, idf.astype(np.float32), grams.view(np.uint8))
    return vocabulary, _weighed(vocabulary, counts)


def vectors(vocabulary: Vocabulary, queries: Sequence[Query]) -> Matrix:
    """Return the queries' TF-IDF vectors over an existing vocabulary, one in each row."""
    return _weighed(vocabulary, _counts(vocabulary.features, *stacked(map(with_repeats, queries))))


def stacked(vectors: Iterable[Vector]) -> tuple[NDArray[np.uint32], Floats, NDArray[np.int64]]:
    """Concatenate the vectors' features and their values, and return them with the offset at which
    each vector starts."""
    features, values, starts, one = bytearray(), bytearray(), [0], np.float32(1).tobytes()
    for found, given in vectors:
        features += found
        values += given or one * (len(found) // 4)
        starts.append(len(features) // 4)
    return np.frombuffer(features, "<u4"), np.frombuffer(values, "<f4"), np.array(starts)


def _counts(known: Indices, features: Indices, values: Floats, starts: Indices) -> Matrix:
    columns = tfidf.nearest(known, features).view(np.int32)
    values *= known[columns] == features
    small = starts.astype(np.int32) if starts[-1] < 2**31 else starts
    counts = csr_array((values, columns, small), (len(starts) - 1, len(known)))
    counts.sum_duplicates()
    counts.eliminate_zeros()
    return counts


def _weighed(vocabulary: Vocabulary, counts: Matrix) -> Matrix:
    """Turn counts into TF-IDF vectors in place. Words and n-grams are normalised separately."""
    counts.data *= vocabulary.idf[counts.indices]
    kinds = np.stack([1 - vocabulary.grams, vocabulary.grams], axis=1).astype(np.float32)
    squares = counts.power(2) @ kinds
    of_words, of_grams = np.sqrt(squares.T * (squares > 0).sum(axis=1, dtype=np.float32))
    is_gram = vocabulary.grams.view(np.bool_)[counts.indices]
    counts.data /= np.where(is_gram, by_entry(counts, of_grams), by_entry(counts, of_words))
    return counts
