"""The log: the one source of truth, on Kafka or embedded in LMDB.

Read `interface` first; `kafka` and `embedded` implement it. Views, which are the indexes and models
derived from the log, read it through `continuity`. Those that read events keep their place with a
`cursor`.
"""

from pathlib import Path

from solar_stream.config import KafkaSettings
from solar_stream.log.interface import Log


def open_log(folder: Path, kafka: KafkaSettings) -> Log:
    """Open the Kafka log if servers are set, or else the embedded log in the folder."""
    if kafka.servers:
        from solar_stream.log.kafka import KafkaLog

        return KafkaLog(kafka)
    from solar_stream.log.embedded import EmbeddedLog

    return EmbeddedLog(folder)
