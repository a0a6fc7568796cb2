"""Erases users from the click counts of every host, and from the embedded log."""

import logging
import time
from collections.abc import Iterable, Set

from solar_stream import limits
from solar_stream.log import erasures
from solar_stream.log.embedded import EmbeddedLog
from solar_stream.log.interface import Position, lag
from solar_stream.node import Node, sync
from solar_stream.operations.finding import Selector, find
from solar_stream.records import parse_users
from solar_stream.util import pseudonyms
from solar_stream.util.progress import Progress

_logger = logging.getLogger(__name__)

_PUBLISH_SECONDS, _PAUSE_SECONDS = 10.0, 0.2


def forget(node: Node, users: str | Iterable[str], progress: Progress) -> int:
    """Erase the users, and return how many were named. If it is interrupted, run it again."""
    hashed = sorted({pseudonyms.of(user, node.cluster.secret) for user in parse_users(users)})
    node.check_declared()
    if not hashed:
        return 0
    # 1. Tell every host's click index. The record is what makes the erasure last.
    before = node.log.checked_end("events", node.clicks.position())
    for first in range(0, len(hashed), limits.BATCH):
        erasure = erasures.Erasure(hashed[first : first + limits.BATCH], before)
        after = node.log.broadcast("events", erasures.encode(erasure))
    # 2. Kafka's records cannot be changed, but ours can.
    if isinstance(node.log.raw, EmbeddedLog):
        _blank(node, node.log.raw, frozenset(hashed), before, progress)
    # 3. New hosts and backups start from the newest checkpoint.
    _publish(node, after, progress)
    return len(hashed)


def _blank(
    node: Node, log: EmbeddedLog, users: Set[str], before: Position, progress: Progress
) -> None:
    found = find(node, Selector(users), node.log.start("events"), before, progress)
    theirs = (each.entry for each in found if each.user is None or each.user in users)
    raw = node.log.numbering("events").raw
    log.rewrite([raw({e.partition: e.offset})[0] for e in theirs], erasures.blanked)


def _publish(node: Node, after: Position, progress: Progress) -> None:
    """Count the clicks, and see that their newest checkpoint has reached a position."""
    deadline = time.monotonic() + _PUBLISH_SECONDS
    while True:
        sync.count_clicks(node, progress)
        sync.checkpoint_clicks(node, now=True)
        if (latest := node.model.clicks.latest()) and not lag(latest.cursor.position, after):
            return
        if time.monotonic() > deadline:
            _logger.warning(
                "Another process is writing a checkpoint of the click counts, so the erasure will "
                "be in the next one"
            )
            return
        time.sleep(_PAUSE_SECONDS)
