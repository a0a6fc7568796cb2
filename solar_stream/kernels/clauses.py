"""A query as the lexical kernels take it: its title terms, and then a *clause* for each word.

A clause lists the word's *alternatives*: the word itself, its other forms, its synonyms and so on.
A product scores for the best one that it has. An alternative needs all of its terms, as "lunch box"
does for "lunchbox". It may stand for several words, as "airpods" does for "air pods", and is then
listed under the first.

Each term is a uint64, whose bits above the hash say those things.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from solar_stream.analysis import terms
from solar_stream.kernels.arrays import Floats
from solar_stream.kernels.jit import kernel

WORD, CODE, SYNONYM, TYPO, HINT = range(5)
"""The kinds of alternative. A hint raises a product's score, but does not make it a match."""

_FIRST, _OPTIONAL, _CORRECTED = (1 << terms.BITS + n for n in range(3))
_KIND, _SPAN, _BEFORE, _AFTER, _WEIGHT = (terms.BITS + n for n in (3, 6, 10, 14, 18))
_HASH = 2**terms.BITS - 1
MOST_TERMS = 15
"""In one alternative. It is also the most words that one can stand for."""
MOST_REQUIRED = 24
"""Words after this many are optional."""
_CLOSE = 0.6  # Alternatives of this weight or more count towards a word's document frequency.


def alternative(found: Sequence[int], weight: float, kind: int = WORD) -> list[int]:
    """Return the terms of one alternative for one word."""
    common, last = round(100 * weight) << _WEIGHT | kind << _KIND, len(found) - 1
    if not last:
        return [found[0] | common]
    return [term | common | n << _BEFORE | last - n << _AFTER for n, term in enumerate(found)]


def spanning(packed: bytes, words: int) -> bytes:
    """Make the packed terms of some alternatives stand for this many words."""
    more = min(words, MOST_TERMS) - 1 << _SPAN
    return terms.packed([term | more for term in memoryview(packed).cast("Q")]) if more else packed


def head(term: int, *, optional: bool = False) -> bytes:
    """Start a clause with its word's own term. If every clause is optional, none is."""
    return (term | 100 << _WEIGHT | _FIRST | _OPTIONAL * optional).to_bytes(8, "little")


def corrected(clause: bytes) -> bytes:
    """Mark a clause as that of a word which was put in place of a typo."""
    return _marked(clause, _CORRECTED)


def optional(clause: bytes) -> bytes:
    """Mark a clause as one that no match needs."""
    return _marked(clause, _OPTIONAL)


def _marked(clause: bytes, flag: int) -> bytes:
    return (int.from_bytes(clause[:8], "little") | flag).to_bytes(8, "little") + clause[8:]


def count(packed: bytes) -> int:
    """Return how many clauses there are in some packed terms."""
    return sum([term & _FIRST for term in memoryview(packed).cast("Q")]) // _FIRST


def matching_terms(packed: NDArray[np.uint64]) -> frozenset[int]:
    """Return the hashes of the terms by which a product can match."""
    return frozenset(term & _HASH for term in packed.tolist() if term >> _KIND & 7 != HINT)


class Plan(NamedTuple):
    """A query, decoded. The first arrays have a row for each term."""

    terms: NDArray[np.uint64]
    clause: NDArray[np.int32]
    """The first clause that the term stands for, or -1 for a title term."""
    span: NDArray[np.int32]
    before: NDArray[np.int32]
    """How many terms of the same alternative come before it."""
    after: NDArray[np.int32]
    kind: NDArray[np.int32]
    weight: Floats
    bit: NDArray[np.uint32]
    """For each clause, its bit in a mask of the required words that a product has, or 0."""


@kernel
def decode(title: NDArray[np.uint64], text: NDArray[np.uint64]) -> Plan:
    size, clauses, ignored = len(title) + len(text), 0, 0
    for term in text:
        if np.int64(term) & (_FIRST | _OPTIONAL) == _FIRST:
            ignored = _OPTIONAL
    hashes, weight = np.empty(size, np.uint64), np.ones(size, np.float32)
    numbers, bits = np.zeros((5, size), np.int32), np.zeros(len(text), np.uint32)
    (clause, span, before, after, kind), required, typo = numbers, 0, False
    for i in range(len(title)):
        hashes[i], clause[i] = title[i], -1
    for i in range(len(title), size):
        packed = np.int64(text[i - len(title)])
        if packed & _FIRST:
            if not packed & ignored and required < MOST_REQUIRED:
                bits[clauses], required = 1 << required, required + 1
            clauses, typo = clauses + 1, packed & _CORRECTED != 0
        hashes[i], clause[i], span[i] = packed & _HASH, clauses - 1, 1 + (packed >> _SPAN & 15)
        before[i], after[i] = packed >> _BEFORE & 15, packed >> _AFTER & 15
        kind[i] = max(int(packed >> _KIND & 7), TYPO if typo else WORD)
        weight[i] = (packed >> _WEIGHT & 127) / 100
    return Plan(hashes, clause, span, before, after, kind, weight, bits[:clauses])


@kernel
def idf(doc_freq: float, size: int) -> float:
    return math.log1p((size - doc_freq + 0.5) / (doc_freq + 0.5))


@kernel
def idfs_of(plan: Plan, doc_freqs: NDArray[np.int64], size: int) -> Floats:
    """Return each clause's IDF. All of a word's close alternatives share one, or else a rare plural
    would outscore the singular that was asked for."""
    close, distant = np.zeros(len(plan.bit)), np.zeros(len(plan.bit))
    for i in range(len(plan.terms)):
        if plan.clause[i] >= 0 and not plan.after[i] and plan.kind[i] != HINT:
            doc_freq = doc_freqs[i]
            for other in range(i - plan.before[i], i):  # As if the terms were independent.
                doc_freq = -(-doc_freq * doc_freqs[other] // max(size, 1))
            for clause in range(plan.clause[i], plan.clause[i] + plan.span[i]):
                (close if plan.weight[i] >= _CLOSE else distant)[clause] += doc_freq
    found = np.empty(len(close), np.float32)
    for clause in range(len(found)):
        found[clause] = idf(min(close[clause] or distant[clause], size), size)
    return found
