"""Keeps the ranker fitted to a live stream, using only queries that are new to the models."""

import time
from dataclasses import replace

from solar_stream.log.interface import Position, furthest, lag
from solar_stream.node import Node
from solar_stream.search.loader import ModelLoader
from solar_stream.training.answers import Teacher
from solar_stream.training.ranker.learner import RankerLearner

_BATCH = 512


class RankerFollower:
    """Feeds events from the log to a `RankerLearner`.

    It holds on to one set of published models, and takes only queries that were first answered past
    their position, so that they cannot know the answers. It samples the stream, so that nobody ever
    waits for it: it skips ahead to newer models whenever there are events past them, and takes at
    most half a window of examples between two fits.
    """

    def __init__(self, node: Node) -> None:
        self._node, self._settings = node, node.config.ranker
        self.learner = RankerLearner(node)
        self._loader = ModelLoader(node)
        self._pinned = self._loader.refresh()
        self._reader = node.log.reader("events", lenient=True)
        self._teacher = Teacher(node)
        self._first_unsaved: float | None = None

    def step(self) -> bool:
        """Turn the next batch of events into examples. Return False if there were none to take."""
        if 2 * self.learner.unsaved >= self._settings.examples:
            return False
        with self._node.clicks.db.read() as txn:
            cursor = self._node.clicks.cursor(txn)
        if cursor.counted_any_of(self.learner.model.cluster.rolled_back):
            return False  # The indexer has yet to roll back.
        counted, newest = cursor.position, self._loader.poll()
        # If the trainers have got to every event first, the old snapshots are the only fair ones.
        if (
            not self._pinned.nets
            or self._ahead(newest.position, counted)
            or not self._ahead(self._pinned.position, newest.position)
        ):
            self._pinned = newest
        if not self._pinned.nets or not self._ahead(self._pinned.position, counted):
            return False
        start = furthest([self.learner.cursor.position, self._pinned.position])
        batch = self._reader.read(start, _BATCH, wait=0.5)
        # An event has an answer only once the click index has weighed it.
        entries = [e for e in batch.entries if e.is_before(counted)]
        reached = {p: min(offset, counted.get(p, 0)) for p, offset in batch.position.items()}
        batch = batch._replace(entries=entries, position=furthest([start, reached]))
        skipped = replace(self.learner.cursor, position=start)
        self.learner.cursor, accepted, _ = skipped.advance(batch, self._node.cluster.secret)
        lessons = self._teacher.lessons(accepted, batch.position)
        for lesson in {each.key: each for each in lessons}.values():
            if lesson.is_new_at(start) and not lesson.is_new_at(batch.position):
                self.learner.observe(self._pinned, lesson)
        if self.learner.unsaved and self._first_unsaved is None:
            self._first_unsaved = time.monotonic()
        return batch.position != start

    def _ahead(self, models: Position, end: Position) -> bool:
        """Whether there are events before `end` that neither the ranker nor models at this position
        have seen."""
        return lag(furthest([self.learner.cursor.position, models]), end) > 0

    def checkpoint(self, *, everything: bool = False) -> bool:
        """Fit and publish the ranker if a new example has waited `ranker.seconds` or, with
        `everything`, if there is any. Return whether it did."""
        since = self._first_unsaved
        if since is None or not (everything or time.monotonic() - since >= self._settings.seconds):
            return False
        self.learner.publish()
        self._first_unsaved = None
        return True

    def close(self) -> None:
        self._reader.close()
        self._teacher.close()
