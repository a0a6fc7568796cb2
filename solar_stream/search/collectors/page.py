"""The collector that takes hits in order of relevance."""

import math

import msgpack
import numpy as np
from numpy.typing import NDArray

from solar_stream.kernels import records
from solar_stream.kernels.arrays import NO_DOCS, DocIds, Floats
from solar_stream.search.collectors import exploration, groups, matches
from solar_stream.search.collectors.hits import Hits, Taken
from solar_stream.search.context import Context
from solar_stream.search.matchers.lexical import LexicalMatch
from solar_stream.search.matching import Matching, Scored
from solar_stream.search.request import Hit

_DEEPEST = 100_000  # Ends the hunt for more groups in a catalog that is nearly all one group.
_GROWTH = 4
_CROWDED = 16  # So many candidates for each hit are more than a product has variants.
_NO_KINDS: NDArray[np.int8] = np.empty(0, np.int8)


class Page:
    """Ranks the products that `context` allows. With `named`, a query may name one outright. With
    the seed of a `lottery`, the first k hits explore."""

    def __init__(
        self, context: Context, hits: Hits, *, named: bool = True, lottery: int | None = None
    ) -> None:
        self._context, self._request, self._hits = context, context.request, hits
        self._lottery = lottery
        self.matching = Matching(context)
        self._named = self.matching.named_product() if named else None
        self._first: tuple[DocIds, bool] | None = None
        self._scored: tuple[DocIds, NDArray[np.int8], Scored | None] | None = None
        self.total = 0
        """How many allowed products match. It is known once `take` or `matched` has been called."""

    def _first_proposed(self) -> tuple[DocIds, bool]:
        """Have the matchers propose candidates for the first page."""
        self._first = self._first or self._propose(self._request.k)
        return self._first

    def matched(self) -> DocIds:
        """Return those that match by their words, allowed or not, and the allowed others."""
        doc_ids, kinds, scored = self._first_scored()
        found: DocIds = doc_ids[kinds != matches.NONE]
        lexical = self.matching.matches.get("lexical")
        if self._request.ids is not None or not isinstance(lexical, LexicalMatch):
            return found
        others = doc_ids[matches.not_by_words(kinds, scored)] if scored else NO_DOCS
        return np.concatenate([lexical.matched, others])

    def take(self, count: int, *, explore: bool = True) -> bool:
        """Take up to this many more hits, and return whether more may follow.

        A deeper search finds other candidates, and could order the first page differently. So the
        first k places are settled as for that page alone, then the first 4 k, and so on. Pages that
        are asked for by their offset then never repeat or skip a product.
        """
        taken, size = self._hits.taken, self._request.k
        start, (_, deeper), scored = len(taken), self._first_proposed(), self._first_scored()
        while True:
            wanted = start + min(size, count) - len(taken)
            left = self._take(*scored, wanted, explore and size == self._request.k)
            if len(taken) - start >= count or not (left or deeper) or size > _DEEPEST:
                return len(taken) - start >= count and (left or deeper)
            size *= _GROWTH
            doc_ids, deeper = self._propose(start + size - len(taken))
            scored = self._score(doc_ids)[0]

    def describe(self, taken: list[Taken]) -> None:
        """Say how some hits that another collector took match, and explain them if asked."""
        (_, kinds, scored), _ = self._score(np.array([n for _, _, n in taken], np.uint32))
        for index, (hit, _, doc_id) in enumerate(taken if scored else ()):
            hit.match = "learnt" if kinds[index] == matches.NONE else matches.NAMES[kinds[index]]
            if scored and self._request.explain:
                hit.explanation = self._explain(scored, index, doc_id)

    def _propose(self, k: int) -> tuple[DocIds, bool]:
        """Return the doc ids to rank for k more hits, and whether the matchers may have more."""
        context = self._context
        if self._request.ids is not None:
            given = context.catalog.present(context.txn, self._request.ids)
            return np.array(list(given.values()), np.uint32), False
        matching, depth = self.matching, k + len(self._hits.seen)
        doc_ids, cut_off = matching.candidates(depth)
        # Each matcher must be able to fill the page alone. If variants crowd its list, another
        # matcher's weakest guesses would otherwise take the places of its next best groups.
        while self._hits.group_by and depth < _DEEPEST:
            if all(self._fills_page(each, k) for each in cut_off):
                break
            if depth >= _CROWDED * k and (others := self._other_groups(context, doc_ids)):
                if not others.passing:
                    return self._with_named(doc_ids), False
                context, matching, depth = others, Matching(others), 2 * depth
                more, cut_off = matching.candidates(depth)
                doc_ids = np.union1d(doc_ids, more)
            else:
                depth = _GROWTH * max(map(len, cut_off))
                doc_ids, cut_off = matching.candidates(depth)
        if self._request.strict:  # The others propose near misses without end.
            return self._with_named(doc_ids), matching.has_more_matches(depth)
        return self._with_named(doc_ids), bool(cut_off)

    def _with_named(self, doc_ids: DocIds) -> DocIds:
        missing = self._named is not None and self._named not in doc_ids
        return np.append(doc_ids, np.uint32(self._named or 0)) if missing else doc_ids

    def _other_groups(self, context: Context, doc_ids: DocIds) -> Context | None:
        """Return a context without the groups of these products, if the groups have a column. With
        a few huge groups, looking deeper would find only more of the same."""
        if len(context.allowed):
            doc_ids = doc_ids[context.allowed[doc_ids]]
        if self._request.strict:  # A near miss will not be shown, so it stands for no group.
            (doc_ids, kinds, _), _ = self._score(doc_ids)
            doc_ids = doc_ids[kinds != matches.NONE]
        mask = groups.others(context, self._hits.group_by, doc_ids)
        return None if mask is None else context.narrowed(mask)

    def _fills_page(self, doc_ids: DocIds, k: int) -> bool:
        """Whether these products include k different groups that were not shown yet."""
        marks, hits = set(), self._hits
        if groups.count(self._context, hits.group_by, doc_ids) < k:
            return False
        for doc_id in doc_ids.tolist():
            product = self._context.catalog.record(self._context.txn, doc_id)
            if product and (mark := hits.mark(product.id, product.fields)) not in hits.seen:
                marks.add(mark)
                if len(marks) == k:
                    return True
        return False

    def _first_scored(self) -> tuple[DocIds, NDArray[np.int8], Scored | None]:
        if self._scored is None:
            self._scored, self.total = self._score(self._first_proposed()[0])
        return self._scored

    def _score(self, doc_ids: DocIds) -> tuple[tuple[DocIds, NDArray[np.int8], Scored | None], int]:
        """Return those that pass the filters, how each matches and their scores, and the total."""
        if len(self._context.allowed):
            doc_ids = doc_ids[self._context.allowed[doc_ids]]
        if not len(doc_ids):
            return (doc_ids, _NO_KINDS, None), 0
        scored = self.matching.score(doc_ids)
        kinds, total = matches.of_candidates(
            self._context, self.matching, doc_ids, scored, self._named
        )
        return (doc_ids, kinds, scored), total

    def _take(
        self, doc_ids: DocIds, kinds: NDArray[np.int8], scored: Scored | None, k: int, explore: bool
    ) -> bool:
        """Take up to k of these that were not shown yet, and return whether any are left."""
        if scored and self._request.strict:
            kept = kinds != matches.NONE
            doc_ids, kinds, scored = doc_ids[kept], kinds[kept], scored.only(kept)
        if scored is None or not len(doc_ids):
            return False
        if self._hits.group_by and len(doc_ids) > _CROWDED * self._request.k:
            kept = groups.leaders(self._context, self._hits.group_by, doc_ids, scored.scores)
            kept |= doc_ids == self._named
            doc_ids, kinds, scored = doc_ids[kept], kinds[kept], scored.only(kept)
        how, numbers, scores = kinds.tolist(), doc_ids.tolist(), scored.scores
        if self._named is not None:
            scores = np.where(doc_ids == self._named, scores.max() + 1, scores)
        hits, indices, explain = self._hits, list[int](), self._request.explain
        below, left, seen = math.inf, len(doc_ids), hits.seen
        while left and (rows := self._next_best(doc_ids, scores, below, k)):
            below, _, _ = rows[-1]
            for score, index, (id_, title, packed) in rows:
                left -= 1
                fields = msgpack.unpackb(packed) if hits.needs_fields else {}
                if (mark := hits.mark(id_, fields)) in seen:
                    continue
                seen.add(mark)
                indices.append(index)
                why = self._explain(scored, index, numbers[index]) if explain else {}
                fields, match = fields and hits.shown(fields), matches.NAMES[how[index]]
                hits.taken.append(
                    (Hit(id_, score, title, fields, why, match), mark, numbers[index])
                )
                if len(indices) == k:
                    if left and explore:
                        self._explore(doc_ids, how, scored, indices)
                    return left > 0
        return False

    def _explore(self, doc_ids: DocIds, how: list[int], scored: Scored, page: list[int]) -> None:
        """Put an untried product on a full page, if it explores. The last hit moves to the next."""
        context, taken, seed = self._context, self._hits.taken, self._lottery
        if scored.history is None or seed is None:
            return
        if (place := len(taken) - len(page) + exploration.place(scored, page)) >= len(taken):
            return
        for index in exploration.winners(context, seed, doc_ids, scored):
            doc_id, score = int(doc_ids[index]), taken[place][0].score
            if found := self._hits.claim(doc_id, score, matches.NAMES[how[index]]):
                if self._request.explain:
                    found[0].explanation = self._explain(scored, index, doc_id) | {"explored": 1.0}
                taken.insert(place, found)
                self._hits.seen.remove(taken.pop()[1])
                return

    def _next_best(
        self, doc_ids: DocIds, scores: Floats, below: float, k: int
    ) -> list[records.Row]:
        k += len(self._hits.seen)
        rows = records.best(self._context.products.records, doc_ids, scores, below, k)
        return records.ties_by_id(rows) if self._request.ids is None else rows

    def _explain(self, scored: Scored, index: int, doc_id: int) -> dict[str, float]:
        exact = {"exact_id": 1.0} if doc_id == self._named else {}
        return self.matching.explain(scored, index) | exact
