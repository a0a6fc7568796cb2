"""Checks the index and the checkpoints against each other and the log. It changes nothing."""

from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import closing, suppress

from solar_stream.checkpoints.series import Series
from solar_stream.errors import InputError, StoreError
from solar_stream.home import Home
from solar_stream.index import audit
from solar_stream.log import codec
from solar_stream.log.cursor import Cursor
from solar_stream.log.interface import Batch, Log, Position, Topic, lag
from solar_stream.progress import Progress
from solar_stream.waiting import Patience


def problems(home: Home, progress: Progress) -> list[str]:
    """What is wrong, one line each. A view that merely lags is not wrong."""
    found = _catalog_problems(home, progress)
    with home.clicks.db.read() as txn:
        cursors = {"the click index": home.clicks.cursor(txn)}
    for done, series in enumerate(home.chunks, 1):
        found += _checkpoint_problems(series, cursors)
        progress("Checking checkpoints", done, len(home.chunks))
    found += _checkpoint_problems(home.ranker, {})  # It samples the events, so it has no count.
    return found + list(_count_problems(home.log, cursors, progress))


def _catalog_problems(home: Home, progress: Progress) -> list[str]:
    catalog = home.catalog
    with catalog.db.read() as txn:
        found = list(audit.problems(catalog, txn, home.config))
        position = catalog.position_in(txn)
        indexed = {p.id: hash(repr((p.title, p.fields))) for _, p in catalog.records(txn)}
    return found + _compare_with_log(home.log, position, indexed, progress)


def _compare_with_log(
    log: Log, position: Position, indexed: Mapping[str, int], progress: Progress
) -> list[str]:
    end = log.end("products")
    if lag(end, position):
        return ["the index has read past the end of the products log."]
    logged: dict[str, int | None] = {}
    changed_since = set()  # Compaction may have dropped the version of these that was indexed.
    for batch in _batches(log, "products", end, progress):
        for entry in batch.entries:
            with suppress(InputError):
                id_, product = codec.decode_product(entry)
                if entry.offset >= position.get(entry.partition, 0):
                    changed_since.add(id_)
                else:
                    logged[id_] = hash(repr((product.title, product.fields))) if product else None
    ids = (logged.keys() | indexed.keys()) - changed_since
    if wrong := sorted(id_ for id_ in ids if logged.get(id_) != indexed.get(id_)):
        return [f"the index differs from the log in {len(wrong):,} products, such as {wrong[0]!r}."]
    return []


def _checkpoint_problems(series: Series, cursors: dict[str, Cursor]) -> Iterator[str]:
    """Check every kept generation, and add the whole ones to `cursors`."""
    for generation in series.generations():
        try:
            checkpoint = series.read(generation)
            for blob in checkpoint.blobs:
                checkpoint.arrays(blob)
            cursors[f"{series.name} generation {generation}"] = checkpoint.cursor
        except (StoreError, FileNotFoundError) as error:
            if generation in series.generations():  # Or else its worker has just pruned it.
                yield str(error)


def _count_problems(log: Log, cursors: Mapping[str, Cursor], progress: Progress) -> Iterator[str]:
    """Recount the events before each view's position: it must have counted each exactly once."""
    end, recount = log.end("events"), Cursor()
    counts: Counter[frozenset[tuple[int, int]]] = Counter()
    positions = {frozenset(cursor.position.items()): cursor.position for cursor in cursors.values()}
    for batch in _batches(log, "events", end, progress):
        recount, accepted, _ = recount.advance(batch)
        for key, position in positions.items():
            counts[key] += sum(e.offset < position.get(e.partition, 0) for e, _ in accepted)
    for name, cursor in cursors.items():
        expected = counts[frozenset(cursor.position.items())]
        if lag(end, cursor.position):
            yield f"{name} has read past the end of the events log."
        elif cursor.events != expected:
            yield f"{name} has counted {cursor.events:,} events where the log has {expected:,}."


def _batches(log: Log, topic: Topic, end: Position, progress: Progress) -> Iterator[Batch]:
    position: Position = {}
    patience, total = Patience(f"the {topic} log"), lag({}, end)
    with closing(log.reader(topic)) as reader:
        while patience.watch(lag(position, end)):
            batch = reader.read(position, 4_096, wait=0.5)
            position = batch.position
            progress(f"Checking {topic}", total - lag(position, end), total)
            yield batch
