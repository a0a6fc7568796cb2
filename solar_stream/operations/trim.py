"""Deletes the embedded log's old events."""

from typing import NamedTuple

from solar_stream.errors import InputError
from solar_stream.log.embedded import EmbeddedLog
from solar_stream.node import Node, sync
from solar_stream.training.builds import schedule
from solar_stream.util import files

BUILDER = "the builder"


class Trimmed(NamedTuple):
    """How many events a trim deleted, and how many it had to keep."""

    deleted: int
    spared: int
    """How many were old enough to delete, but are still needed."""
    needed_by: str
    """The view that needs the oldest events, or `BUILDER`."""


def trim(node: Node, before: float) -> Trimmed:
    """Delete the events that were appended before a time, except those that are still needed.

    It keeps what a view has yet to read, what a view would read again if it fell back to a kept
    checkpoint, and what the next build will learn from.
    """
    node.check_declared()
    if not isinstance(log := node.log.raw, EmbeddedLog):
        raise InputError("this store's log is on Kafka. Set retention.ms on its events topic.")
    with files.lock(node.path / "locks/history"):
        node.refresh(now=True)
        sync.count_clicks(node)
        sync.checkpoint_clicks(node, now=True)  # So that the index can still be made again.
        ((partition, wanted),) = node.log.position_at("events", before).items()
        needs = {"the click index": node.clicks.position().get(partition, 0)}
        for series in (*node.model.chunks, node.model.clicks):
            offsets = [each.cursor.position.get(partition, 0) for each in series.usable()]
            needs[series.name] = min(offsets, default=0)
        if node.model.builds:  # Each build reads its events afresh.
            needs[BUILDER] = schedule.window(node, node.log.end("events")).get(partition, 0)
        slowest = min(needs, key=needs.__getitem__)
        (limit,) = (
            node.log.numbering("events").raw({partition: min(wanted, needs[slowest])}).values()
        )
        return Trimmed(log.trim(limit), max(0, wanted - needs[slowest]), slowest)
