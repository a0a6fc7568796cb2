"""Checks the index and the checkpoints against each other and the log. It changes nothing."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import partial

from solar_stream.checkpoints.cluster import ClusterState
from solar_stream.checkpoints.series import Series
from solar_stream.errors import GapError, InputError, StoreError
from solar_stream.index import audit
from solar_stream.log import codec
from solar_stream.log.continuity import ContinuousLog
from solar_stream.log.cursor import Cursor
from solar_stream.log.interface import Position, beyond, lag
from solar_stream.node import Node
from solar_stream.util.progress import Progress

_SCANS = 3  # Each reads what was appended during the last, as that may have compacted a record.


def problems(node: Node, progress: Progress) -> list[str]:
    """Return one line for each problem that is found. A view that merely lags is not a problem."""
    node.refresh(now=True)
    model, found = node.model, list[str]()
    with node.clicks.db.read() as txn:
        cursors = {"the click index": node.clicks.cursor(txn)}
    for done, series in enumerate([*model.chunks, model.clicks], 1):
        found += _checkpoint_problems(series, cursors)
        progress("Checking checkpoints", done, len(model.chunks) + 1)
    for series in (model.ranker, *model.builds.values()):  # They count only some of the events.
        found += _checkpoint_problems(series, {})
    try:
        found += _catalog_problems(node, progress)
        found += _count_problems(node.log, cursors, model.cluster, progress)
    except GapError as error:
        found.append(str(error))
    return found


def _catalog_problems(node: Node, progress: Progress) -> list[str]:
    catalog = node.catalog
    with catalog.db.read() as txn:
        found = list(audit.problems(catalog, txn))
        position = catalog.position_in(txn)
        indexed = {p.id: _digest(p.title, p.fields) for _, p in catalog.records(txn)}
    return found + _compare_with_log(node, position, indexed, progress)


def _digest(title: str, fields: Mapping[str, object]) -> int:
    return hash(repr((title, sorted(fields.items()))))


def _compare_with_log(
    node: Node, position: Position, indexed: Mapping[str, int], progress: Progress
) -> list[str]:
    end = node.log.end("products")
    if beyond(position, end):
        return ["the index has read past the end of the products log."]
    logged: dict[str, int | None] = {}
    changed_since = set()  # Compaction may have dropped the version of these that was indexed.
    start: Position = {}
    for _scan in range(_SCANS):
        for batch in node.log.scan("products", start, end, progress):
            for entry in batch.entries:
                with suppress(InputError):
                    id_, product, _ = codec.decode_product(entry)
                    if not entry.is_before(position):
                        changed_since.add(id_)
                    else:
                        logged[id_] = _digest(product.title, product.fields) if product else None
        start, end = end, node.log.end("products")
    ids = (logged.keys() | indexed.keys()) - changed_since
    wrong = sorted(id_ for id_ in ids if logged.get(id_) != indexed.get(id_))
    with node.catalog.db.read() as txn:  # A merge of two hosts' updates is about to be logged.
        found = {id_: node.catalog.doc_id(txn, id_) for id_ in wrong}
        revision = partial(node.catalog.revisions.get, txn)
        wrong = [id_ for id_, doc in found.items() if doc is None or not revision(doc).merged]
    if wrong:
        return [f"the index differs from the log in {len(wrong):,} products, such as {wrong[0]!r}."]
    return []


def _checkpoint_problems(series: Series, cursors: dict[str, Cursor]) -> Iterator[str]:
    """Check every kept generation, and add the whole ones to `cursors`."""
    for generation in series.generations():
        try:
            checkpoint = series.read(generation).checked()
            cursors[f"{series.name} generation {generation}"] = checkpoint.cursor
        except (StoreError, FileNotFoundError) as error:
            if generation in series.generations(
                fresh=True
            ):  # Or else its worker has just pruned it.
                yield str(error)


def _count_problems(
    log: ContinuousLog, cursors: Mapping[str, Cursor], state: ClusterState, progress: Progress
) -> Iterator[str]:
    """Check that each view has counted each event before its position exactly once.

    If the log has lost its start, the views that lost the same records are recounted from the
    earliest of them that the log still reaches.
    """
    start, end, rolled_back = log.start("events"), log.end("events"), state.rolled_back
    groups: dict[object, dict[str, Cursor]] = defaultdict(dict)
    for name, cursor in cursors.items():
        if beyond(cursor.position, end):
            yield f"{name} has read past the end of the events log."
        elif not cursor.counted_any_of(rolled_back) and not lag(cursor.position, start):
            earlier = frozenset(item for item in cursor.position.items() if item[0] not in end)
            groups[earlier, cursor.missed][name] = cursor
    for key, group in groups.items():
        whole = key == (frozenset(), 0) and not (lag({}, start) or state.topics["events"].cuts)
        base = Cursor() if whole else min(group.values(), key=lambda c: lag({}, c.position))
        after = {name: c for name, c in group.items() if not lag(c.position, base.position)}
        yield from _recount(log, base.skipping(rolled_back), after, end, state.secret, progress)


def _recount(
    log: ContinuousLog,
    base: Cursor,
    cursors: Mapping[str, Cursor],
    end: Position,
    secret: bytes,
    progress: Progress,
) -> Iterator[str]:
    counts: Counter[frozenset[tuple[int, int]]] = Counter()
    bad = counts.copy()
    positions = {frozenset(cursor.position.items()): cursor.position for cursor in cursors.values()}
    recount = base
    for batch in log.scan("events", base.position, end, progress):
        if batch.missed:  # Some are gone, so no count can be known.
            return
        recount, accepted, rejections = recount.advance(batch, secret)
        for key, position in positions.items():
            counts[key] += sum(e.is_before(position) for e, _ in accepted)
            bad[key] += sum(e.is_before(position) for e, _ in rejections)
    for name, cursor in cursors.items():
        expected = base.events + counts[key := frozenset(cursor.position.items())]
        # During a rolling upgrade, a worker of format 1 takes the newer events for bad records.
        passed_over = cursor.rejected - base.rejected - bad[key]
        if not min(0, passed_over) <= expected - cursor.events <= max(0, passed_over):
            yield f"{name} has counted {cursor.events:,} events where the log has {expected:,}."
