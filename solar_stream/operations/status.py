"""Where each view stands against the log, and what an operator should know."""

import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

from solar_stream.checkpoints.series import Checkpoint
from solar_stream.errors import GapError, StoreError, UnavailableError, shown
from solar_stream.index.clicks.caps import Flood
from solar_stream.log.cursor import Cursor
from solar_stream.log.interface import Position, Topic, furthest, lag
from solar_stream.node import Node, encoding
from solar_stream.training.builds import schedule


@dataclass(frozen=True)
class ChunkStatus:
    """One of SOLAR's networks, as of its newest checkpoint."""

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
    worker: str
    """The host where its trainer runs. Empty if it has none."""
    accuracy: float
    """How often its top bucket was right for recent events, just before it learnt them."""


@dataclass(frozen=True)
class BuildStatus:
    """A built matcher, as of its newest build. The figures are 0 before the first."""

    matcher: str
    generation: int
    checkpoint_time: float
    events: int
    """How many events it was built from."""
    lag: int
    """Records that the events log has gained since."""
    products: int
    bytes: int
    """The build's size. It takes that much disk, and as much memory on each host that serves it."""
    seconds: float
    """How long it took to build."""
    worker: str
    """The host that is building it at this moment, if any."""


@dataclass(frozen=True)
class RankerCheck:
    """How the ranker did in its last check, by mean nDCG@10 on queries that it was not fitted to.
    The figures are 0 before the first."""

    queries: int = 0
    serving: float = 0.0
    """With the weights that were published."""
    previous: float = 0.0
    """With those that served until then."""
    words: float = 0.0
    """With words alone."""


@dataclass(frozen=True)
class Status:
    """How far the index and the models have got through the log, and what needs attention."""

    products: int
    events: int
    """The events in the log, less those found to be bad, repeated or rolled back."""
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
    """How many queries the ranker's weights were last chosen on."""
    chunks: list[ChunkStatus]
    """Empty while the checkpoints are not available."""
    sized_for: int
    """The number of products that the model was chosen for."""
    skipped_events: int
    """Events that were rolled back."""
    missed_events: int
    """Events that were gone from the log before they were counted."""
    log_available: bool
    """If the log is not available, lags are measured against the view that has got furthest."""
    checkpoints_available: bool
    gap: bool
    """Whether a view is held up by records that the log has lost."""
    sampled_events: int
    """The size of a sample of recent events, which is at most 1,000."""
    unknown_share: float
    """The share of the sampled events that name no product in the catalog."""
    builds: list[BuildStatus]
    """One for each built matcher that is on. Empty while the checkpoints are not available."""
    warnings: list[str]
    """One line for each thing that needs an operator's attention."""
    ranker_check: RankerCheck = field(default_factory=RankerCheck)
    floods: list[Flood] = field(default_factory=list)
    """Each product, query or user that had far more than its share of the last day's events."""
    language: str = ""
    """That of the store's analyzer, or "format 1" if it has yet to be given one."""
    encoder: str = ""
    """The semantic matcher's model. Empty if that is switched off."""
    vectors_lag: int = 0
    """Products that have yet to be encoded on this host. Their words find them meanwhile."""


def status_of(node: Node) -> Status:
    """Report how far each view lags the log. An outage of the log or of the checkpoint storage
    becomes a warning, not an error."""
    # Views are read before the log's end, so that none can seem to be past it.
    warnings: list[str] = []
    try:
        checkpoints, chunks, ranker = _read_checkpoints(node)
        built = [(s.name, s.latest(), node.claims.worker(s)) for s in node.model.builds.values()]
    except (UnavailableError, StoreError) as error:
        checkpoints, chunks, ranker, built = [], [], None, []
        warnings.append(str(error))
    with node.clicks.db.read() as txn:
        counted, sample = node.clicks.cursor(txn), node.clicks.sample(txn)
        floods = node.clicks.floods(txn, time.time())
    with node.catalog.db.read() as txn:
        products, indexed = node.catalog.size(txn), node.catalog.position_in(txn)
        known = node.catalog.present(txn, list({id_ for ids in sample for id_ in ids})).keys()
        if node.cluster.encoder and (problem := node.catalog.vectors.problem(txn)):
            warnings.append(f"{problem} Search goes on without it.")
    learnt = [checkpoint.cursor.position if checkpoint else {} for checkpoint in checkpoints]
    views: dict[Topic, list[Position]] = {
        "products": [indexed],
        "events": [counted.position, *learnt],
    }
    ends = {topic: furthest(positions) for topic, positions in views.items()}
    available, gap = True, False
    for topic, positions in views.items():
        try:
            start, ends[topic] = node.log.start(topic), node.log.end(topic)
            for position in positions:
                node.log.past_gaps(topic, position, start, ends[topic])
            if lag(furthest(positions), ends[topic]) and (cause := node.log.raw.held_back(topic)):
                warnings.append(cause)
        except (GapError, UnavailableError) as error:
            warnings.append(str(error))
            if isinstance(error, UnavailableError):
                available = False
                break
            gap = True
    with suppress(GapError, UnavailableError):
        for name, latest, worker in built if available else ():
            warnings += [] if worker else _build_warnings(node, name, latest, ends)
    events_lag = lag(counted.position, ends["events"])
    chunks = [
        replace(chunk, lag=chunk.lag + lag(position, ends["events"]))
        for chunk, position in zip(chunks, learnt, strict=True)
    ]
    return Status(
        products=products,
        events=counted.events + events_lag,
        duplicate_events=counted.duplicates,
        rejected_products=node.catalog.rejected_count(),
        rejected_events=counted.rejected,
        products_lag=lag(indexed, ends["products"]),
        events_lag=events_lag,
        log="kafka" if node.config.kafka.servers else "embedded",
        model=node.config.model_id,
        ranker_examples=ranker.info["examples"] if ranker else 0,
        chunks=chunks,
        sized_for=node.config.products,
        skipped_events=counted.skipped,
        missed_events=counted.missed,
        log_available=available,
        checkpoints_available=bool(chunks),
        gap=gap,
        sampled_events=len(sample),
        unknown_share=sum(map(known.isdisjoint, sample)) / max(len(sample), 1),
        builds=[_build(*each, ends["events"]) for each in built],
        warnings=[
            *dict.fromkeys(warnings),
            *_warnings(node, products, chunks),
            *map(_flood_warning, floods),
        ],
        ranker_check=RankerCheck(**ranker.info.get("check", {}) if ranker else {}),
        floods=floods,
        language=node.config.language,
        encoder=node.cluster.encoder,
        vectors_lag=encoding.lag(node),
    )


