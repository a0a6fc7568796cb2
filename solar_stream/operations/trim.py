"""Deletes the embedded log's old events."""

from typing import NamedTuple

from solar_stream.errors import InputError
from solar_stream.log.embedded import EmbeddedLog
from solar_stream.node import Home
from solar_stream.node import sync as upkeep
from solar_stream.training.builds import schedule as builds
from solar_stream.util import files

BUILDER = "the builder"


class Trimmed(NamedTuple):
    deleted: int
    spared: int
    """Old enough, but still needed."""
    needed_by: str


def trim(home: Home, before: float) -> Trimmed:
    """Never past a view, nor past a kept checkpoint, to which a view may have to fall back."""
    home.check_declared()
    if not isinstance(log := home.log.raw, EmbeddedLog):
        raise InputError("this store's log is on Kafka. Set retention.ms on its events topic.")
    with files.lock(home.path / "locks/history"):
        home.refresh(now=True)
        upkeep.follow(home)
        home.clicks.catch_up(home.log, home.log.end("events"))
        upkeep.checkpoint_clicks(home, now=True)  # So that the index can still be made again.
        ((partition, wanted),) = home.log.position_at("events", before).items()
        needs = {"the click index": home.clicks.position().get(partition, 0)}
        for series in (*home.model.chunks, home.model.clicks):
            offsets = [each.cursor.position.get(partition, 0) for each in series.usable()]
            needs[series.name] = min(offsets, default=0)
        if home.model.builds:  # Each build reads its events afresh.
            needs[BUILDER] = builds.window(home, home.log.end("events")).get(partition, 0)
        slowest = min(needs, key=needs.__getitem__)
        limit = home.log.numbering("events").raw({partition: min(wanted, needs[slowest])})
        return Trimmed(log.trim(limit[0]), max(0, wanted - needs[slowest]), slowest)
