"""Scores a store's results against held-out events."""

import logging
import os
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache

from solar_stream.errors import numbered
from solar_stream.evaluation import leakage, metrics
from solar_stream.evaluation.history import History
from solar_stream.formats.events import EventReader
from solar_stream.formats.layout import Layout, Source
from solar_stream.formats.reading import Reading
from solar_stream.ingest import fingerprints
from solar_stream.ingest.event_writer import ProductLookup
from solar_stream.log import codec
from solar_stream.node import Node
from solar_stream.records import Event, Query
from solar_stream.search.request import SearchOptions
from solar_stream.util.progress import Progress

_logger = logging.getLogger(__name__)

USUAL: SearchOptions = {"group_by": None, "fields": ()}
"""The default search options of an evaluation: no grouping, and no fields returned."""


class FromFiles(list[Event]):
    """The events of some files, and which of them an import would take for repeats."""

    def __init__(self) -> None:
        super().__init__()
        self.imported: list[range] = []


def events_of(
    node: Node, given: Source | Iterable[object], layout: Layout | None, progress: Progress
) -> list[Event]:
    """Return the test events, given either as paths of files or as the events themselves."""
    if isinstance(given, FromFiles):
        return given
    items = [given] if isinstance(given, str | os.PathLike) else given
    items = list(numbered("event", items, lambda item: item))
    paths = [item for item in items if isinstance(item, str | os.PathLike)]
    if paths and len(paths) == len(items):
        with Reading(paths, layout, progress) as reading:
            return read(node, reading)
    return list(map(ProductLookup(node).resolved, numbered("event", items, Event.of)))


def read(node: Node, reading: Reading) -> FromFiles:
    """Read events from files, and resolve their products against the catalog."""
    reader, lookup = EventReader(reading, node.cluster.secret), ProductLookup(node)
    counted, events = fingerprints.counted(node), FromFiles()

    def take(event: Event) -> Event:
        if counted:
            packed = codec.encode_event(event).value or b""
            fingerprint.add(event, packed, reader.in_format_1(event))
        return lookup.resolved(event, skus=reader.skus)

    for of_file in reader.by_file(take):
        fingerprint, first = fingerprints.Fingerprint(counted), len(events)
        events.extend(of_file)
        events.imported.append(range(first, first + fingerprint.old()))
    return events


def scorable(events: Sequence[Event]) -> dict[int, Event]:
    """Return the events that can be scored, by their index.

    A page names no product to find. An event that has only a `search_id` takes its query from
    another event of that search, or is left out with a warning.
    """
    queries = {event.search_id: event.query for event in events if event.search_id and event.query}
    clicks = {index: event for index, event in enumerate(events) if event.products}
    found = {
        index: event if event.query else replace(event, query=queries[event.search_id or ""])
        for index, event in clicks.items()
        if event.query or event.search_id in queries
    }
    if len(found) < len(clicks):
        _logger.warning(
            "Left out events that have only a search_id, as no other event gives its query: %s",
            f"{len(clicks) - len(found):,}",
        )
    return found


def warn_if_learnt(
    node: Node, events: Sequence[Event], scored: Collection[int], progress: Progress
) -> int:
    """Count the events with these indexes that the store already has, and warn if there are any."""
    imported = set[int]().union(*events.imported if isinstance(events, FromFiles) else ())
    others = [events[index] for index in scored if index not in imported]
    learnt = len(scored) - len(others) + int(leakage.find(node, others, progress).sum())
    if learnt:
        _logger.warning(
            "The store seems to have learnt %s of the %s test events already, so it may score too "
            "well. Use events that were not imported, or --split-time",
            f"{learnt:,}",
            f"{len(scored):,}",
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
    scored = scorable(events)
    warn_if_learnt(node, events, scored, progress)
    ranked = lru_cache(maxsize=4_096)(rank)  # A click log repeats its queries.

    def judged() -> Iterator[tuple[list[str], Sequence[str]]]:
        for done, event in enumerate(scored.values(), 1):
            progress("Searching", done, len(scored))
            yield ranked(event.query), event.products

    return metrics.mean(judged(), cutoffs, History(*node.clicks.totals()))
