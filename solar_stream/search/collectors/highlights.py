"""Marks the words of a hit that the query matched, in whole fields and in snippets of them."""

import re
from collections.abc import Callable, Sequence
from functools import cache, lru_cache, partial
from typing import Any

import numpy as np

from solar_stream.analysis import markup, terms, text
from solar_stream.analysis.analyzer import Analyzer
from solar_stream.kernels import clauses, tokens
from solar_stream.schema import as_text, check_returned, scalars
from solar_stream.search.context import Context
from solar_stream.search.request import Hit

_PIECE = re.compile(r"((?:[^\W_]|[\u0300-\u036f]|(?<=\w)['\u2019](?=\w))+)")
_WHOLE = re.compile(r"(\w.*[\w+#]|\w)", re.DOTALL)
_LONGEST = 500  # A longer run with no space is not looked into.
_LONG_TEXT = 60  # From this many characters, a kernel is quicker to find the tokens that matter.
_LEAD = 4  # A snippet's first match comes after one part in this many of it.


@cache
def _terms_of(analyzer: Analyzer) -> Callable[[str], tuple[int, ...]]:
    return lru_cache(1 << 17)(partial(terms.of_token, analyzer))


class Highlighter:
    """Marks what any alternative of the query's words stands for, such as a plural or a synonym."""

    def __init__(self, context: Context) -> None:
        self._context, self._style = context, context.request.style
        self._analyzer = context.products.reader.analyzer
        self._terms = _terms_of(self._analyzer)
        self._wanted = clauses.matching_terms(context.reading.text)
        self._sorted = np.array(sorted(self._wanted), np.uint64)
        self._written: dict[str, str] = {}
        self._met: set[str] = set()
        self._marked: dict[str, str] = {}
        """Those of the tokens that were met which have a match, as they are to be written."""
        self._fields = {*context.request.highlight, *context.request.snippets} - {"title"}
        for name in self._fields:
            check_returned(context.products.schema.field(name))

    def add_to(self, hit: Hit, doc_id: int) -> None:
        context, fields = self._context, hit.fields
        request, schema = context.request, context.products.schema
        if request.fields is not None and self._fields:
            product = context.catalog.record(context.txn, doc_id)
            fields = schema.visible(product.fields, schema.returned) if product else {}
        written = _shaped if self._style.shaped else _joined
        values = {name: schema.value_of(name, fields) for name in self._fields}
        values["title"] = hit.title
        hit.highlights = {name: written(values[name], self._whole) for name in request.highlight}
        hit.snippets = {
            name: written(values[name], partial(self._snippet, words))
            for name, words in request.snippets.items()
        }

    def _whole(self, given: str) -> str:
        """Return a text, escaped, with its matches marked."""
        if (found := self._written.get(given)) is None:  # Brands and categories repeat.
            found = escaped = self._style.escape(given)
            if self._wanted and self._meet(self._suspects(given)):
                own = given.split(" ")
                plain = own if escaped == given else escaped.split(" ")
                found = " ".join(map(self._marked.get, own, plain))
            self._written[given] = found
        return found

    def _suspects(self, given: str) -> list[str]:
        if len(given) < _LONG_TEXT or self._analyzer.language.digraphs:
            return given.split(" ")
        return tokens.suspects(given, self._sorted)

    def _snippet(self, words: int, given: str) -> str:
        """Return the run of this many words that has the most matches. HTML tags are dropped."""
        own, more = markup.without_tags(given).split(), self._style.ellipsis
        self._meet(self._suspects(" ".join(own)))
        found = [at for at, token in enumerate(own) if token in self._marked][:100]
        starts = (max(0, min(at - words // _LEAD, len(own) - words)) for at in found)
        start = max(starts, key=lambda s: sum(s <= at < s + words for at in found), default=0)
        run = self._whole(" ".join(own[start : start + words]))
        return f"{more * (start > 0)} {run} {more * (start + words < len(own))}".strip()

    def _meet(self, found: Sequence[str]) -> bool:
        """Mark the tokens that are new, and return whether any of them all has a match."""
        for token in found:
            if token not in self._met:
                self._met.add(token)
                if len(token) <= _LONGEST and not self._wanted.isdisjoint(self._terms(token)):
                    self._marked[token] = self._style.marked(self._split(token))
        return not self._marked.keys().isdisjoint(found)

    def _matches(self, token: str) -> bool:
        return not self._wanted.isdisjoint(self._terms(token))

    def _split(self, token: str) -> Sequence[str]:
        """Return a token's parts. Every second one is a match."""
        parts = [""]
        for n, piece in enumerate(_PIECE.split(token)):
            for each, matches in self._within(piece) if n % 2 else [(piece, False)]:
                parts[-1:] = [parts[-1], each, ""] if matches else [parts[-1] + each]
        return parts if len(parts) > 1 else _WHOLE.split(token)

    def _within(self, piece: str) -> list[tuple[str, bool]]:
        """In a script without spaces, each pair of letters is a word."""
        if not text.is_unspaced(piece):
            return [(piece, self._matches(piece))]

        def is_word(run: str) -> bool:
            return terms.text_word(self._analyzer.fold(text.tidied(run))) in self._wanted

        pairs = [False, *(is_word(piece[at : at + 2]) for at in range(len(piece)))]
        return [(each, any(pairs[at : at + 2]) or is_word(each)) for at, each in enumerate(piece)]


def _joined(value: Any, write: Callable[[str], str]) -> Any:
    return write(", ".join(map(as_text, scalars(value))))


def _shaped(value: Any, write: Callable[[str], str]) -> Any:
    if isinstance(value, str):
        return write(value)
    if isinstance(value, list):
        return [_shaped(each, write) for each in value]
    if isinstance(value, dict):
        return {name: _shaped(each, write) for name, each in value.items()}
    return write("" if value is None else as_text(value))
