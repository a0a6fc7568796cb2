"""A query as the lexical kernels take it: its title terms, and then a *clause* for each word.

A clause lists the word's *alternatives*: the word itself, its other forms, its synonyms and so on.
A product scores for the best one that it has. An alternative needs all of its terms, as "lunch box"
does for "lunchbox". It may stand for several words, as "airpods" does for "air pods", and is then
listed under the first.

Each term is a uint64, whose bits above the hash say those things.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from solar_stream.analysis import terms
from solar_stream.kernels.arrays import Floats
from solar_stream.kernels.jit import kernel

WORD, CODE, SYNONYM, TYPO, HINT = range(5)
"""The kinds of alternative. A hint raises a product's score, but does not make it a match."""

_FIRST, OPTIONAL, CORRECTED = (1 << terms.BITS + n for n in range(3))
"""A clause's head may say that no match needs it, or that its word was put in place of a typo. If
every clause is optional, none is."""
_KIND, _SPAN, _BEFORE, _AFTER, _WEIGHT = (terms.BITS + n for n in (3, 6, 10, 14, 18))
_HASH = 2**terms.BITS - 1
MOST_TERMS = 15
"""In one alternative. It is also the most words that one can stand for."""
MOST_REQUIRED = 24
"""Words after this many are optional."""
_CLOSE = 0.6  # Alternatives of this weight or more count towards a word's document frequency.


@kernel
def no_terms() -> list[int]:
    """Return an empty list whose type numba knows."""
    return [at + 0 for at in range(0)]


@kernel
def array(found: list[int]) -> NDArray[np.uint64]:
    out = np.empty(len(found), np.uint64)
    for at in range(len(found)):
        out[at] = found[at]
    return out


@kernel
def single(term: int, weight: float, kind: int) -> int:
    """Return an alternative of one term for one word."""
    return term | round(100 * weight) << _WEIGHT | kind << _KIND


@kernel
def add_alternative(out: list[int], found: list[int], weight: float, kind: int) -> None:
    """Append the terms of one alternative for one word."""
    for n in range(len(found)):
        out.append(single(found[n], weight, kind) | n << _BEFORE | len(found) - 1 - n << _AFTER)


@kernel
def spanning(term: int, words: int) -> int:
    """Make an alternative's term stand for this many words."""
    return term | min(words, MOST_TERMS) - 1 << _SPAN


@kernel
def head(term: int) -> int:
    """Start a clause with its word's own term."""
    return term | 100 << _WEIGHT | _FIRST


@kernel
def count(found: list[int]) -> int:
    """Return how many clauses there are in some terms."""
    return len([term for term in found if term & _FIRST])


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
        if np.int64(term) & (_FIRST | OPTIONAL) == _FIRST:
            ignored = OPTIONAL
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
            clauses, typo = clauses + 1, packed & CORRECTED != 0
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
