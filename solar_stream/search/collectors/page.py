"""The collector that turns scored candidates into one page of hits."""

import math
from collections.abc import Collection, Mapping
from typing import Any

import msgpack
import numpy as np

from solar_stream.errors import InputError
from solar_stream.index.products import Stored
from solar_stream.kernels import records
from solar_stream.kernels.arrays import DocIds, Floats
from solar_stream.schema import Field, Schema, as_text, scalars
from solar_stream.search import paging
from solar_stream.search.collectors import exploration, matches
from solar_stream.search.context import Context
from solar_stream.search.matching import Matching, Scored
from solar_stream.search.request import Hit, SearchResult

_DEEPEST = 100_000  # Ends the hunt for more groups in a catalog that is nearly all one group.


class Page:
    """Collects one page of hits for one query: call `propose`, and pass its result to `fill`.

    `besides` is a product to leave out, with its group, as if it had been shown already.
    """

    def __init__(self, context: Context, besides: Stored | None = None) -> None:
        self._context, self._request = context, context.request
        self._schema = context.products.schema
        self._returned = _returned(self._schema, self._request.fields)
        grouping = _grouping(self._schema, self._request.group_by)
        self._group_by = grouping.name if grouping else None
        self._secret = b"" if grouping is None or grouping.returned else context.opener.secret
        # What `related` searches for can change between two pages, so its token names the product.
        self._query = f"related {besides.id}".encode() if besides else context.key
        self._shown = paging.read(self._query, self._request.page_token)
        self._seen = set(self._shown)
        if besides:
            self._seen.add(self._mark(besides.id, besides.fields))
        self._matching, self._total = Matching(context), 0
        self._named = None if besides else self._matching.named_product()

    def fill(self, proposed: tuple[DocIds, bool]) -> SearchResult:
        """Rank the proposed products that pass the filters, and return the best that were not shown
        yet, with a token for the next page."""
        doc_ids, deeper = proposed
        if len(self._context.allowed):
            doc_ids = doc_ids[self._context.allowed[doc_ids]]
        hits, marks, left = self._take(doc_ids) if len(doc_ids) else ([], [], False)
        more = len(hits) == self._request.k and (left or deeper)
        if self._request.strict and len(self._shown) + len(hits) >= self._total:
            more = False
        token = paging.write(self._query, self._shown + marks) if more else ""
        chunks = sum([match.chunks for match in self._matching.matches.values()])
        corrections = {a.spelling: b.spelling for a, b in self._context.corrections.items()}
        return SearchResult(hits, chunks, token, "", self._total, corrections)

    def propose(self) -> tuple[DocIds, bool]:
        """Return the doc ids to rank, and whether the matchers may have more."""
        context = self._context
        if self._request.ids is not None:
            given = context.catalog.present(context.txn, self._request.ids)
            return np.array(list(given.values()), np.uint32), False
        depth = self._request.k + len(self._seen)
        doc_ids, cut_off = self._matching.candidates(depth)
        # Each matcher must be able to fill the page alone. If variants crowd its list, another
        # matcher's weakest guesses would otherwise take the places of its next best groups.
        while self._group_by and depth < _DEEPEST and not all(map(self._fills_page, cut_off)):
            depth = 4 * max(map(len, cut_off))
            doc_ids, cut_off = self._matching.candidates(depth)
        if self._named is not None and self._named not in doc_ids:
            doc_ids = np.append(doc_ids, np.uint32(self._named))
        return doc_ids, bool(cut_off)

    def _fills_page(self, doc_ids: DocIds) -> bool:
        """Whether these products include k different groups that were not shown yet."""
        marks = set()
        for doc_id in doc_ids.tolist():
            product = self._context.catalog.record(self._context.txn, doc_id)
            if product and (mark := self._mark(product.id, product.fields)) not in self._seen:
                marks.add(mark)
                if len(marks) == self._request.k:
                    return True
        return False

    def _take(self, doc_ids: DocIds) -> tuple[list[Hit], list[bytes], bool]:
        """Return up to k hits that were not shown yet, their marks for the page token, and whether
        candidates are left."""
        scored = self._matching.score(doc_ids)
        kinds, self._total = matches.of_candidates(
            self._context, self._matching, doc_ids, scored, self._named
        )
        if self._request.strict:
            kept = kinds != matches.NONE
            doc_ids, kinds, scored = doc_ids[kept], kinds[kept], scored.only(kept)
            if not len(doc_ids):
                return [], [], False
        how = self._how = kinds.tolist()
        scores, k, explain = scored.scores, self._request.k, self._request.explain
        if self._named is not None:
            scores = np.where(doc_ids == self._named, scores.max() + 1, scores)
        hits, marks, indices, seen = [], [], [], self._seen
        bare = not self._group_by and self._returned is not None and not self._returned
        below, left = math.inf, len(doc_ids)
        while left and (rows := self._next_best(doc_ids, scores, below)):
            below, _, _ = rows[-1]
            for score, index, (id_, title, packed) in rows:
                left -= 1
                fields = {} if bare else msgpack.unpackb(packed)
                if (mark := self._mark(id_, fields)) in seen:
                    continue
                seen.add(mark)
                marks.append(mark)
                indices.append(index)
                explanation = self._explain(scored, index, doc_ids[index]) if explain else {}
                fields = fields and self._fields(fields)
                hits.append(Hit(id_, score, title, fields, explanation, matches.NAMES[how[index]]))
                if len(hits) == k:
                    if left and self._request.track:
                        self._explore(doc_ids, scored, indices, hits, marks)
                    return hits, marks, left > 0
        return hits, marks, False

    def _explore(
        self, doc_ids: DocIds, scored: Scored, page: list[int], hits: list[Hit], marks: list[bytes]
    ) -> None:
        """Put an untried product on a full page, if it explores. The last hit moves to the next."""
        context = self._context
        if scored.history is None or (seed := exploration.lottery(context)) is None:
            return
        if (place := exploration.place(scored, page)) >= len(hits):
            return
        for index in exploration.winners(context, seed, doc_ids, scored):
            product = context.catalog.record(context.txn, doc_id := int(doc_ids[index]))
            if product and (mark := self._mark(product.id, product.fields)) not in self._seen:
                fields, why = self._fields(product.fields), {}
                if self._request.explain:
                    why = self._explain(scored, index, doc_id) | {"explored": 1.0}
                match = matches.NAMES[self._how[index]]
                hit = Hit(product.id, hits[place].score, product.title, fields, why, match)
                hits[place:], marks[place:] = [hit, *hits[place:-1]], [mark, *marks[place:-1]]
                return

    def _mark(self, id_: str, fields: Mapping[str, Any]) -> bytes:
        """Return the paging mark of the product's group, or of the product if it has no group.
        A group's name is an id, so it is compared exactly, as text."""
        if self._group_by:
            values = scalars(self._schema.value_of(self._group_by, fields))
            if group := [name for value in values if (name := as_text(value).strip())]:
                return paging.mark(f"group {group}", self._secret)
        return paging.mark("id " + id_)

    def _next_best(self, doc_ids: DocIds, scores: Floats, below: float) -> list[records.Row]:
        k = self._request.k + len(self._seen)
        rows = records.best(self._context.products.records, doc_ids, scores, below, k)
        if self._request.ids is None and len({score for score, _, _ in rows}) < len(rows):
            rows.sort(key=_by_score_then_id)
        return rows

    def _fields(self, fields: Mapping[str, Any]) -> Mapping[str, Any]:
        return self._schema.converted(self._schema.visible(fields, self._returned))

    def _explain(self, scored: Scored, index: int, doc_id: int) -> dict[str, float]:
        exact = {"exact_id": 1.0} if doc_id == self._named else {}
        return self._matching.explain(scored, index) | exact


def _by_score_then_id(row: records.Row) -> tuple[float, str]:
    score, _, (id_, _, _) = row
    return -score, id_


def _grouping(schema: Schema, name: str | None) -> Field | None:
    """Return the field to group by, if any. The default, `group`, may be used even if it is neither
    returned nor filtered."""
    if name is None or name == "group":
        return schema.fields.get(name or "")
    if not ((field := schema.field(name)).returned or field.filtered):
        raise InputError(
            f"the field {name!r} is neither returned nor filtered, so hits cannot be grouped by "
            "it. See `solar-stream set-field`."
        )
    return field


def _returned(schema: Schema, asked: Collection[str] | None) -> Collection[str] | None:
    """Return the names of the fields to put in hits, or None for all. Asking for a hidden field is
    an error."""
    if asked is None:
        return schema.returned
    for name in asked:
        if name not in ("id", "title", *schema.fields) and schema.field(name):
            raise InputError(f"{name!r} is a path into a field. Ask for the whole field.")
        if name not in ("id", "title") and not schema.field(name).returned:
            raise InputError(f"the field {name!r} is not returned. See `solar-stream set-field`.")
    return frozenset(asked)
