"""`evaluate` in comparison with other engines, on the store itself or on a scratch store that is
trained on the earlier events."""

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
from solar_stream.analysis.query_keys import plain_key
from solar_stream.errors import InputError
from solar_stream.evaluation import comparison, held_out
from solar_stream.evaluation.comparison import OURS, Comparison, Judged
from solar_stream.formats import events as event_files
from solar_stream.formats.reading import Reading
from solar_stream.ingest import bulk, event_writer
from solar_stream.ingest.catalog_writer import CatalogWriter, settings_of
from solar_stream.ingest.event_writer import ProductLookup
from solar_stream.log import codec
from solar_stream.node import Node, creation
from solar_stream.records import Event
from solar_stream.search.request import Request, SearchOptions
from solar_stream.search.searcher import Searcher
from solar_stream.util.progress import Progress, silent

_logger = logging.getLogger(__name__)

_ALONE = {"kafka.servers": "", "checkpoints.location": ""}  # So a scratch store shares nothing.


@dataclass(frozen=True)
class Trial:
    """The options of a comparison."""

    cutoffs: Sequence[int]
    options: SearchOptions
    baselines: Sequence[str]
    """The files that hold other engines' results."""
    split_time: float | None
    """If set, a scratch store learns the events before this time, and is tested on the rest."""


def compare(path: Path, reading: Reading, trial: Trial, progress: Progress) -> Comparison:
    """Test the store at `path` on the events of `reading`, beside BM25 alone and the baselines."""
    depth = max(limits.whole_number("a cutoff", k, 1, limits.HITS) for k in trial.cutoffs)
    options: dict[str, SearchOptions] = {OURS: trial.options, "BM25": {"matchers": ["lexical"]}}
    ours = {name: Request(depth, **(held_out.USUAL | each)) for name, each in options.items()}
    with ExitStack() as opened:
        node = tried = opened.enter_context(Node(path))
        lookup = ProductLookup(node)
        others = {name: _results(name, lookup, reading.mappings) for name in trial.baselines}
        if trial.split_time is None:
            scored = held_out.scorable(events := held_out.read(node, reading))
            learnt = held_out.warn_if_learnt(node, events, scored, progress)
        else:
            scratch = Path(opened.enter_context(tempfile.TemporaryDirectory(prefix="solar-trial-")))
            db, learnt = opened.enter_context(closing(sqlite3.connect(""))), 0
            reader = event_files.EventReader(reading, node.cluster.secret)
            timed = reader.read(lambda event: _timed(lookup.resolved(event, skus=reader.skus)))
            scored = held_out.scorable(_split(timed, trial.split_time, db))
            state = node.cluster
            creation.create(scratch, node.config.changed(_ALONE), state.enabled, state.encoder)
            tried = opened.enter_context(Node(scratch))
            _copy_catalog(node, tried)
            _learn(tried, db, progress)
        searcher = opened.enter_context(closing(Searcher(tried)))
        known = list(filter(lookup.knows, scored.values()))
        with tried.clicks.db.read() as txn:
            judged = comparison.by_query(known, lambda query: bool(tried.clicks.counts(txn, query)))
            trained = tried.clicks.cursor(txn).events
        rankings = {name: _ranked(searcher, judged, ours[name], progress) for name in ours}
    for name, results in others.items():
        _check_coverage(name, results, judged)
    measure = f"nDCG@{10 if 10 in trial.cutoffs else depth}"
    scores = comparison.side_by_side(judged, rankings | others, trial.cutoffs, measure)
    return Comparison(measure, len(known), trained, len(scored) - len(known), learnt, *scores)


def _timed(event: Event) -> Event:
    if event.time is None:
        raise InputError("--split-time needs each event's time. Name it with --column time=NAME.")
    return replace(event, source=None, seq=None) if event.source else event


def _split(events: Iterator[Event], moment: float, db: sqlite3.Connection) -> list[Event]:
    """Return the events at or after `moment`. The earlier ones, pages included, go to a table in
    `db`, to be learnt in order of time."""
    db.execute("CREATE TABLE earlier (time, event)")
    later = []
    for event in events:
        if (event.time or 0) >= moment:
            later.append(event)
        else:
            row = (event.time, codec.encode_event(event).value)
            db.execute("INSERT INTO earlier VALUES (?, ?)", row)
    first_and_last = db.execute("SELECT min(time), max(time) FROM earlier").fetchone()
    ends = [time for time in first_and_last if time is not None]
    if not (ends and later):
        if not (times := ends or [event.time or 0 for event in later]):
            raise InputError("the files hold no event.")
        first, last = (f"{datetime.fromtimestamp(t, UTC):%FT%TZ}" for t in (min(times), max(times)))
        raise InputError(f"--split-time must fall within the events, from {first} to {last}.")
    return later


def _copy_catalog(node: Node, scratch: Node) -> None:
    with node.catalog.db.read() as txn:
        schema = node.catalog.schema(txn)
        settings = settings_of(node.catalog, txn) + [
            codec.encode_override(name, {"type": kind} | schema.overrides.get(name, {}))
            for name, kind in schema.inferred.items()
        ]
    scratch.log.append("products", settings)
    # Straight to the log, which takes a value that does not fit its field, as the original did.
    products = map(codec.encode_product, node.catalog.products())
    bulk.in_batches(scratch, products, partial(scratch.log.append, "products"), silent)
    scratch.catalog.catch_up(scratch.log, scratch.log.end("products"))


def _learn(scratch: Node, db: sqlite3.Connection, progress: Progress) -> None:
    from solar_stream.training import catch_up  # It loads torch.

    earlier = db.execute("SELECT event FROM earlier ORDER BY time, rowid")
    event_writer.add(scratch, (codec.unpack_event(event) for (event,) in earlier))
    with closing(CatalogWriter(scratch)) as writer:
        catch_up.all_views(scratch, writer, "auto", progress)


def _ranked(
    searcher: Searcher, judged: Mapping[bytes, Judged], request: Request, progress: Progress
) -> dict[bytes, list[str]]:
    found = {}
    for done, (key, each) in enumerate(judged.items(), 1):
        found[key] = [hit.id for hit in searcher.search(each.query, request).hits]
        progress("Searching", done, len(judged))
    return found


def _results(source: str, lookup: ProductLookup, mappings: list[str]) -> dict[bytes, list[str]]:
    rows: dict[bytes, list[tuple[float, list[str]]]] = defaultdict(list)
    with Reading(source) as reading:
        for query, rank, ids in event_files.results(reading):
            rows[plain_key(query)].append((rank, ids))
        mappings += reading.mappings
    known = [lookup.of(id_, False) for each in rows.values() for _, ids in each for id_ in ids]
    if 2 * known.count(None) > len(known):
        raise InputError(
            f"most of the hits in {source} are not ids or SKUs of this catalog, so the comparison "
            "would be unfair to it."
        )
    in_order = {key: sorted(each, key=lambda row: row[0]) for key, each in rows.items()}
    return {key: list(lookup.ids([i for _, ids in in_order[key] for i in ids])) for key in rows}


def _check_coverage(
    name: str, results: Mapping[bytes, object], judged: Mapping[bytes, Judged]
) -> None:
    if not (covered := len(results.keys() & judged.keys())):
        raise InputError(f"{name} has results for none of the test's queries.")
    if covered < len(judged):
        message = "%s has results for only %d of the %d test queries, and is compared on those"
        _logger.warning(message, name, covered, len(judged))
