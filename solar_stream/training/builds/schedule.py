"""Decides when a built matcher needs building again, and from which events."""

import time
from collections.abc import Mapping
from dataclasses import asdict

from solar_stream.checkpoints.series import Checkpoint
from solar_stream.config import Config
from solar_stream.log.interface import Position, Topic, lag, position_from_json
from solar_stream.node import Node

Ends = Mapping[Topic, Position]

_WHILE_SERVING = ("beam", "seconds", "threads")  # Settings that leave a build as it is.
_GROWTH = 0.25


def settings_of(config: Config, name: str) -> dict[str, object]:
    """The settings that a build depends on. A matcher's own are in the section with its name."""
    settings = asdict(config.builder) | asdict(config).get(name, {})
    return {key: value for key, value in settings.items() if key not in _WHILE_SERVING}


def window(node: Node, end: Position) -> Position:
    """Where the newest `builder.events` start. Those that were rolled back take up no room."""
    stretches, first = _stretches(node, end), dict(end)
    share = min(1.0, node.config.builder.events / max(_count(stretches), 1))
    for partition, newest_first in stretches.items():
        left = round(share * sum(map(len, newest_first)))
        for stretch in newest_first:
            if taken := min(left, len(stretch)):
                first[partition], left = stretch.stop - taken, left - taken
    return first


def log_too_short(node: Node, latest: Checkpoint, end: Position) -> bool:
    """Whether the log has lost so many events that a new build would be the worse one."""
    return 2 * _count(_stretches(node, end)) < min(latest.cursor.events, node.config.builder.events)


def outdated(node: Node, name: str, latest: Checkpoint | None, ends: Ends) -> bool:
    if latest is None:
        return any(lag({}, end) for end in ends.values())
    if latest.info["settings"] != settings_of(node.config, name):
        return True
    behind = any(lag(position, ends[topic]) for topic, position in _positions(latest).items())
    return behind and not log_too_short(node, latest, ends["events"])


def due(node: Node, name: str, latest: Checkpoint | None, ends: Ends) -> bool:
    """After `builder.seconds`, or sooner while a young store's log grows fast."""
    if not (behind := outdated(node, name, latest, ends)) or latest is None:
        return behind
    grown = (lag(at, ends[t]) > _GROWTH * lag({}, at) for t, at in _positions(latest).items())
    return time.time() >= latest.written + node.config.builder.seconds or any(grown)


def _positions(build: Checkpoint) -> Ends:
    return {"events": build.cursor.position, "products": position_from_json(build.info["catalog"])}


def _stretches(node: Node, end: Position) -> dict[int, list[range]]:
    """Each partition's offsets that are in the log and in no rolled-back range, newest first."""
    start, undone, found = node.log.start("events"), node.cluster.rolled_back, {}
    for partition, last in end.items():
        first, stretches = start.get(partition, 0), []
        bounds = [(each.end.get(partition, 0), each.start.get(partition, 0)) for each in undone]
        for high, low in sorted(bounds, reverse=True):
            stretches.append(range(max(first, high), last))
            last = min(last, low)
        found[partition] = [*stretches, range(first, last)]
    return found


def _count(stretches: Mapping[int, list[range]]) -> int:
    return sum(len(stretch) for each in stretches.values() for stretch in each)
