"""The log on Apache Kafka, through kafka-python."""

import logging
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from typing import Any

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, OffsetAndMetadata, TopicPartition
from kafka.admin import ConfigResource, ConfigResourceType, OffsetSpec
from kafka.errors import KafkaError, NoError, OffsetOutOfRangeError, TopicAlreadyExistsError

from solar_stream.config import KafkaSettings
from solar_stream.errors import InputError, StoreError, UnavailableError
from solar_stream.log.interface import Batch, Entry, Message, Position, Topic

_logger = logging.getLogger(__name__)

_IN_FLIGHT = 2_000  # The producer has no back-pressure of its own.
_FOREVER = str(2**62)  # The broker adds this to a timestamp, so it must leave room in 64 bits.
_METADATA_SECONDS = 5


@contextmanager
def _errors(settings: KafkaSettings, doing: str) -> Iterator[None]:
    try:
        yield
    except (KafkaError, OSError) as error:
        cause = " ".join(str(error).split())
        raise UnavailableError(f"cannot {doing} Kafka at {settings.servers}: {cause}") from error


def _client_options(settings: KafkaSettings) -> dict[str, Any]:
    timeout = int(settings.timeout_seconds * 1000)
    return {
        "bootstrap_servers": settings.servers.split(","),
        "client_id": "solar-stream",
        "bootstrap_timeout_ms": timeout,
        "request_timeout_ms": timeout,
        "reconnect_backoff_max_ms": 2_000,
        "metadata_max_age_ms": _METADATA_SECONDS * 1000,
    }


def prepare_topics(settings: KafkaSettings) -> list[str]:
    """Create the topics so that nothing expires. Returns warnings about those that existed."""
    wanted = {
        settings.products_topic: (
            1,
            {"cleanup.policy": "compact", "delete.retention.ms": _FOREVER},
        ),
        settings.events_topic: (
            settings.partitions,
            {
                "cleanup.policy": "delete",
                "retention.ms": "-1",
                "retention.bytes": "-1",
                "message.timestamp.type": "LogAppendTime",
            },
        ),
    }
    warnings: list[str] = []
    with (
        _errors(settings, "reach"),
        closing(KafkaAdminClient(**_client_options(settings))) as admin,
    ):
        existing = set(admin.list_topics())
        for name, (partitions, configs) in wanted.items():
            if name not in existing:
                topic = {
                    "num_partitions": partitions,
                    "replication_factor": settings.replication or -1,
                    "configs": configs,
                }
                try:
                    admin.create_topics({name: topic}, wait_for_metadata=True)
                    continue
                except TopicAlreadyExistsError:
                    pass
            warnings += _inspect(admin, name, products=name == settings.products_topic)
    return warnings


def _inspect(admin: KafkaAdminClient, name: str, *, products: bool) -> Iterator[str]:
    partitions = len(admin.describe_topics([name])[0]["partitions"])
    if products and partitions != 1:
        raise InputError(
            f"the products topic {name} has {partitions} partitions, and needs exactly 1 so that "
            "changes have one order. Name another with --set kafka.products_topic=NAME."
        )
    resource = ConfigResource(ConfigResourceType.TOPIC, name)
    described = admin.describe_configs([resource], config_filter="all")["topic"][name]
    config = {key: entry["value"] for key, entry in described.items()}
    policy = config["cleanup.policy"]
    limited = (config["retention.ms"], config["retention.bytes"]) != ("-1", "-1")
    if "delete" in policy and limited:
        yield (
            f"records in the topic {name} expire, so a view that starts late will miss them. "
            "Set its retention.ms and retention.bytes to -1."
        )
    if "compact" in policy and not products:
        yield f"the topic {name} is compacted, which drops events. Set cleanup.policy=delete."
    if "compact" in policy and products and int(config["delete.retention.ms"]) < 10**12:
        yield (
            f"tombstones in the topic {name} expire, so an index that was stopped may miss "
            f"removals. Set its delete.retention.ms to {_FOREVER}."
        )


