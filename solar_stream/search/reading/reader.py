"""Turns a query into the terms that the lexical kernels search for."""

from collections.abc import Mapping
from itertools import count
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from solar_stream.analysis.analyzer import Analyzer
from solar_stream.analysis.analyzer import Word as AnalyzedWord
from solar_stream.kernels import clauses, strings
from solar_stream.kernels.btree import BTree
from solar_stream.kernels.clauses import no_terms
from solar_stream.kernels.jit import kernel, leaf
from solar_stream.kernels.strings import SPACE, Bytes, Text, same
from solar_stream.search.reading import (
    alternatives,
    clause_list,
    completion,
    hashes,
    naming,
    spelling,
)
from solar_stream.search.reading import language as lang
from solar_stream.search.reading.clause_list import FEW_WORDS, Split
from solar_stream.search.reading.language import Word
from solar_stream.search.reading.synonyms import Thesaurus
from solar_stream.search.reading.tables import Tables
from solar_stream.util import remembering

_SERIALS = count()

Sources: TypeAlias = tuple[Tables, Thesaurus, NDArray[np.uint64], BTree, BTree]
"""All that a query is read against: those two, each doc id's key, the ids and the records."""
Read: TypeAlias = tuple[int, list[int], list[int], list[Text]]
"""A `Reading` within a kernel. Each correction is four texts: the normal form and the spelling of
the word that was typed, and of the one that was meant."""


class Reading(NamedTuple):
    """A query as the catalog understands it. `kernels.clauses` explains the terms."""

    named: int | None
    """The doc id of the product that it names outright."""
    title: NDArray[np.uint64]
    text: NDArray[np.uint64]
    corrections: Mapping[AnalyzedWord, AnalyzedWord]
    """Each word that was corrected, with what it was taken for."""


class Reader:
    """Reads queries against one version of the catalog's terms and synonyms, and remembers the
    latest. It is safe to share between threads."""

    def __init__(self, analyzer: Analyzer, thesaurus: Thesaurus) -> None:
        self.analyzer, self.thesaurus, self.serial = analyzer, thesaurus, next(_SERIALS)
        self._read: dict[tuple[str, bool], Reading] = {}
        self.packed: dict[object, Any] = {}
        """Queries as `search.fused` has packed them. They last as long as their readings."""

    def read(self, query: str, sources: Sources, prefix: bool) -> Reading:
        """With `prefix`, the last word may be unfinished, unless a space follows it."""
        if (found := self._read.get((query, prefix))) is None:
            named, title, text, corrected = _read_text(sources, strings.of(query), prefix)
            corrections = corrections_in(corrected.tobytes())
            found = Reading(None if named < 0 else named, title, text, corrections)
            remembering.keep(self._read, (query, prefix), found, query)
        return found


def corrections_in(spaced: bytes) -> dict[AnalyzedWord, AnalyzedWord]:
    """Read the texts of a `Read`'s corrections, in UTF-8 with spaces between."""
    texts = iter(spaced.decode().split())
    words = map(AnalyzedWord, texts, texts)
    return dict(zip(words, words, strict=True))


@kernel
def _read_text(
    sources: Sources, query: Text, prefix: bool
) -> tuple[int, NDArray[np.uint64], NDArray[np.uint64], Bytes]:
    named, title, text, corrections = read(
        sources, query, clause_list.split(sources[0][0], query), prefix
    )
    spaced = strings.encoded(strings.joined(corrections, strings.letter(SPACE)))
    return named, clauses.array(title), clauses.array(text), spaced


@kernel
def read(sources: Sources, query: Text, split: Split, prefix: bool) -> Read:
    (tables, thesaurus, keys, ids, records), (tokens, starts, typed) = sources, split
    language, completed = tables[0], no_terms()
    found, unknown = clause_list.listed(tables, thesaurus, split)
    if prefix and typed and lang.kind(language, query[-1]) & lang.ALPHA:
        completion.add_commonest(completed, tables, typed[-1][0])
        unknown[-1] = unknown[-1] and not len(completed)
    words, corrections, guesses = typed[:], strings.no_texts(), [no_terms() for _ in typed]
    for at in range(len(words) if len(words) <= FEW_WORDS else 0):
        if not unknown[at] or _was_meant(corrections, words[at]):
            continue
        word, clause = words[at], clauses.count(_flat(found[:at]))
        meant, sure = spelling.correct(tables, keys, word, _flat(found), clause)
        if sure:
            for each in (word[0], word[1], meant[0], meant[1]):
                corrections.append(each)
            words = [meant if _is(each, word[0], word[1]) else each for each in words]
            found, _ = clause_list.listed(tables, thesaurus, (tokens, starts, words))
        elif len(meant[0]):  # Raise the products that have it, but match none by it.
            forms = alternatives.forms(tables, meant[0], meant[1])
            alternatives.add_forms(guesses[at], forms, alternatives.FORM, clauses.HINT)
    for at in range(len(words)):
        if unknown[at] and not guesses[at] and _was_meant(corrections, words[at]):
            found[at][0] |= clauses.CORRECTED
        found[at] = _flat([found[at], guesses[at]])
    found.append(completed)
    title = no_terms()
    for n in range(len(tokens)):
        hashes.add_title_terms(title, language, words[starts[n] : starts[n + 1]])
    return (
        naming.named_product(tables, ids, records, query, typed),
        title,
        _flat(found),
        corrections,
    )


@leaf
def _is(word: Word, text: Text, spelt: Text) -> bool:
    return same(word[0], text) and same(word[1], spelt) and not len(word[2])


@kernel
def _was_meant(corrections: list[Text], word: Word) -> bool:
    found = False
    for at in range(2, len(corrections), 4):
        found = found or _is(word, corrections[at], corrections[at + 1])
    return found


@kernel
def _flat(lists: list[list[int]]) -> list[int]:
    return [term for each in lists for term in each]
