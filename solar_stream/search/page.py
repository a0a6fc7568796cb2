"""From scored candidates to one page of hits."""

from collections.abc import Collection, Iterator, Mapping
from itertools import groupby
from typing import Any

import numpy as np

from solar_stream.errors import InputError
from solar_stream.index import columns
from solar_stream.index.catalog import Stored
from solar_stream.index.clicks import query_key
from solar_stream.schema import Schema
from solar_stream.search import lexical, paging
from solar_stream.search.matcher import Context, Numbers
from solar_stream.search.matching import Matching, Scored
from solar_stream.search.request import Hit, SearchResult

_DEEPEST = 100_000  # Ends the hunt for more groups in a catalog that is nearly all one group.


class Page:
    """`besides` is a product to leave out, with its group, as if it had been shown already."""

    def __init__(self, context: Context, besides: Stored | None = None) -> None:
        self._context, self._request = context, context.request
        self._schema = context.catalog.schema(context.txn)
        self._returned = _returned(self._schema, self._request.fields)
        if self._request.group_by not in (None, "group"):
            self._schema.field(self._request.group_by)
        self._query = query_key(context.query)
        self._shown = paging.read(self._query, self._request.page_token)
        self._seen = {*self._shown, *([self._mark(besides)] if besides else [])}
        self._matching = Matching(context)
        by_id = "lexical" in self._matching.matches and not besides
        self._named = lexical.named_product(context) if by_id else None

    def fill(self) -> SearchResult:
        numbers, deeper = self._candidates()
        if len(self._context.allowed):
            numbers = numbers[self._context.allowed[numbers]]
        hits, marks, left = self._take(numbers) if len(numbers) else ([], [], False)
        more = len(hits) == self._request.k and (left or deeper)
        token = paging.write(self._query, self._shown + marks) if more else ""
        return SearchResult(hits, self._matching.chunks, token)

    def _candidates(self) -> tuple[Numbers, bool]:
        """The products to rank, and whether the matchers have more."""
        context = self._context
        if self._request.ids is not None:
            given = context.catalog.present(context.txn, self._request.ids)
            return np.array(list(given.values()), np.uint32), False
        depth = self._request.k + len(self._seen)
        numbers, cut_off = self._matching.candidates(depth)
        # Each matcher must be able to fill the page alone. If variants crowd its list, another
        # matcher's weakest guesses would otherwise take the places of its next best groups.
        while depth < _DEEPEST and not all(map(self._fills_page, cut_off)):
            depth = 4 * max(map(len, cut_off))
            numbers, cut_off = self._matching.candidates(depth)
        if self._named is not None and self._named not in numbers:
            numbers = np.append(numbers, np.uint32(self._named))
        return numbers, bool(cut_off)

    def _fills_page(self, numbers: Numbers) -> bool:
        if self._request.group_by not in self._schema.fields:
            return True
        marks = set()
        for number in numbers.tolist():
            product = self._context.catalog.record(self._context.txn, number)
            if product and (mark := self._mark(product)) not in self._seen:
                marks.add(mark)
                if len(marks) == self._request.k:
                    return True
        return False

    def _take(self, numbers: Numbers) -> tuple[list[Hit], list[bytes], bool]:
        """Up to k hits that were not shown yet, their marks, and whether candidates are left."""
        scored = self._matching.score(numbers)
        scores = scored.scores
        if self._named is not None:
            scores = np.where(numbers == self._named, scores.max() + 1, scores)
        hits, marks, seen = [], [], set(self._seen)
        for rank, (index, score, product) in enumerate(self._in_order(numbers, scores), 1):
            if (mark := self._mark(product)) in seen:
                continue
            seen.add(mark)
            marks.append(mark)
            explanation = (
                self._explain(scored, index, numbers[index]) if self._request.explain else {}
            )
            hits.append(Hit(product.id, score, product.title, self._fields(product), explanation))
            if len(hits) == self._request.k:
                return hits, marks, rank < len(numbers)
        return hits, marks, False

    def _in_order(self, numbers: Numbers, scores: Any) -> Iterator[tuple[int, float, Stored]]:
        """Best first, reading a product only when it is reached."""
        catalog, txn = self._context.catalog, self._context.txn
        order = np.argsort(-scores, kind="stable")
        ranked = zip(scores[order].tolist(), order.tolist(), numbers[order].tolist(), strict=True)
        for score, tied in groupby(ranked, lambda row: row[0]):
            rows = [
                (i, score, found) for _, i, number in tied if (found := catalog.record(txn, number))
            ]
            if len(rows) > 1 and self._request.ids is None:
                rows.sort(key=lambda row: row[2].id)
            yield from rows

    def _mark(self, product: Stored) -> bytes:
        """Values that a filter takes for equal are one group."""
        group = columns.all_bits(product.fields.get(self._request.group_by or ""))
        return paging.mark(f"group {group}" if group else f"id {product.id}")

    def _fields(self, product: Stored) -> Mapping[str, Any]:
        fields = product.fields
        if self._returned is not None:
            fields = {name: value for name, value in fields.items() if name in self._returned}
        return self._schema.converted(fields) if fields else fields

    def _explain(self, scored: Scored, index: int, number: int) -> dict[str, float]:
        rows = {name: signals[index].tolist() for name, signals in scored.signals.items()}
        explanation = {name: rows[name][0] for name in self._matching.matches}
        if not self._matching.chunks:
            explanation.pop("solar", None)
        if "lexical" in explanation:
            explanation |= {"title_bm25": rows["lexical"][1], "text_bm25": rows["lexical"][2]}
        if "history" in rows:
            explanation["popularity"] = rows["history"][0]
        return explanation | ({"exact_id": 1.0} if number == self._named else {})


def _returned(schema: Schema, asked: Collection[str] | None) -> Collection[str] | None:
    """The names of the fields to return, or None for all. Asking does not reveal a hidden one."""
    if asked is None:
        return schema.returned
    for name in asked:
        if name not in ("id", "title") and not schema.field(name).returned:
            raise InputError(f"the field {name!r} is not returned. See `solar-stream set-field`.")
    return frozenset(asked)