class KafkaLog:
    """Connects on first use, so that a server can start and search while Kafka is down."""

    def __init__(self, settings: KafkaSettings) -> None:
        self.settings = settings
        self._names = {"products": settings.products_topic, "events": settings.events_topic}
        self._connecting = threading.Lock()
        self._clients: dict[type, Any] = {}
        self._checked: set[Topic] = set()

    def _client(self, kind: type, **options: Any) -> Any:
        if kind not in self._clients:
            # Connecting can take the whole timeout, so callers don't queue up behind a lock for it.
            client = kind(**_client_options(self.settings), **options)
            with self._connecting:
                kept = self._clients.setdefault(kind, client)
            if kept is not client:
                client.close()
        return self._clients[kind]

    def partitions(self, topic: Topic) -> list[TopicPartition]:
        """Asked through the admin client, because the others would create a missing topic."""
        name = self._names[topic]
        with _errors(self.settings, "reach"):
            admin = self._client(KafkaAdminClient)
            found = admin.describe_topics([name])[0]["partitions"]
            if not found and name not in admin.list_topics():
                raise StoreError(f"the topic {name} does not exist on {self.settings.servers}.")
        if not found:
            raise UnavailableError(f"the topic {name} has no partitions ready yet.")
        return [TopicPartition(name, partition["partition_index"]) for partition in found]

    def append(self, topic: Topic, messages: Sequence[Message]) -> Position:
        if topic not in self._checked:
            self.partitions(topic)
            self._checked.add(topic)
        timeout = self.settings.timeout_seconds
        position: dict[int, int] = {}
        with _errors(self.settings, "write to"):
            producer = self._client(
                KafkaProducer,
                max_block_ms=int(timeout * 1000),
                delivery_timeout_ms=int(timeout * 1000) + 100,
                batch_size=1 << 18,
                linger_ms=2,
            )
            for start in range(0, len(messages), _IN_FLIGHT):
                sent = [
                    producer.send(self._names[topic], key=key, value=value)
                    for key, value in messages[start : start + _IN_FLIGHT]
                ]
                for future in sent:  # flush() returns normally even when every send failed.
                    stored = future.get(timeout=timeout + 1)
                    end = max(stored.offset + 1, position.get(stored.partition, 0))
                    position[stored.partition] = end
        return position

    def end(self, topic: Topic) -> Position:
        wanted = dict.fromkeys(self.partitions(topic), OffsetSpec.LATEST)
        with _errors(self.settings, "reach"):
            ends = self._client(KafkaAdminClient).list_partition_offsets(wanted, "read_committed")
        return {partition.partition: found.offset for partition, found in ends.items()}

    def reader(self, topic: Topic) -> "_Reader":
        return _Reader(self, topic)

    def announce(self, group: str, position: Position) -> None:
        group = f"{self.settings.group_prefix}.{group}"
        offsets = {
            TopicPartition(self._names["events"], partition): OffsetAndMetadata(offset, "", -1)
            for partition, offset in position.items()
        }
        try:
            results = self._client(KafkaAdminClient).alter_group_offsets(group, offsets)
            refusals = {error.__name__ for error in results.values() if error is not NoError}
        except (KafkaError, OSError) as error:
            refusals = {str(error)}
        if refusals:
            _logger.warning(
                "Kafka refused the offsets of the group %s (%s), so its tools show an old lag. "
                "The checkpoint is safe.",
                group,
                ", ".join(sorted(refusals)),
            )

    def close(self) -> None:
        while self._clients:
            self._clients.popitem()[1].close()


class _Reader:
    """Assigns itself every partition. Positions come from the caller, never from a group."""

    def __init__(self, log: KafkaLog, topic: Topic) -> None:
        self._log = log
        self._topic: Topic = topic
        self._consumer: Any = None
        self._next: dict[TopicPartition, int | None] = {}
        self._look_again = 0.0

    def read(self, position: Position, limit: int, wait: float) -> Batch:
        with _errors(self._log.settings, "read from"):
            self._assign()
            self._seek(position)
            try:
                polled = self._consumer.poll(timeout_ms=wait * 1000, max_records=limit)
            except OffsetOutOfRangeError as error:
                raise StoreError(
                    f"the {self._topic} topic no longer holds the next offset to read "
                    f"({error.args[0]}): its records expired, or it was recreated."
                ) from error
            # The consumer's own position also steps over holes and transaction markers.
            timeout = self._log.settings.timeout_seconds * 1000
            self._next = {p: self._consumer.position(p, timeout) for p in self._next}
        entries = [
            Entry(r.partition, r.offset, r.timestamp / 1000, r.key, r.value)
            for records in polled.values()
            for r in records
        ]
        moved = {p.partition: offset for p, offset in self._next.items() if offset}
        return Batch(entries, {**position, **moved})

    def _assign(self) -> None:
        """Follow new partitions. It also notices an outage, about which poll() stays silent."""
        if time.monotonic() < self._look_again:
            return
        partitions = self._log.partitions(self._topic)
        if self._consumer is None:
            self._consumer = KafkaConsumer(
                **_client_options(self._log.settings),
                enable_auto_commit=False,
                auto_offset_reset="none",
                isolation_level="read_committed",
                fetch_max_wait_ms=200,
            )
        if set(partitions) != self._next.keys():
            self._consumer.assign(partitions)
            self._next = dict.fromkeys(partitions)
        self._look_again = time.monotonic() + _METADATA_SECONDS

    def _seek(self, position: Position) -> None:
        for partition, current in self._next.items():
            wanted = position.get(partition.partition, 0)
            if wanted != current:
                if wanted:
                    self._consumer.seek(partition, wanted)
                else:
                    self._consumer.seek_to_beginning(partition)
            # Unknown until this read succeeds, so that a failure half way seeks again.
            self._next[partition] = None

    def close(self) -> None:
        if self._consumer is not None:
            self._consumer.close()