def _flood_warning(flood: Flood) -> str:
    return (
        f"a flood: the {flood.kind} {shown(flood.name)} has had {flood.events:,} events more than "
        f"its share. If they are not real, `solar-stream rollback --{flood.kind}` undoes them."
    )


def _read_checkpoints(
    node: Node,
) -> tuple[list[Checkpoint | None], list[ChunkStatus], Checkpoint | None]:
    node.refresh(now=True)
    model = node.model
    checkpoints = [series.latest() for series in model.chunks]
    cursors = {chunk: found.cursor for chunk, found in enumerate(checkpoints) if found}
    serving = cursors.keys() - node.left_out(model, cursors)
    chunks = [
        _chunk(chunk, found, chunk in serving, node.claims.worker(model.chunks[chunk]))
        for chunk, found in enumerate(checkpoints)
    ]
    return checkpoints, chunks, model.ranker.latest()


def _chunk(chunk: int, checkpoint: Checkpoint | None, serving: bool, worker: str) -> ChunkStatus:
    """Describe one chunk. Its lag counts only withheld events; the caller adds those that it has
    yet to read."""
    cursor, info = (checkpoint.cursor, checkpoint.info) if checkpoint else (Cursor(), {})
    return ChunkStatus(
        chunk=chunk,
        events_learnt=cursor.events - info.get("withheld", 0),
        lag=info.get("withheld", 0),
        replays_pending=info.get("owed", 0),
        generation=checkpoint.generation if checkpoint else 0,
        checkpoint_time=checkpoint.written if checkpoint else 0.0,
        serving=serving,
        worker=worker,
        accuracy=info.get("right", 0.0) / (info.get("tested") or 1),
    )


def _build(name: str, latest: Checkpoint | None, worker: str, end: Position) -> BuildStatus:
    cursor, info = (latest.cursor, latest.info) if latest else (Cursor(), {})
    return BuildStatus(
        matcher=name,
        generation=latest.generation if latest else 0,
        checkpoint_time=latest.written if latest else 0.0,
        events=cursor.events,
        lag=lag(cursor.position, end),
        products=info.get("products", 0),
        bytes=info.get("bytes", 0),
        seconds=info.get("seconds", 0.0),
        worker=worker,
    )


def _build_warnings(
    node: Node, name: str, latest: Checkpoint | None, ends: schedule.Ends
) -> Iterator[str]:
    late = time.time() - 2 * node.config.builder.seconds - 60
    if latest and schedule.log_too_short(node, latest, ends["events"]):
        yield (
            f"{name} keeps its last build, as the log holds under half of the events that it had. "
            "If that is to stay so, lower builder.events to what the log holds."
        )
    elif (not latest or latest.written < late) and schedule.outdated(node, name, latest, ends):
        how = "`solar-stream train` or `worker builder` makes one"
        yield (
            f"{name} is overdue for a build. {how}."
            if latest
            else f"{name} has no build yet. {how}, once there is a title or an event to learn."
        )


def _warnings(node: Node, products: int, chunks: Sequence[ChunkStatus]) -> Iterator[str]:
    try:
        node.check_declared()
    except StoreError as error:
        yield str(error)
    if products > node.config.products:
        yield (
            f"the catalog has outgrown the {node.config.products:,} products that the model was "
            "sized for. `solar-stream rebuild` trains a larger one."
        )
    idle = [chunk for chunk in chunks if not chunk.worker]
    if idle and (len(idle) < len(chunks) or any(chunk.lag for chunk in idle)):
        numbers = ", ".join(str(chunk.chunk) for chunk in idle)
        subject = f"chunk {numbers} has" if len(idle) == 1 else f"chunks {numbers} have"
        yield f"{subject} no worker. `solar-stream up` or `worker trainer` starts one."
