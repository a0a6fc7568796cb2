"""Puts one search's result together: applies its rules, and runs the collectors that it needs."""

from collections.abc import Iterator, Mapping
from functools import reduce

import numpy as np

from solar_stream.index.products import Stored
from solar_stream.kernels.arrays import NO_DOCS, DocIds
from solar_stream.search.collectors import facets, groups, listing, sorting
from solar_stream.search.collectors.highlights import Highlighter
from solar_stream.search.collectors.hits import Hits
from solar_stream.search.collectors.page import Page
from solar_stream.search.context import Context
from solar_stream.search.request import Hit, SearchResult
from solar_stream.search.rules import Applied
from solar_stream.search.values.passing import Mask

_NO_RULES, _MOVES = Applied(), ("boost", "bury")
_EMPTY = "The query is empty. To list products without one, use browse."

_Taken = list[tuple[Hit, bytes, int]]


class Results:
    """Call `prepare` if you like, and then `collect`. `besides` is the product of `related`."""

    def __init__(
        self,
        context: Context,
        besides: Stored | None = None,
        popularity: listing.Popularity | None = None,
    ) -> None:
        """With `popularity`, it is a listing, and the query is the listing's name."""
        request, query = context.request, context.query
        self._blank = besides is None and isinstance(query, str) and not query.strip()
        self._applied, self._popularity = _NO_RULES, popularity
        if (book := context.products.rules) and not (self._blank and request.ids is None):
            typed = query if isinstance(query, str) and not (besides or popularity) else ""
            self._applied = book.applied(typed, request)
            if hidden := self._applied.masks(context.values, "hide"):
                context = context.narrowed(~_any(hidden))
            if not all(rule.learning for rule in self._applied.rules):
                context = context.asking(learning=False)
        # Other rules are for a shop's own pages, and not for a look at a matcher or at given ids.
        self._steered = (
            self._applied.rules and request.ids is None and not (besides or request.matchers)
        )
        self._context, self._request, self._named = context, context.request, besides is None
        self._hits = Hits(context, besides)
        self._page = None if popularity else Page(context, self._hits, named=self._named)

    def prepare(self) -> None:
        if self._page:
            self._page.prepare()

    def collect(self) -> SearchResult:
        context, request, hits, page = self._context, self._request, self._hits, self._page
        result = SearchResult([], 0, variant=self._applied.variant or request.variant or "")
        if page and not (request.steered or self._steered or hits.group_by):
            more, result.total = page.take(request.k), page.total
            taken = hits.taken
        else:
            taken, more = self._collect_all(result)
        if request.strict and len(hits.earlier) + request.offset + len(taken) >= result.total:
            more = False
        if more and not request.offset:
            result.next_page_token = hits.token([mark for _, mark, _ in taken])
        result.hits = [hit for hit, _, _ in taken]
        if page:
            result.chunks_answered = sum([each.chunks for each in page.matching.matches.values()])
            result.corrections = {a.spelling: b.spelling for a, b in context.corrections.items()}
        if request.highlight or request.snippets:
            highlighter = Highlighter(context if page else context.for_query(""))
            for hit, _, doc_id in taken:
                highlighter.add_to(hit, doc_id)
        if rules := self._applied.rules:
            result.rules = [rule.id for rule in rules]
            result.redirect = next((r.redirect for r in rules if r.redirect and self._steered), "")
        result.notice = _EMPTY if self._blank and request.ids is None else ""
        return result

    def _collect_all(self, result: SearchResult) -> tuple[_Taken, bool]:
        """Return the page and whether more may follow, and fill in the total and the facets."""
        context, request, hits = self._context, self._request, self._hits
        pins = self._pins() if self._steered else {}
        matched = self._matched(np.array(list(pins), np.uint32))
        passing = matched[context.allowed[matched]] if len(context.allowed) else matched
        result.total = groups.count(context, hits.group_by, passing)
        if request.facets:
            facets.collect(context, hits.group_by, matched, result)
        pinned = [] if request.order else list(self._claimed(pins))
        steering = self._steered and not request.order
        up, down = (self._applied.masks(context.values, e) if steering else {} for e in _MOVES)
        end, skipped = request.offset + request.k, 0
        if self._page and not request.order:
            more = self._take_relevant(self._page, end, up, down)
        else:
            skipped = max(0, min(request.offset, result.total) - 2 * len(pinned))
            more = self._take_in_order(passing, [each[2] for _, each in pinned], skipped, up, down)
        taken = hits.taken
        for before, (place, each) in enumerate(pinned):
            taken.insert(max(before, place - len(hits.earlier) - skipped), each)
        more = more or skipped + len(taken) > end
        taken = taken[request.offset - skipped : end - skipped]
        if request.order and self._page:
            self._page.describe(taken)
            for hit, _, doc_id in taken:
                hit.match = "rule" if doc_id in pins and hit.match == "learnt" else hit.match
        for hit, _, doc_id in taken if request.explain else ():
            for verb, masks in (("boosted", up), ("buried", down)):
                moved = {f"{verb} by {id_}": 1.0 for id_, mask in masks.items() if mask[doc_id]}
                hit.explanation = {**hit.explanation, **moved}
        return taken, more

    def _matched(self, pinned: DocIds) -> DocIds:
        """Return the match set. It has at least what the filters or any facet's counts need."""
        context = self._context
        if self._page is None:
            whole = facets.has_selection(context) or not len(context.allowed)
            listed = context.values.present() if whole else context.allowed
            return np.flatnonzero(listed).astype(np.uint32)
        found = self._page.matched()
        if facets.has_selection(context) and self._request.learning:
            # What was learnt is found among the candidates, and those had to pass the selection.
            wider = Page(context.unfiltered(), self._hits, named=self._named).matched()
            pinned = np.concatenate([pinned, wider])
        if not len(pinned):
            return found
        marked = np.zeros(context.products.count, np.bool_)
        marked[found] = marked[pinned] = True
        return np.flatnonzero(marked).astype(np.uint32)

    def _pins(self) -> dict[int, tuple[int, str]]:
        """Return the place from 0 and the rule of each pinned doc id. The first rule wins."""
        context, found = self._context, dict[int, tuple[int, str]]()
        for rule in self._applied.rules:
            assert isinstance(rule.pin, Mapping)
            for id_, doc_id in context.catalog.present(context.txn, list(rule.pin)).items():
                found.setdefault(doc_id, (rule.pin[id_] - 1, rule.id))
        return found

    def _claimed(
        self, pins: Mapping[int, tuple[int, str]]
    ) -> Iterator[tuple[int, tuple[Hit, bytes, int]]]:
        """Yield the pins that pass the filters, in order. Two for one place follow each other."""
        allowed, free = self._context.allowed, 0
        for doc_id, (place, rule) in sorted(pins.items(), key=lambda item: item[1]):
            if len(allowed) and not allowed[doc_id]:
                continue
            free = max(place, free) + 1
            if found := self._hits.claim(doc_id, 0.0, "rule"):
                found[0].explanation = {f"pinned by {rule}": 1.0} if self._request.explain else {}
                yield free - 1, found

    def _take_relevant(
        self, page: Page, count: int, up: Mapping[str, Mask], down: Mapping[str, Mask]
    ) -> bool:
        """Take boosted matches, then other matches, then buried ones, and last any near misses."""
        if not (up or down):
            return page.take(count)
        context, hits, tiers = self._context, self._hits, self._tiers(up, down)
        for tier in np.unique(tiers).tolist():
            own = Page(context.narrowed(tiers == tier).asking(strict=True), hits)
            own.take(count - len(hits.taken), explore=False)
            if len(hits.taken) >= count:
                return True
        return not self._request.strict and page.take(count - len(hits.taken), explore=False)

    def _tiers(self, up: Mapping[str, Mask], down: Mapping[str, Mask]) -> sorting.Key:
        """Return each doc id's tier: -1 if it is boosted, 1 if it is buried in any case, or 0."""
        tiers = np.zeros(self._context.products.count, np.int8)
        for tier, masks in ((-1, up), (1, down)):
            tiers[_any(masks) if masks else NO_DOCS] = tier
        return tiers

    def _take_in_order(
        self,
        doc_ids: DocIds,
        pinned: list[int],
        skipped: int,
        up: Mapping[str, Mask],
        down: Mapping[str, Mask],
    ) -> bool:
        context, request, hits = self._context, self._request, self._hits
        if pinned:
            own = np.array(pinned, np.uint32)
            of_all, of_pins = (groups.of(context, hits.group_by, each) for each in (doc_ids, own))
            same = (doc_ids, own) if of_all is None or of_pins is None else (of_all, of_pins)
            doc_ids = doc_ids[~np.isin(*same)]
        keys, scores = (
            sorting.keys_of(context, doc_ids),
            np.zeros(context.products.count, np.float32),
        )
        if self._popularity and not keys:
            scores[doc_ids] = own_scores = listing.scores(context, self._popularity, doc_ids)
            keys = [*([self._tiers(up, down)[doc_ids]] if up or down else []), -own_scores]
        end = request.offset + request.k
        ordered = sorting.first(context, hits.group_by, doc_ids, keys, end + len(hits.seen) + 1)
        for doc_id in ordered[skipped:].tolist():
            if skipped + len(hits.taken) == end:
                return True
            if found := hits.claim(doc_id, float(scores[doc_id]), "filter"):
                hits.taken.append(found)
        return False


def _any(masks: Mapping[str, Mask]) -> Mask:
    return reduce(np.logical_or, masks.values())
