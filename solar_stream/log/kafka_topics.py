"""Creating the topics, and checking those that someone else made."""

import re
from collections.abc import Iterator
from contextlib import closing, suppress
from typing import Any

from kafka import KafkaAdminClient
from kafka.admin import ConfigResource, ConfigResourceType
from kafka.errors import (
    InvalidConfigurationError,
    InvalidReplicationFactorError,
    PolicyViolationError,
    TopicAlreadyExistsError,
    TopicAuthorizationFailedError,
)

from solar_stream.config import KafkaSettings
from solar_stream.errors import InputError, UnavailableError
from solar_stream.log.kafka_clients import Clients, denied

_TOMBSTONE_MS = 60_566_400_000  # Nearly two years, which is the most that Confluent Cloud allows.
_PRODUCTS = {"cleanup.policy": "compact", "delete.retention.ms": str(_TOMBSTONE_MS)}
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
        copies = settings.replication or min(3, len(admin.describe_cluster()["brokers"]))
        # With three copies, a write is acknowledged only once two brokers have it.
        durable = {"min.insync.replicas": "2"} if copies >= 3 else {}
        for name, configs in wanted.items():
            if describe(admin, name) is None:
                topic = {"num_partitions": partitions[name], "replication_factor": copies}
                with suppress(TopicAlreadyExistsError):
                    _create(admin, name, topic, configs | durable)
                    continue
            warnings += _inspect(admin, name, products=name == settings.products_topic)
    return warnings


def _create(
    admin: KafkaAdminClient, name: str, shape: dict[str, int], configs: dict[str, str]
) -> None:
    asked = ", ".join(f"{key}={value}" for key, value in (shape | configs).items())
    try:
        admin.create_topics({name: {**shape, "configs": configs}}, wait_for_metadata=True)
    except TopicAuthorizationFailedError:
        raise InputError(
            f"Kafka denies this user Create on the topic {name}. Add that ACL, or create the topic "
            f"yourself with {asked}."
        ) from None
    except (
        PolicyViolationError,
        InvalidConfigurationError,
        InvalidReplicationFactorError,
    ) as error:
        raise InputError(
            f"Kafka refuses to create the topic {name} with {asked}: {_reason(error)} Create it "
            "yourself with the nearest settings that are allowed, and run this again."
        ) from None


def _reason(error: Exception) -> str:
    """Return the broker's own words, which kafka-python buries in a dump of the response."""
    said = re.search(r"error_message=(['\"])(.*?)\1[,)]", str(error))
    return f"{(said[2] if said else type(error).__name__).rstrip('.')}."


def _inspect(admin: KafkaAdminClient, name: str, *, products: bool) -> Iterator[str]:
    partitions = len(admin.describe_topics([name])[0]["partitions"])
    if products and partitions != 1:
        raise InputError(
            f"the products topic {name} has {partitions} partitions, and needs exactly 1 so that "
            "changes have one order. Name another with --set kafka.products_topic=NAME."
        )
    try:
        config = configuration(admin, name)
    except UnavailableError as error:
        yield f"the topic's settings were not checked: {error}"
        return
    policy = config["cleanup.policy"]
    limited = (config["retention.ms"], config["retention.bytes"]) != ("-1", "-1")
    if "delete" in policy and limited:
        yield (
            f"records in the topic {name} expire, so a view that falls behind will miss them. "
            "Set its retention.ms and retention.bytes to -1."
        )
    if "compact" in policy and not products:
        yield f"the topic {name} is compacted, which drops events. Set cleanup.policy=delete."
    if "compact" in policy and products and int(config["delete.retention.ms"]) < _TOMBSTONE_MS:
        yield (
            f"tombstones in the topic {name} expire, so an index that was stopped for longer "
            f"has to read the whole topic again. Set its delete.retention.ms to {_TOMBSTONE_MS}."
        )


def describe(admin: KafkaAdminClient, name: str) -> dict[str, Any] | None:
    """Return a topic's metadata, or None if it does not exist. Other clients would create it."""
    found: dict[str, Any] = admin.describe_topics([name])[0]
    if found["error_code"] == TopicAuthorizationFailedError.errno:
        raise denied(f"Describe on the topic {name}, which comes with Read or Write")
    return found if found["partitions"] or name in admin.list_topics() else None


def configuration(admin: KafkaAdminClient, name: str) -> dict[str, str]:
    """Return all the broker's settings for a topic, defaults included."""
    resource = ConfigResource(ConfigResourceType.TOPIC, name)
    described = admin.describe_configs([resource], config_filter="all")["topic"][name]
    if not described:  # kafka-python drops the error's code.
        raise denied(f"DescribeConfigs on the topic {name}")
    return {key: entry["value"] for key, entry in described.items()}
