"""Feeds the log to the chunks that one process hosts."""

import concurrent.futures
import logging
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from solar_stream.analysis.analyzer import analyzer_of
from solar_stream.errors import ConflictError
from solar_stream.log.cursor import Accepted
from solar_stream.log.interface import Position, Reader, furthest, lag
from solar_stream.node import Node
from solar_stream.training import devices
from solar_stream.training.answers import Teacher
from solar_stream.training.ranker.holdout import Holdout
from solar_stream.training.solar.learner import Learner, packed
from solar_stream.training.solar.titles import titles_in
from solar_stream.util.garbage import uncollected
from solar_stream.util.threads import cores

_logger = logging.getLogger(__name__)

_ROUND = 4_096  # Events or replays in one step: about a second, so that signals are seen soon.


class Goal(NamedTuple):
    """The positions in the log up to which to train."""

    events: Position
    titles: Position
    """The position in the products topic. Empty if titles are not learnt."""

    @classmethod
    def end_of(cls, node: Node) -> "Goal":
        """Return the goal of learning everything that is in the log now."""
        titles = node.log.end("products") if node.config.training.title_share else {}
        return cls(node.log.end("events"), titles)


@dataclass
class _ReaderGroup:
    """Chunks at the same position. They share one reading of the log, and nothing else."""

    learners: list[Learner]
    reader: Reader
    backlog: bool = True


