"""`evaluate` beside other engines, on a store as it is or on one trained for the purpose."""

import logging
import sqlite3
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from solar_stream import limits
from solar_stream.analysis.query_keys import query_key
from solar_stream.errors import InputError
from solar_stream.evaluation import comparison, held_out
from solar_stream.evaluation.comparison import OURS, Comparison, Judged
from solar_stream.formats import events as event_files
from solar_stream.formats.reading import Reading
from solar_stream.ingest import bulk
from solar_stream.ingest.event_writer import ProductLookup
from solar_stream.log import codec
from solar_stream.node import Node, creation
from solar_stream.records import Event
from solar_stream.search.request import Request, SearchOptions
from solar_stream.store import Store
from solar_stream.util.progress import Progress, silent

_logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Trial:
    cutoffs: Sequence[int]
    options: SearchOptions
    baselines: Sequence[str]
    split_time: float | None


def compare(path: Path, reading: Reading, trial: Trial, progress: Progress) -> Comparison:
    depth = max(limits.whole_number("a cutoff", k, 1, limits.HITS) for k in trial.cutoffs)
    Request(depth, **trial.options)  # So that a bad option is refused before any training.
    with ExitStack() as opened:
        node = opened.enter_context(closing(Node(path)))
        lookup = ProductLookup(node)
        others = {name: _results(name, lookup, reading.mappings) for name in trial.baselines}
        if trial.split_time is None:
            test = list(held_out.read(node, reading))
            learnt = held_out.warn_if_learnt(node, test)
            store, tried = opened.enter_context(Store(path)), node
        else:
            scratch = Path(opened.enter_context(tempfile.TemporaryDirectory(prefix="solar-trial-")))
            db, learnt = opened.enter_context(closing(sqlite3.connect(""))), 0
            test = _split(held_out.read(node, reading, _timed), trial.split_time, db)
            store = opened.enter_context(_stocked(node, scratch))
            earlier = db.execute("SELECT event FROM earlier ORDER BY time, rowid")
            store.add_events(codec.unpack(event) for (event,) in earlier)
            store.train(progress=progress)
            tried = opened.enter_context(closing(Node(scratch)))
        known = list(filter(lookup.knows, test))
        with tried.clicks.db.read() as txn:
            judged = comparison.by_query(known, lambda query: bool(tried.clicks.counts(txn, query)))
            trained = tried.clicks.cursor(txn).events
        rankings = {
            OURS: _ranked(store, judged, depth, trial.options, progress),
            "BM25": _ranked(store, judged, depth, {"matchers": ["lexical"]}, progress),
        }
    for name, results in others.items():
        _check_coverage(name, results, judged)
    measure = f"nDCG@{10 if 10 in trial.cutoffs else depth}"
    scores = comparison.side_by_side(judged, rankings | others, trial.cutoffs, measure)
    return Comparison(measure, len(known), trained, len(test) - len(known), learnt, *scores)


def _timed(event: Event) -> Event:
    if event.time is None:
        raise InputError("--split-time needs each event's time. Name it with --column time=NAME.")
    return replace(event, source=None, seq=None) if event.source else event


def _split(events: Iterator[Event], moment: float, db: sqlite3.Connection) -> list[Event]:
    """Return those from the moment on. The earlier ones go to a table, to be learnt in order."""
    db.execute("CREATE TABLE earlier (time, event)")
    later = []
    for event in events:
        if (event.time or 0) >= moment:
            later.append(event)
        else:
            row = (event.time, codec.encode_event(event).value)
            db.execute("INSERT INTO earlier VALUES (?, ?)", row)
    ends = [
        t
        for t in db.execute("SELECT min(time), max(time) FROM earlier").fetchone()
        if t is not None
    ]
    if not (ends and later):
        if not (times := ends or [event.time or 0 for event in later]):
            raise InputError("the files hold no event.")
        first, last = (f"{datetime.fromtimestamp(t, UTC):%FT%TZ}" for t in (min(times), max(times)))
        raise InputError(f"--split-time must fall within the events, from {first} to {last}.")
    return later


def _stocked(node: Node, path: Path) -> Store:
    """A store with the same catalog and settings, on a log of its own, that has had no event."""
    config = node.config.changed({"kafka.servers": "", "checkpoints.location": ""})
    creation.create(path, config, node.cluster.enabled)
    with node.catalog.db.read() as txn:
        schema = node.catalog.schema(txn)
    with closing(Node(path)) as scratch:
        settings = (
            codec.encode_override(name, {k: getattr(field, k) for k in ("type", "searched")})
            for name, field in schema.fields.items()
        )
        scratch.log.append("products", list(settings))
        # Straight to the log, which takes a value that does not fit its field, as the original did.
        products = map(codec.encode_product, node.catalog.products())
        bulk.in_batches(scratch, products, partial(scratch.log.append, "products"), silent)
        scratch.catalog.catch_up(scratch.log, scratch.log.end("products"))
    return Store(path)


def _ranked(
    store: Store,
    judged: Mapping[bytes, Judged],
    depth: int,
    options: SearchOptions,
    progress: Progress,
) -> dict[bytes, list[str]]:
    found = {}
    for done, (key, each) in enumerate(judged.items(), 1):
        hits = store.search(each.query, depth, **(held_out.USUAL | options)).hits
        found[key] = [hit.id for hit in hits]
        progress("Searching", done, len(judged))
    return found


def _results(source: str, lookup: ProductLookup, mappings: list[str]) -> dict[bytes, list[str]]:
    rows: dict[bytes, list[tuple[float, list[str]]]] = defaultdict(list)
    with Reading(source) as reading:
        for query, rank, ids in event_files.results(reading):
            rows[query_key(query)].append((rank, ids))
        mappings += reading.mappings
    known = [lookup.of(id_, False) for each in rows.values() for _, ids in each for id_ in ids]
    if 2 * known.count(None) > len(known):
        raise InputError(
            f"most of the hits in {source} are not ids or SKUs of this catalog, so the comparison "
            "would be unfair to it."
        )
    return {
        key: list(
            lookup.ids([id_ for _, ids in sorted(each, key=lambda row: row[0]) for id_ in ids])
        )
        for key, each in rows.items()
    }


def _check_coverage(
    name: str, results: Mapping[bytes, object], judged: Mapping[bytes, Judged]
) -> None:
    if not (covered := len(results.keys() & judged.keys())):
        raise InputError(f"{name} has results for none of the test's queries.")
    if covered < len(judged):
        _logger.warning(
            "%s has results for only %d of the %d test queries, and is compared on those",
            name,
            covered,
            len(judged),
        )
