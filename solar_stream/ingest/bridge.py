"""Reads topics that someone else owns, and writes their clicks to our log exactly once."""

import logging
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace

from solar_stream.checkpoints.series import Series
from solar_stream.config import KafkaSettings
from solar_stream.errors import ConflictError, GapError, InputError
from solar_stream.formats.click_rows import ClickRows
from solar_stream.formats.columns import RowFilter
from solar_stream.formats.layout import Layout
from solar_stream.formats.logged import LoggedQuery
from solar_stream.formats.reading import FILTERED, LeftOut, tally
from solar_stream.ingest import bridge_state, event_writer, schema_registry
from solar_stream.log import codec
from solar_stream.log.interface import (
    Batch,
    Entry,
    Message,
    OutOfRangeError,
    Position,
    lag,
    position_from_json,
)
from solar_stream.log.kafka import KafkaLog
from solar_stream.log.kafka_clients import VARIABLES
from solar_stream.node import Node
from solar_stream.records import Event
from solar_stream.util import hashing

_logger = logging.getLogger(__name__)

_BATCH = 2_000
_CHORE_SECONDS = 10.0
_PAGE_SECONDS = 30.0  # A page is taken to be whole once no impression has come for this long.
_MOST_WAITING = 5_000_000
_FOREIGN_VARIABLES = "SOLAR_STREAM_BRIDGE_KAFKA_"


@dataclass(frozen=True)
class Upstream:
    """The topics that a bridge reads, and the brokers that hold them."""

    kafka: KafkaSettings
    topics: Sequence[str]
    from_end: bool = False
    """Whether a bridge that has never run begins at the topics' end, and not at their start."""
    accept_gap: bool = False
    """Whether to go on although a topic has lost unread records or was made again."""
    schema_registry: str | None = None
    """The URL of the Schema Registry that has the topics' Avro schemas."""


class _Topic:
    """One upstream topic, read as if it were the events topic of a log."""

    def __init__(self, node: Node, upstream: Upstream, name: str) -> None:
        own = upstream.kafka.servers == node.config.kafka.servers
        if own and name in (node.config.kafka.events_topic, node.config.kafka.products_topic):
            raise InputError(f"{name} is this store's own topic, so a bridge would go in circles.")
        # The store's own credentials are never sent to other brokers.
        variables = VARIABLES if own else _FOREIGN_VARIABLES
        self.name, self.log = name, KafkaLog(replace(upstream.kafka, events_topic=name), variables)
        self.reader = self.log.reader("events")
        self.newest: dict[int, float] = {}
        """The time of the last record read from each partition."""

    def close(self) -> None:
        self.reader.close()
        self.log.close()


