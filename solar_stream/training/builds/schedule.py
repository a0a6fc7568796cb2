"""Decides when a built matcher needs building again, and from which events."""

import time
from collections.abc import Mapping
from dataclasses import asdict

from solar_stream.checkpoints.series import Checkpoint
from solar_stream.config import Config
from solar_stream.log.interface import Position, Topic, lag, position_from_json
from solar_stream.node import Node

Ends = Mapping[Topic, Position]

_WHILE_SERVING = ("beam", "seconds", "threads")  # Changing these needs no new build.
_GROWTH = 0.25


def settings_of(config: Config, name: str) -> dict[str, object]:
    """Return the settings that a build depends on: the builder's, and those in the section with the
    matcher's name."""
    settings = asdict(config.builder) | asdict(config).get(name, {})
    return {key: value for key, value in settings.items() if key not in _WHILE_SERVING}


def window(node: Node, end: Position) -> Position:
    """Return the position at which the newest `builder.events` events before `end` start. Events
    that were rolled back do not count towards that number."""
    stretches, first = _stretches(node, end), dict(end)
    share = min(1.0, node.config.builder.events / max(_count(stretches), 1))
    for partition, newest_first in stretches.items():
        left = round(share * sum(map(len, newest_first)))
        for stretch in newest_first:
            if taken := min(left, len(stretch)):
                first[partition], left = stretch.stop - taken, left - taken
    return first


def log_too_short(node: Node, latest: Checkpoint, end: Position) -> bool:
    """Whether the log has lost so many events that a new build would be worse than the latest."""
    return 2 * _count(_stretches(node, end)) < min(latest.cursor.events, node.config.builder.events)


def outdated(node: Node, name: str, latest: Checkpoint | None, ends: Ends) -> bool:
    """Whether a new build is worth making.

    It is if the settings have changed, or if the log has records that the latest build lacks and is
    not too short.
    """
    if latest is None:
        return any(lag({}, end) for end in ends.values())
    if latest.info["settings"] != settings_of(node.config, name):
        return True
    behind = any(lag(position, ends[topic]) for topic, position in _positions(latest).items())
    return behind and not log_too_short(node, latest, ends["events"])


def due(node: Node, name: str, latest: Checkpoint | None, ends: Ends) -> bool:
    """Whether an outdated build should be replaced now.

    It should after `builder.seconds`, or sooner if a topic has grown by over a quarter, as a young
    store's does. A first build is due at once.
    """
    if not (behind := outdated(node, name, latest, ends)) or latest is None:
        return behind
    grown = (lag(at, ends[t]) > _GROWTH * lag({}, at) for t, at in _positions(latest).items())
    return time.time() >= latest.written + node.config.builder.seconds or any(grown)


def _positions(build: Checkpoint) -> Ends:
    return {"events": build.cursor.position, "products": position_from_json(build.info["catalog"])}


def _stretches(node: Node, end: Position) -> dict[int, list[range]]:
    """Return, for each partition, the ranges of offsets that are in the log and were not rolled
    back, newest first."""
    start, undone, found = node.log.start("events"), node.cluster.rolled_back, {}
    for partition, last in end.items():
        first, stretches = start.get(partition, 0), []
        bounds = [(high, low) for each in undone for low, high in each.skipped(partition)]
        for high, low in sorted(bounds, reverse=True):
            stretches.append(range(max(first, high), last))
            last = min(last, low)
        found[partition] = [*stretches, range(first, last)]
    return found


def _count(stretches: Mapping[int, list[range]]) -> int:
    return sum(len(stretch) for each in stretches.values() for stretch in each)
