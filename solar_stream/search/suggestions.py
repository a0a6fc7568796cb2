"""Completes what a shopper has typed, from other shoppers' queries and the products' titles."""

from collections.abc import Iterator
from itertools import chain, islice

from solar_stream.index.clicks import popular
from solar_stream.search.context import Context
from solar_stream.search.request import Suggestion
from solar_stream.search.results import Results

_TRIED = 3  # For each suggestion that is wanted, this many popular queries are checked.
_TITLES, _LONGEST_PHRASE = 50, 2


def suggest(context: Context) -> list[Suggestion]:
    """Return up to k queries that have matches. The request must be strict, with a prefix."""
    found: dict[bytes, Suggestion] = {}
    key, k = context.products.reader.analyzer.key, context.request.k
    for each in chain(_of_shoppers(context), _of_catalog(context)):
        found.setdefault(key(each.query), each)
        if len(found) == k:
            break
    return list(found.values())


def _of_shoppers(context: Context) -> Iterator[Suggestion]:
    """The catalog may have changed since, so each is searched for again."""
    queries = popular.starting(context.clicks.db, context.clicks_txn, str(context.query))
    checking = context.asking(k=1, prefix=False)
    for query in islice(queries, _TRIED * context.request.k):
        result = Results(checking.for_query(query)).collect()
        if result.total and not result.corrections:
            yield Suggestion(query, "shoppers")


def _of_catalog(context: Context) -> Iterator[Suggestion]:
    """Take words from the titles of the best matches. No other field is read, as it may be hidden.

    A word that more of those titles have comes first, and among equals, one of a better match.
    """
    typed, analyzer = str(context.query), context.products.reader.analyzer
    if not (words := list(analyzer.words(typed))):
        return
    result = Results(context.asking(k=_TITLES)).collect()
    words = [context.corrections.get(word, word) for word in words]
    last = "" if typed[-1].isspace() else words.pop().text
    before, had = [word.spelling for word in words], {word.text for word in words}
    counts: dict[str, int] = {}
    for hit in result.hits:
        own = [
            w
            for w in analyzer.words(hit.title)
            if w.text.isalpha() or w.text.startswith(last or " ")
        ]
        for at, word in enumerate(own):
            if word.text.startswith(last) and word.text not in had | analyzer.stop_words:
                following = [
                    w for w in own[at + 1 : at + _LONGEST_PHRASE] if last and w.text not in had
                ]
                for phrase in {word.spelling, " ".join(w.spelling for w in (word, *following))}:
                    if phrase.rpartition(" ")[2] not in analyzer.stop_words:
                        counts[phrase] = counts.get(phrase, 0) + 1
    for phrase in sorted(counts, key=lambda each: (-counts[each], len(each.split()))):
        yield Suggestion(" ".join([*before, phrase]), "catalog")
