"""Puts one search's result together: applies its rules, and runs the collectors that it needs."""

from collections.abc import Mapping
from functools import reduce

import numpy as np

from solar_stream.index.products import Stored
from solar_stream.kernels.arrays import NO_DOCS, DocIds
from solar_stream.search.collectors import facets, groups, listing, sorting
from solar_stream.search.collectors.highlights import Highlighter
from solar_stream.search.collectors.hits import Hits, Taken
from solar_stream.search.collectors.page import Page
from solar_stream.search.collectors.pins import Pins
from solar_stream.search.context import Context
from solar_stream.search.request import SearchResult
from solar_stream.search.rules import NO_RULES
from solar_stream.search.values.passing import Mask

_MOVES = "boost", "bury"
_EMPTY = "The query is empty. To list products without one, use browse."


class Results:
    """One search, of any kind. `besides` is the product of `related`."""

    def __init__(
        self,
        context: Context,
        besides: Stored | None = None,
        popularity: listing.Popularity | None = None,
        lottery: int | None = None,
    ) -> None:
        """With `popularity`, it is a listing, and the query is the listing's name. `lottery` is as
        for a `Page`."""
        request, query = context.request, context.query
        self._blank = besides is None and isinstance(query, str) and not query.strip()
        self._applied, self._popularity = NO_RULES, popularity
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
        self._up: Mapping[str, Mask] = {}
        self._down: Mapping[str, Mask] = {}
        """What each rule boosts, and what each buries."""
        self._page = (
            None if popularity else Page(context, self._hits, named=self._named, lottery=lottery)
        )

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

    def _collect_all(self, result: SearchResult) -> tuple[list[Taken], bool]:
        """Return the page and whether more may follow, and fill in the total and the facets."""
        context, request, hits = self._context, self._request, self._hits
        pins = Pins(context, hits, self._applied.rules if self._steered else ())
        matched = self._matched(np.array(list(pins.wanted), np.uint32))
        passing = matched[context.allowed[matched]] if len(context.allowed) else matched
        result.total = groups.count(context, hits.group_by, passing)
        if request.facets:
            facets.collect(context, hits.group_by, matched, result)
        if not request.order:  # A shopper who sorts overrules the shop's own order.
            pins.claim()
            if self._steered:
                self._up, self._down = (self._applied.masks(context.values, e) for e in _MOVES)
        end, skipped = request.offset + request.k, 0
        if self._page and not request.order:
            more = self._take_relevant(self._page, end)
        else:
            # Earlier pages need not be read. The margin holds the pins that are on those pages, and
            # the hits that they have pushed on to this one.
            skipped = max(0, min(request.offset, result.total) - 2 * len(pins.claimed))
            more = self._take_in_order(pins.others(passing), skipped, end)
        pins.insert(hits.taken, len(hits.earlier) + skipped)
        taken = hits.taken[request.offset - skipped : end - skipped]
        self._describe(taken, pins)
        return taken, more or skipped + len(hits.taken) > end

    def _describe(self, taken: list[Taken], pins: Pins) -> None:
        """Say how sorted hits match, and which rules have moved the others."""
        if self._request.order and self._page:
            self._page.describe(taken)
            for hit, _, doc_id in taken:
                hit.match = "rule" if doc_id in pins.wanted and hit.match == "learnt" else hit.match
        for hit, _, doc_id in taken if self._request.explain else ():
            for verb, masks in (("boosted", self._up), ("buried", self._down)):
                moved = {f"{verb} by {id_}": 1.0 for id_, mask in masks.items() if mask[doc_id]}
                hit.explanation = {**hit.explanation, **moved}

    def _matched(self, pinned: DocIds) -> DocIds:
        """Return the match set. It has at least what the filters or any facet's counts need."""
        context = self._context
        if self._page is None:
            if facets.has_selection(context) or not len(context.allowed):
                return context.values.doc_ids()
            return np.flatnonzero(context.allowed).astype(np.uint32)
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

    def _take_relevant(self, page: Page, count: int) -> bool:
        """Take boosted matches, then other matches, then buried ones, and last any near misses."""
        if (tiers := self._tiers()) is None:
            return page.take(count)
        context, hits = self._context, self._hits
        for tier in np.unique(tiers).tolist():
            own = Page(context.narrowed(tiers == tier).asking(strict=True), hits)
            own.take(count - len(hits.taken), explore=False)
            if len(hits.taken) >= count:
                return True
        return not self._request.strict and page.take(count - len(hits.taken), explore=False)

    def _tiers(self) -> sorting.Key | None:
        """Return each doc id's tier: -1 if it is boosted, 1 if it is buried in any case, or 0."""
        if not (self._up or self._down):
            return None
        tiers = np.zeros(self._context.products.count, np.int8)
        for tier, masks in ((-1, self._up), (1, self._down)):
            tiers[_any(masks) if masks else NO_DOCS] = tier
        return tiers

    def _take_in_order(self, doc_ids: DocIds, start: int, end: int) -> bool:
        """Take the places from `start` to `end` of a sorted search or of a listing."""
        context, hits, listed = self._context, self._hits, None
        if self._popularity and not self._request.order:
            listed = listing.Listing(context, self._popularity, doc_ids, self._tiers())
        ordered = listed.first if listed else sorting.by_fields(context, doc_ids)
        found = groups.firsts(context, hits.group_by, ordered, end + len(hits.seen) + 1)
        for doc_id in found[start:].tolist():
            if start + len(hits.taken) == end:
                return True
            if claimed := hits.claim(doc_id, listed.scores[doc_id] if listed else 0.0, "filter"):
                hits.taken.append(claimed)
        return False


def _any(masks: Mapping[str, Mask]) -> Mask:
    return reduce(np.logical_or, masks.values())
