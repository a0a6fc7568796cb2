"""Where each view stands against the log."""

from dataclasses import dataclass

from solar_stream.checkpoints.series import Checkpoint
from solar_stream.checkpoints.staleness import far_behind
from solar_stream.home import Home
from solar_stream.log.cursor import Cursor
from solar_stream.log.interface import Position, lag


@dataclass(frozen=True)
class ChunkStatus:
    """A chunk as of its newest checkpoint."""

    chunk: int
    events_learnt: int
    """Each event counts once, however often it was replayed."""
    lag: int
    """Records in the log that it has yet to learn."""
    replays_pending: int
    generation: int
    """0 before the first checkpoint."""
    checkpoint_time: float
    """Seconds since 1970, or 0."""
    serving: bool
    """False if Search leaves it out, as it has no checkpoint or is far behind."""


@dataclass(frozen=True)
class Status:
    products: int
    events: int
    """In the log, less those that the indexer has found to be bad or repeated."""
    duplicate_events: int
    rejected_products: int
    rejected_events: int
    products_lag: int
    """Catalog changes that the index has yet to apply."""
    events_lag: int
    """Events that the indexer has yet to count."""
    log: str
    """Either "embedded" or "kafka"."""
    model: str
    ranker_examples: int
    """How many events the ranker was last fitted to. Below 100, Search uses its fixed blend."""
    chunks: list[ChunkStatus]


def status_of(home: Home) -> Status:
    # Views are read before the log's end, so that none can seem to be past it.
    checkpoints = [series.latest() for series in home.chunks]
    with home.clicks.db.read() as txn:
        counted = home.clicks.cursor(txn)
    with home.catalog.db.read() as txn:
        products = home.catalog.size(txn)
    products_lag = lag(home.catalog.position(), home.log.end("products"))
    end = home.log.end("events")
    cursors = {chunk: found.cursor for chunk, found in enumerate(checkpoints) if found}
    serving = cursors.keys() - far_behind(cursors, home.config.search.stale_seconds)
    return Status(
        products=products,
        events=counted.events + lag(counted.position, end),
        duplicate_events=counted.duplicates,
        rejected_products=home.catalog.rejected_count(),
        rejected_events=counted.rejected,
        products_lag=products_lag,
        events_lag=lag(counted.position, end),
        log="kafka" if home.config.kafka.servers else "embedded",
        model=home.config.model_id,
        ranker_examples=ranker.info["examples"] if (ranker := home.ranker.latest()) else 0,
        chunks=[_chunk(c, found, end, c in serving) for c, found in enumerate(checkpoints)],
    )


def _chunk(chunk: int, checkpoint: Checkpoint | None, end: Position, serving: bool) -> ChunkStatus:
    cursor = checkpoint.cursor if checkpoint else Cursor()
    withheld = checkpoint.info["withheld"] if checkpoint else 0
    return ChunkStatus(
        chunk=chunk,
        events_learnt=cursor.events - withheld,
        lag=lag(cursor.position, end) + withheld,
        replays_pending=checkpoint.info["owed"] if checkpoint else 0,
        generation=checkpoint.generation if checkpoint else 0,
        checkpoint_time=checkpoint.written if checkpoint else 0.0,
        serving=serving,
    )
