"""The log on Apache Kafka, through kafka-python."""

import logging
import time
from collections.abc import Sequence
from typing import Any

from kafka import KafkaConsumer, OffsetAndMetadata, TopicPartition
from kafka.admin import OffsetSpec
from kafka.errors import (
    CoordinatorLoadInProgressError,
    CoordinatorNotAvailableError,
    GroupAuthorizationFailedError,
    NoError,
    NotCoordinatorError,
    OffsetOutOfRangeError,
    TopicAuthorizationFailedError,
)

from solar_stream.config import KafkaSettings
from solar_stream.errors import GapError, UnavailableError
from solar_stream.log import kafka_topics
from solar_stream.log.interface import (
    Batch,
    Entry,
    Message,
    OutOfRangeError,
    Position,
    Topic,
    lag,
)
from solar_stream.log.kafka_clients import METADATA_SECONDS, VARIABLES, Clients

_logger = logging.getLogger(__name__)

_IN_FLIGHT = 2_000  # The producer has no back-pressure of its own.
_CLOCK_SKEW = 300.0
# A new cluster makes its topic of offsets only when it is first asked for a group.
_NO_COORDINATOR_YET = (
    CoordinatorNotAvailableError,
    CoordinatorLoadInProgressError,
    NotCoordinatorError,
)


class KafkaLog:
    """The `Log` on two Kafka topics.

    `variables` is the prefix of the environment variables that hold the credentials.
    """

    def __init__(self, settings: KafkaSettings, variables: str = VARIABLES) -> None:
        self.settings = settings
        self.clients = Clients(settings, variables)
        self._names = {"products": settings.products_topic, "events": settings.events_topic}
        self._checked: set[Topic] = set()

    def _describe(self, topic: Topic) -> dict[str, Any]:
        name = self._names[topic]
        with self.clients.errors("reach"):
            found = kafka_topics.describe(self.clients.admin(), name)
        if found is None:
            raise GapError(
                f"the topic {name} does not exist on {self.settings.servers}. If it was deleted, "
                "`solar-stream accept-gap` makes it again."
            )
        if not found["partitions"]:
            raise UnavailableError(f"the topic {name} has no partitions ready yet.")
        return found

    def right(self, operation: str, topic: Topic) -> str:
        """Name an ACL on a topic."""
        return f"{operation} on the topic {self._names[topic]}"

    def partitions(self, topic: Topic) -> list[TopicPartition]:
        """Return the topic's partitions. Raises GapError if the topic does not exist."""
        found = self._describe(topic)["partitions"]
        return [TopicPartition(self._names[topic], each["partition_index"]) for each in found]

    def identity(self, topic: Topic) -> str:
        """Return the topic's id, or its name on brokers before Kafka 2.8, which give no id."""
        return str(self._describe(topic).get("topic_id") or self._names[topic])

    def tombstone_seconds(self) -> float | None:
        with self.clients.errors("reach"):
            config = kafka_topics.configuration(self.clients.admin(), self._names["products"])
        compacted = config["cleanup.policy"] == "compact"
        return int(config["delete.retention.ms"]) / 1000 if compacted else None

    def append(self, topic: Topic, messages: Sequence[Message]) -> Position:
        if topic not in self._checked:
            self.partitions(topic)
            self._checked.add(topic)
        position: dict[int, int] = {}
        with (
            self.clients.errors("write to", self.right("Write", topic)),
            self.clients.producer() as producer,
        ):
            for start in range(0, len(messages), _IN_FLIGHT):
                sent = [
                    producer.send(self._names[topic], key=key, value=value)
                    for key, value in messages[start : start + _IN_FLIGHT]
                ]
                for future in sent:  # flush() returns normally even when every send failed.
                    stored = future.get(timeout=self.settings.timeout_seconds + 1)
                    end = max(stored.offset + 1, position.get(stored.partition, 0))
                    position[stored.partition] = end
        return position

    def broadcast(self, topic: Topic, message: Message) -> Position:
        partitions = self.partitions(topic)
        with (
            self.clients.errors("write to", self.right("Write", topic)),
            self.clients.producer() as producer,
        ):
            sent = [
                producer.send(name, key=message.key, value=message.value, partition=partition)
                for name, partition in partitions
            ]
            stored = [future.get(timeout=self.settings.timeout_seconds + 1) for future in sent]
        return {each.partition: each.offset + 1 for each in stored}

    def start(self, topic: Topic) -> Position:
        return self._offsets(topic, OffsetSpec.EARLIEST)

    def end(self, topic: Topic) -> Position:
        return self._offsets(topic, OffsetSpec.LATEST)

    def position_at(self, topic: Topic, time: float) -> Position:
        end, found = self.end(topic), self._offsets(topic, max(0, int(time * 1000)))
        return {p: found[p] if found.get(p, -1) >= 0 else offset for p, offset in end.items()}

    def held_back(self, topic: Topic) -> str:
        end, stable = self.end(topic), self._offsets(topic, OffsetSpec.LATEST, "read_committed")
        if not (waiting := lag(stable, end)):
            return ""
        partition = min(p for p in end if stable.get(p, 0) < end[p])
        return (
            f"another producer's open transaction holds back {waiting:,} records of the topic "
            f"{self._names[topic]}, from offset {stable[partition]:,} of partition {partition}. "
            "They are read once it ends. If it hangs, `kafka-transactions.sh` finds and aborts it."
        )

    def _offsets(self, topic: Topic, spec: object, isolation: str = "read_uncommitted") -> Position:
        """By default they cover the records behind an open transaction, which readers must await:
        our own acknowledged writes may be among them."""
        wanted = dict.fromkeys(self.partitions(topic), spec)
        with self.clients.errors("reach"):
            offsets = self.clients.admin().list_partition_offsets(wanted, isolation)
        return {partition.partition: found.offset for partition, found in offsets.items()}

    def reader(self, topic: Topic) -> "_Reader":
        return _Reader(self, topic)

    def announce(self, group: str, position: Position) -> None:
        """Commit the position as a consumer group's offsets, so that Kafka's tools show the lag.

        A failure is only logged.
        """
        group = f"{self.settings.group_prefix}.{group}"
        offsets = {
            TopicPartition(self._names["events"], partition): OffsetAndMetadata(offset, "", -1)
            for partition, offset in position.items()
        }
        causes = {
            GroupAuthorizationFailedError: f"this user lacks Read on the group {group}",
            TopicAuthorizationFailedError: f"this user lacks {self.right('Read', 'events')}",
        }
        try:
            with self.clients.errors("reach", f"Read on the group {group}"):
                results = self.clients.admin().alter_group_offsets(group, offsets)
            refusals = {causes.get(e, e.__name__) for e in results.values() if e is not NoError}
        except UnavailableError as error:
            refusals = {str(error)}
        if refusals:
            _logger.warning(
                "Kafka refused the offsets of the group %s (%s), so its tools show an old lag. "
                "The checkpoint is safe.",
                group,
                ", ".join(sorted(refusals)),
            )

    def announced(self, group: str) -> Position:
        """Return the position that `announce` last committed. Only a bridge reads it back."""
        group, wanted = f"{self.settings.group_prefix}.{group}", self.partitions("events")
        deadline = time.monotonic() + self.settings.timeout_seconds
        with self.clients.errors("reach", f"Read on the group {group}"):
            while True:
                try:
                    found = self.clients.admin().list_group_offsets({group: wanted})[group]
                    return {
                        each.partition: at.offset for each, at in found.items() if at.offset >= 0
                    }
                except _NO_COORDINATOR_YET:
                    if time.monotonic() >= deadline:
                        raise
                    time.sleep(0.1)

    def close(self) -> None:
        self.clients.close()