class Bridge:
    """Turns the records of upstream topics into events in our log. Call `step` in a loop."""

    def __init__(self, node: Node, upstream: Upstream, layout: Layout) -> None:
        self._node, self._upstream, self._window = node, upstream, layout.window_seconds
        self._parser, self._filter = ClickRows(layout, node.cluster.secret), RowFilter(layout.where)
        self._decoder = schema_registry.Decoder(
            upstream.schema_registry, upstream.kafka.timeout_seconds
        )
        name = f"bridge-{hashing.key(' '.join(sorted(set(upstream.topics)))):016x}"
        self._group = f"{name}.{node.config.store_id[:8]}"
        self._chores_due, self._reported = 0.0, Counter[str]()
        with ExitStack() as opened:
            self._topics = [
                opened.enter_context(closing(_Topic(node, upstream, topic)))
                for topic in dict.fromkeys(upstream.topics)
            ]
            for topic in self._topics:
                try:
                    topic.log.partitions("events")
                except GapError:
                    servers = upstream.kafka.servers
                    raise InputError(f"{servers} has no topic {topic.name}.") from None
            if (claim := node.claim(Series(node.storage, node.cluster, "", name))) is None:
                raise ConflictError("these topics already have a bridge.")
            opened.enter_context(claim)
            path = node.path / bridge_state.FOLDER / f"{name}.sqlite"
            self._state = bridge_state.BridgeState(path, self._window)
            opened.callback(self._state.close)
            for topic in self._topics:
                self._begin(topic)
            self._opened = opened.pop_all()

    def _position(self, topic: _Topic) -> Position:
        return position_from_json(self._state.get(f"{topic.name} position", {}))

    def _begin(self, topic: _Topic) -> None:
        """Decide and store where to start reading a topic.

        If the consumer group's offsets are further on than ours, a bridge on another host has read
        that far.
        """
        log, state = topic.log, self._state
        identity, start, end = log.identity("events"), log.start("events"), log.end("events")
        position, known = self._position(topic), state.get(f"{topic.name} identity")
        committed = log.announced(self._group)
        if known is None:
            position = committed or (end if self._upstream.from_end else start)
        elif known != identity and self._upstream.accept_gap:
            position = start
        elif self._node.config.kafka.servers and lag(position, committed):
            position = {**position, **{p: max(n, position.get(p, 0)) for p, n in committed.items()}}
        if self._upstream.accept_gap:
            position = {p: min(max(position.get(p, 0), start[p]), end[p]) for p in end}
        with state.changing():
            state.put(f"{topic.name} position", position)
            if known is None or self._upstream.accept_gap:
                state.put(f"{topic.name} identity", identity)

    def step(self) -> None:
        """Read one batch from each topic, and append its events to the log."""
        self._send()
        if time.monotonic() >= self._chores_due:
            self.chores()
        for topic in self._topics:
            try:
                batch = topic.reader.read(self._position(topic), _BATCH, 0.4 / len(self._topics))
            except OutOfRangeError:
                raise _gap(topic, "has lost records that the bridge had yet to read") from None
            if batch.position != self._position(topic):
                self._take(topic, batch)
                self._send()

    def _send(self) -> None:
        if messages := self._state.outbox():
            event_writer.appender(self._node)(messages)
            self._state.empty_outbox()

    def _take(self, topic: _Topic, batch: Batch) -> None:
        """Turn a batch into events in the outbox.

        The position, the joins, the counts and the outbox change in one transaction.
        """
        state, lookup = self._state, event_writer.ProductLookup(self._node)
        counts, messages, bad = Counter(state.get("counts", {})), list[Message](), ""
        schemaless = 0
        with state.changing():
            for entry in batch.entries:
                try:
                    for event in self._events(entry, lookup):
                        messages.append(_message(event, entry.time, lookup, counts))
                except LeftOut as reason:
                    tally(counts, str(reason))
                except InputError as error:
                    counts["bad records"] += 1
                    bad = f"{topic.name} {entry.partition}:{entry.offset}: {error}"
                    schemaless += isinstance(error, schema_registry.NoSchemaError)
            # That is a wrong flag and no stray record, and going on would lose the whole topic.
            if 0 < schemaless == len(batch.entries) and not counts["events written"]:
                raise InputError(bad)
            state.post(messages)
            state.put("counts", +counts)
            state.put(f"{topic.name} position", batch.position)
        topic.newest |= {entry.partition: entry.time for entry in batch.entries}
        if bad:
            _logger.warning("Passed over bad records. The last, at %s", bad)

    def _events(self, entry: Entry, lookup: event_writer.ProductLookup) -> Iterator[Event]:
        if not isinstance(row := self._decoder.decode(entry.value), dict):
            raise InputError("the record is not an object.")
        row, joiner = {key: row[key] for key in row if isinstance(key, str)}, self._state.joiner
        wanted = self._filter.passes(row)

        # By the time that a waiting row is joined, nothing says whether it had ids or SKUs.
        def resolved(search: LoggedQuery) -> LoggedQuery:
            ids = search.shown and lookup.ids(search.shown, skus=self._parser.skus)
            return search._replace(shown=ids)

        if search := self._parser.search(row):
            search = resolved(search) if wanted else search.without_page()
            yield from map(lookup.resolved, joiner.add_search(search, entry.time))
        if not wanted:
            raise LeftOut(FILTERED)
        logged, skus = self._parser.read(row), self._parser.skus
        if logged.search is None:
            yield from (lookup.resolved(event, skus=skus) for event in logged.events)
            return
        clicks = [c._replace(products=lookup.ids(c.products, skus=skus)) for c in logged.clicks]
        logged = logged._replace(search=resolved(logged.search), clicks=clicks)
        yield from map(lookup.resolved, joiner.events(logged, entry.time))

    def chores(self) -> None:
        """Check the topics, announce the positions, close pages, expire joins and log the counts.

        Pages and expiry go by the time of the partition that is furthest behind, so that reading a
        backlog unevenly never separates a click or an impression from its search.
        """
        self._send()
        now, state = time.time(), self._state
        for topic in self._topics:
            if topic.log.identity("events") != state.get(f"{topic.name} identity"):
                raise _gap(topic, "was deleted and made again")
            position = self._position(topic)
            behind = [p for p, end in topic.log.end("events").items() if position.get(p, 0) < end]
            now = min([now, *(topic.newest.get(partition, 0.0) for partition in behind)])
            if position:
                topic.log.announce(self._group, position)
        lookup = event_writer.ProductLookup(self._node)
        with state.changing():
            counts = Counter(state.get("counts", {}))
            for page in state.joiner.close_pages(now - min(_PAGE_SECONDS, self._window)):
                try:
                    state.post([_message(page, now, lookup, counts)])
                except InputError:
                    counts["bad records"] += 1
            counts.update(dict(state.joiner.expire(now - self._window, _MOST_WAITING)))
            state.put("counts", counts)
        self._send()
        if counts != self._reported:
            said = "; ".join(f"{what}: {count:,}" for what, count in counts.items())
            _logger.info("So far, %s", said, extra={"facts": {"counts": dict(counts)}})
        self._reported, self._chores_due = counts, time.monotonic() + _CHORE_SECONDS

    def close(self) -> None:
        self._opened.close()


def _message(
    event: Event, time: float, lookup: event_writer.ProductLookup, counts: Counter[str]
) -> Message:
    """Encode an event for the outbox, with `time` unless it has its own, and count it."""
    ours = replace(event, source=None, seq=None, time=event.time or time)
    message = codec.encode_event(ours, leave_room=True)
    counts["events written"] += 1
    if event.products and not lookup.knows(event):
        counts["events that name no known product"] += 1
    return message


def _gap(topic: _Topic, what: str) -> GapError:
    return GapError(f"the topic {topic.name} {what}. To go on, start it with --accept-gap.")
