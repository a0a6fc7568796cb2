"""The collector that puts the products which rules pin in their places."""

from collections.abc import Mapping, Sequence

import numpy as np

from solar_stream.kernels.arrays import DocIds
from solar_stream.log.rules import Rule
from solar_stream.search.collectors import groups
from solar_stream.search.collectors.hits import Hits, Taken
from solar_stream.search.context import Context


class Pins:
    """Call `claim` before other hits are taken, so that none repeats a pin, and `insert` after."""

    def __init__(self, context: Context, hits: Hits, rules: Sequence[Rule]) -> None:
        self._context, self._hits = context, hits
        self.wanted: dict[int, tuple[int, str]] = {}
        """The place from 0 and the rule of each pinned doc id. The first rule wins."""
        for rule in rules:
            assert isinstance(rule.pin, Mapping)
            for id_, doc_id in context.catalog.present(context.txn, list(rule.pin)).items():
                self.wanted.setdefault(doc_id, (rule.pin[id_] - 1, rule.id))
        self.claimed: list[tuple[int, Taken]] = []
        """Those that pass the filters and were on no earlier page, in order, after their places."""

    def claim(self) -> None:
        """Two products that are pinned to one place follow each other."""
        allowed, explain, free = self._context.allowed, self._context.request.explain, 0
        for doc_id, (place, rule) in sorted(self.wanted.items(), key=lambda item: item[1]):
            if len(allowed) and not allowed[doc_id]:
                continue
            free = max(place, free) + 1
            if found := self._hits.claim(doc_id, 0.0, "rule"):
                found[0].explanation = {f"pinned by {rule}": 1.0} if explain else {}
                self.claimed.append((free - 1, found))

    def others(self, doc_ids: DocIds) -> DocIds:
        """Return the products that are neither claimed, nor variants of one that is."""
        if not self.claimed:
            return doc_ids
        own = np.array([doc_id for _, (_, _, doc_id) in self.claimed], np.uint32)
        of_all, of_pins = (groups.of(self._context, self._hits.group_by, x) for x in (doc_ids, own))
        same = (doc_ids, own) if of_all is None or of_pins is None else (of_all, of_pins)
        return doc_ids[~np.isin(*same)]

    def insert(self, taken: list[Taken], first: int) -> None:
        """Put the pins among hits that start at the place `first`. Any pin whose place is before
        that goes to the front."""
        for before, (place, each) in enumerate(self.claimed):
            taken.insert(max(before, place - first), each)