class _Reader:
    """Reads every partition of a topic. Positions come from the caller, never from a group."""

    def __init__(self, log: KafkaLog, topic: Topic) -> None:
        self._log = log
        self._topic: Topic = topic
        self._consumer: Any = None
        self._next: dict[TopicPartition, int | None] = {}
        self._look_again = 0.0

    def read(self, position: Position, limit: int, wait: float) -> Batch:
        with self._log.clients.errors("read from", self._log.right("Read", self._topic)):
            self._assign()
            self._seek(position)
            try:
                polled = self._consumer.poll(timeout_ms=wait * 1000, max_records=limit)
            except OffsetOutOfRangeError as error:
                raise OutOfRangeError(
                    f"the {self._topic} topic has no such offset: {error.args[0]}"
                ) from error
            # The consumer's own position also steps over holes and transaction markers.
            timeout = self._log.settings.timeout_seconds * 1000
            self._next = {p: self._consumer.position(p, timeout) for p in self._next}
        # Unless the topic stamps them, times are the producer's. One in the far future would decay
        # every count to nothing.
        latest = time.time() + _CLOCK_SKEW
        entries = [
            Entry(r.partition, r.offset, min(max(r.timestamp / 1000, 0.0), latest), r.key, r.value)
            for records in polled.values()
            for r in records
        ]
        moved = {p.partition: offset for p, offset in self._next.items() if offset}
        return Batch(entries, {**position, **moved})

    def _assign(self) -> None:
        """Assign any new partitions, every few seconds.

        The lookup also detects an outage, which poll() does not report.
        """
        if time.monotonic() < self._look_again:
            return
        partitions = self._log.partitions(self._topic)
        if self._consumer is None:
            self._consumer = KafkaConsumer(
                **self._log.clients.options(),
                enable_auto_commit=False,
                auto_offset_reset="none",
                isolation_level="read_committed",
                fetch_max_wait_ms=200,
            )
        if set(partitions) != self._next.keys():
            self._consumer.assign(partitions)
            self._next = dict.fromkeys(partitions)
        self._look_again = time.monotonic() + METADATA_SECONDS

    def _seek(self, position: Position) -> None:
        for partition, current in self._next.items():
            wanted = position.get(partition.partition, 0)
            if wanted != current:
                self._consumer.seek(partition, wanted)
            # Unknown until this read succeeds, so that a failure half way seeks again.
            self._next[partition] = None

    def close(self) -> None:
        if self._consumer is not None:
            self._consumer.close()
