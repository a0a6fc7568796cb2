"""Scores a store's results against held-out events."""

import logging
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache

from solar_stream.errors import numbered
from solar_stream.evaluation import metrics
from solar_stream.evaluation.history import History
from solar_stream.formats.events import EventReader
from solar_stream.formats.layout import Layout, Source
from solar_stream.formats.reading import Reading
from solar_stream.ingest.event_writer import ProductLookup
from solar_stream.node import Node
from solar_stream.records import Event, Query
from solar_stream.search.request import SearchOptions
from solar_stream.util.progress import Progress

_logger = logging.getLogger(__name__)

USUAL: SearchOptions = {"group_by": None, "fields": ()}
"""The default search options of an evaluation: no grouping, and no fields returned."""


def events_of(
    node: Node, given: Source | Iterable[object], layout: Layout | None, progress: Progress
) -> list[Event]:
    """Return the test events, given either as paths of files or as the events themselves."""
    items = [given] if isinstance(given, str | os.PathLike) else given
    items = list(numbered("event", items, lambda item: item))
    paths = [item for item in items if isinstance(item, str | os.PathLike)]
    if paths and len(paths) == len(items):
        with Reading(paths, layout, progress) as reading:
            return list(read(node, reading))
    return list(map(ProductLookup(node).resolved, numbered("event", items, Event.of)))


def read(
    node: Node, reading: Reading, check: Callable[[Event], Event] = Event.of
) -> Iterator[Event]:
    """Read events from files, resolve their products against the catalog, and pass each through
    `check`."""
    reader, lookup = EventReader(reading), ProductLookup(node)
    return reader.read(lambda event: check(lookup.resolved(event, skus=reader.skus)))


def warn_if_learnt(node: Node, events: Sequence[Event]) -> int:
    """Count the test events that the store seems to have learnt, and warn if there are any.

    An event that is later than all of the store's counts as new, even if the same click came
    before.
    """
    clicks, learnt = node.clicks, 0
    with clicks.db.read() as txn:
        clock = clicks.clock(txn)
        for event in events:
            if (event.time or 0) <= clock:
                learnt += event.products[0] in clicks.counts(txn, event.query)
    if learnt:
        _logger.warning(
            "The store seems to have learnt %s of the %s test events already, so it may score too "
            "well. Use events that were not imported, or --split-time",
            f"{learnt:,}",
            f"{len(events):,}",
        )
    return learnt


def evaluate(
    node: Node,
    events: Sequence[Event],
    rank: Callable[[Query], list[str]],
    cutoffs: Sequence[int],
    progress: Progress,
) -> metrics.Evaluation:
    """Search for each event's query with `rank`, and average the metrics over the events."""
    warn_if_learnt(node, events)
    ranked = lru_cache(maxsize=4_096)(rank)  # A click log repeats its queries.

    def judged() -> Iterator[tuple[list[str], Sequence[str]]]:
        for done, event in enumerate(events, 1):
            progress("Searching", done, len(events))
            yield ranked(event.query), event.products

    return metrics.mean(judged(), cutoffs, History(*node.clicks.totals()))
