"""Creating the topics, and checking those that someone else made."""

from collections.abc import Iterator
from contextlib import closing, suppress

from kafka import KafkaAdminClient
from kafka.admin import ConfigResource, ConfigResourceType
from kafka.errors import TopicAlreadyExistsError

from solar_stream.config import KafkaSettings
from solar_stream.errors import InputError
from solar_stream.log.kafka_clients import Clients

_FOREVER = str(2**62)  # The broker adds this to a timestamp, so it must leave room in 64 bits.
_PRODUCTS = {"cleanup.policy": "compact", "delete.retention.ms": _FOREVER}
_EVENTS = {"cleanup.policy": "delete", "retention.ms": "-1", "retention.bytes": "-1"}
_EVENTS["message.timestamp.type"] = "LogAppendTime"


def prepare_topics(settings: KafkaSettings) -> list[str]:
    """Create any missing topic so that its records never expire.

    Returns warnings about the settings of topics that already existed.
    """
    partitions = {settings.products_topic: 1, settings.events_topic: settings.partitions}
    wanted = {settings.products_topic: _PRODUCTS, settings.events_topic: _EVENTS}
    warnings: list[str] = []
    with closing(Clients(settings)) as clients, clients.errors("reach"):
        admin = clients.admin()
        existing = set(admin.list_topics())
        copies = settings.replication or min(3, len(admin.describe_cluster()["brokers"]))
        # With three copies, a write is acknowledged only once two brokers have it.
        durable = {"min.insync.replicas": "2"} if copies >= 3 else {}
        for name, configs in wanted.items():
            if name not in existing:
                topic = {"num_partitions": partitions[name], "replication_factor": copies}
                with suppress(TopicAlreadyExistsError):
                    created = {name: {**topic, "configs": configs | durable}}
                    admin.create_topics(created, wait_for_metadata=True)
                    continue
            warnings += _inspect(admin, name, products=name == settings.products_topic)
    return warnings


def _inspect(admin: KafkaAdminClient, name: str, *, products: bool) -> Iterator[str]:
    partitions = len(admin.describe_topics([name])[0]["partitions"])
    if products and partitions != 1:
        raise InputError(
            f"the products topic {name} has {partitions} partitions, and needs exactly 1 so that "
            "changes have one order. Name another with --set kafka.products_topic=NAME."
        )
    config = configuration(admin, name)
    policy = config["cleanup.policy"]
    limited = (config["retention.ms"], config["retention.bytes"]) != ("-1", "-1")
    if "delete" in policy and limited:
        yield (
            f"records in the topic {name} expire, so a view that falls behind will miss them. "
            "Set its retention.ms and retention.bytes to -1."
        )
    if "compact" in policy and not products:
        yield f"the topic {name} is compacted, which drops events. Set cleanup.policy=delete."
    if "compact" in policy and products and int(config["delete.retention.ms"]) < 10**12:
        yield (
            f"tombstones in the topic {name} expire, so an index that was stopped for longer "
            f"has to read the whole topic again. Set its delete.retention.ms to {_FOREVER}."
        )


def configuration(admin: KafkaAdminClient, name: str) -> dict[str, str]:
    """Return all the broker's settings for a topic, defaults included."""
    resource = ConfigResource(ConfigResourceType.TOPIC, name)
    described = admin.describe_configs([resource], config_filter="all")["topic"][name]
    return {key: entry["value"] for key, entry in described.items()}
