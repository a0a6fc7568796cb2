"""The log: the one source of truth, on Kafka or embedded in LMDB."""

from pathlib import Path

from solar_stream.config import KafkaSettings
from solar_stream.log.interface import Log


def open_log(folder: Path, kafka: KafkaSettings) -> Log:
    """The Kafka log if servers are set, or else the embedded log in the folder."""
    if kafka.servers:
        from solar_stream.log.kafka import KafkaLog

        return KafkaLog(kafka)
    from solar_stream.log.embedded import EmbeddedLog

    return EmbeddedLog(folder)