class Trainer:
    """Claims some chunks, and trains them in parallel on a thread pool.

    A chunk that already has a worker raises `ConflictError`, or is left out with `skip_claimed`.
    """

    def __init__(
        self, node: Node, chunks: Sequence[int], device: str, *, skip_claimed: bool = False
    ) -> None:
        self.model = model = node.model
        self._log, self._clicks, self._settings = node.log, node.clicks, model.config.training
        self.holdout: Holdout | None = None
        """While this is set, the chunks withhold the events that it takes. Once it is None again,
        they learn those events."""
        self.device = devices.choose(device)
        self.learners: list[Learner] = []
        self._claims: dict[Learner, ExitStack] = {}
        with ExitStack() as opened:
            for chunk in chunks:
                series = model.chunks[chunk]
                if claim := node.claim(series):
                    opened.enter_context(claim)
                    self.learners.append(Learner(model.config, chunk, series, self.device))
                    self.learners[-1].share_queries(self.learners[0])
                    self._claims[self.learners[-1]] = claim
                elif not skip_claimed:
                    where = node.claims.worker(series) or "this host"
                    raise ConflictError(f"chunk {chunk} already has a trainer, on {where}.")
            # Small matrices gain little from torch's threads, so cores go to chunks first.
            threads = max(1, min(cores(), len(self.learners)))
            opened.enter_context(devices.threads(cores() // threads))
            self._pool = opened.enter_context(ThreadPoolExecutor(threads, "chunk"))
            self._products = node.log.reader("products", lenient=True)
            opened.callback(self._products.close)
            self.teacher = opened.enter_context(closing(Teacher(node)))
            self._opened = opened.pop_all()
        # A rebuild learns from whatever the log still holds.
        reader = partial(node.log.reader, "events", lenient=node.rebuilding)
        self._groups = [_ReaderGroup([each], reader()) for each in self.learners]

    def work_left(self, goal: Goal) -> int:
        """Estimate how many examples the chunks must train on to reach the goal. It is 0 only when
        they have reached it."""
        return sum(
            (1 + self._settings.replays)
            * (lag(each.cursor.position, goal.events) + (0 if self.holdout else len(each.withheld)))
            + lag(each.title_position, goal.titles)
            + each.replays_pending
            for each in self.learners
        )

    def step(self, wait: float, goal: Goal | None = None) -> None:
        """Do one round of work, or wait up to `wait` seconds for events if there is none.

        While the log has a backlog, new events come first, so a file that fits in the replay
        buffer is learnt in shuffled passes. Chunks that have reached the goal only replay.
        """
        self._merge_groups()
        if self.holdout is None:
            self._release()
        busy = any(g.backlog for g in self._groups) or any(e.replays_pending for e in self.learners)
        if self._settings.title_share and self._read_titles(0 if goal is None else wait, goal):
            return
        for group in self._groups:
            reached = goal is not None and not lag(group.learners[0].cursor.position, goal.events)
            if reached or any(learner.overdue for learner in group.learners):
                group.backlog = False
            else:
                with uncollected():
                    self._read(group, 0 if busy and not group.backlog else wait)
            if not group.backlog:
                pending = [learner for learner in group.learners if learner.replays_pending]
                self._each(pending, lambda learner: learner.replay(_ROUND))

    def _read(self, group: _ReaderGroup, wait: float) -> None:
        cursor = group.learners[0].cursor
        batch = group.reader.read(cursor.position, _ROUND, wait)
        group.backlog = len(batch.entries) == _ROUND
        if batch.position != cursor.position:
            after, accepted, _ = cursor.advance(batch, self.model.cluster.secret)
            taught, withheld = self.teacher.lessons(accepted, after.position), list[Accepted]()
            after = after.taught_from(self._clicks.position())
            if self.holdout:
                taught, withheld = self.holdout.split(taught)
            answers = packed(taught)
            self._each(group.learners, lambda learner: learner.learn(answers, after, withheld))

    def _release(self) -> None:
        """Have the chunks learn the events that they have withheld."""
        waiting = [each for each in self.learners if each.withheld]
        if events := {event for each in waiting for event in each.withheld}:
            until = furthest(each.cursor.position for each in waiting)
            lessons = self.teacher.lessons(sorted(events, key=lambda e: e.entry.place), until)
            answers = packed(lessons)
            for each in waiting:
                each.cursor = each.cursor.taught_from(self._clicks.position())
            self._each(waiting, lambda learner: learner.release(answers))

    def _read_titles(self, wait: float, goal: Goal | None) -> bool:
        """Learn the next batch of titles. Return True if more lie before the goal, in which case
        they come before any events."""
        start = min((each.title_position for each in self.learners), key=lambda p: lag({}, p))
        if goal and not lag(start, goal.titles):
            return False
        batch = self._products.read(start, _ROUND // 4, wait)
        if batch.position != start:
            titles = titles_in(batch, analyzer_of(self.model.config))
            self._each(self.learners, lambda learner: learner.learn_titles(titles, batch.position))
        return goal is not None and lag(batch.position, goal.titles) > 0

    def _merge_groups(self) -> None:
        merged: dict[object, _ReaderGroup] = {}
        for group in self._groups:
            cursor = group.learners[0].cursor  # After a gap, counts can differ at one position.
            first = merged.setdefault((frozenset(cursor.position.items()), cursor.missed), group)
            if first is not group:
                first.learners += group.learners
                group.reader.close()
        self._groups = list(merged.values())

    @property
    def checkpoint_due(self) -> bool:
        return any(learner.checkpoint_due for learner in self.learners)

    def checkpoint(self, *, everything: bool = False) -> list[Learner]:
        """If any chunk is due, publish all that have unsaved work. Return those that were
        published. `everything` does not wait for that, and saves the weights without loss."""
        if not (everything or self.checkpoint_due):
            return []
        unsaved = [learner for learner in self.learners if learner.has_unsaved(exact=everything)]
        lost: dict[Learner, ConflictError] = {}

        def publish(learner: Learner) -> None:
            try:
                learner.checkpoint(exact=everything)
            except ConflictError as error:
                lost[learner] = error

        self._each(unsaved, publish)
        for learner, error in lost.items():
            self._give_up(learner, error)
        saved = [learner for learner in unsaved if learner not in lost]
        for learner in saved:  # In turn, so that if Kafka is away only the first waits for it.
            self._log.announce(learner.series.name, learner.cursor.position)
        return saved

    def _give_up(self, learner: Learner, error: ConflictError) -> None:
        """Stop training a chunk that another trainer has published, and raise if none is left.

        The other chunks carry on, or else two rival trainers could each win one chunk and both
        stop.
        """
        self.learners.remove(learner)
        self._claims.pop(learner).close()
        if not self.learners:
            raise error
        _logger.warning("%s", error)
        for group in list(self._groups):
            group.learners = [each for each in group.learners if each is not learner]
            if not group.learners:
                group.reader.close()
                self._groups.remove(group)

    def _each(self, learners: Sequence[Learner], work: Callable[[Learner], None]) -> None:
        """Run `work` on each learner in parallel. An error is raised only once all have finished,
        so that none is still at work when the caller tries again."""
        futures = [self._pool.submit(work, learner) for learner in learners]
        concurrent.futures.wait(futures)
        for future in futures:
            future.result()

    def close(self) -> None:
        for group in self._groups:
            group.reader.close()
        self._opened.close()
