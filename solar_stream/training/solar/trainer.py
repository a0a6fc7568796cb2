"""Feeds the log to the chunks that one process hosts."""

import concurrent.futures
import logging
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from solar_stream.errors import ConflictError
from solar_stream.log.cursor import Accepted
from solar_stream.log.interface import Position, Reader, lag
from solar_stream.node import Home
from solar_stream.node import identity as host
from solar_stream.training import devices
from solar_stream.training.ranker.holdout import Holdout
from solar_stream.training.solar.learner import Learner, lesson_of
from solar_stream.training.solar.titles import titles_in

_logger = logging.getLogger(__name__)

_ROUND = 4_096  # Events or replays in one step: about a second, so that signals are seen soon.


class Goal(NamedTuple):
    """How far to train."""

    events: Position
    titles: Position
    """In the products topic. Empty if titles are not learnt."""

    @classmethod
    def end_of(cls, home: Home) -> "Goal":
        titles = home.log.end("products") if home.config.training.title_share else {}
        return cls(home.log.end("events"), titles)


@dataclass
class _Cohort:
    """Chunks at the same position. They share one reading of the log, and nothing else."""

    learners: list[Learner]
    reader: Reader
    backlog: bool = True


class Trainer:
    """With `skip_claimed`, it leaves out the chunks that have a worker, instead of raising."""

    def __init__(
        self, home: Home, chunks: Sequence[int], device: str, *, skip_claimed: bool = False
    ) -> None:
        self.model = model = home.model
        self._log, self._settings = home.log, model.config.training
        self.holdout: Holdout | None = None
        """While it is set, the chunks keep its events unlearnt. Unset, they learn any they kept."""
        self.device = devices.choose(device)
        self.learners: list[Learner] = []
        self._claims: dict[Learner, ExitStack] = {}
        with ExitStack() as held:
            for chunk in chunks:
                series = model.chunks[chunk]
                if claim := home.claim(series):
                    held.enter_context(claim)
                    self.learners.append(Learner(model.config, chunk, series, self.device))
                    self._claims[self.learners[-1]] = claim
                elif not skip_claimed:
                    where = home.claims.worker(series) or "this host"
                    raise ConflictError(f"chunk {chunk} already has a trainer, on {where}.")
            # Small matrices gain little from torch's threads, so cores go to chunks first.
            cores = host.cores()
            threads = max(1, min(cores, len(self.learners)))
            held.enter_context(devices.threads(cores // threads))
            self._pool = held.enter_context(ThreadPoolExecutor(threads, "chunk"))
            self._products = held.enter_context(closing(home.log.reader("products", lenient=True)))
            self._held = held.pop_all()
        # A rebuild learns from whatever the log still holds.
        reader = partial(home.log.reader, "events", lenient=home.rebuilding)
        self._cohorts = [_Cohort([each], reader()) for each in self.learners]

    def work_left(self, goal: Goal) -> int:
        """Roughly how many examples lie between the chunks and the goal. 0 only at the goal."""
        return sum(
            (1 + self._settings.replays)
            * (lag(each.cursor.position, goal.events) + (0 if self.holdout else len(each.withheld)))
            + lag(each.title_position, goal.titles)
            + each.owed
            for each in self.learners
        )

    def step(self, wait: float, goal: Goal | None = None) -> None:
        """Do one round of work, or wait up to `wait` seconds for events if there is none.

        While the log has a backlog, new events come first, so a file that fits in the replay
        buffer is learnt in shuffled passes. Chunks that have reached the goal only replay.
        """
        self._merge_cohorts()
        if self.holdout is None:
            self._each([each for each in self.learners if each.withheld], Learner.release)
        busy = any(c.backlog or any(each.owed for each in c.learners) for c in self._cohorts)
        if self._settings.title_share and self._read_titles(0 if goal is None else wait, goal):
            return
        for cohort in self._cohorts:
            reached = goal is not None and not lag(cohort.learners[0].cursor.position, goal.events)
            if reached or any(learner.overdue for learner in cohort.learners):
                cohort.backlog = False
            else:
                self._read(cohort, 0 if busy and not cohort.backlog else wait)
            if not cohort.backlog:
                owing = [learner for learner in cohort.learners if learner.owed]
                self._each(owing, lambda learner: learner.replay(_ROUND))

    def _read(self, cohort: _Cohort, wait: float) -> None:
        cursor = cohort.learners[0].cursor
        batch = cohort.reader.read(cursor.position, _ROUND, wait)
        cohort.backlog = len(batch.entries) == _ROUND
        if batch.position != cursor.position:
            after, accepted, _ = cursor.advance(batch)
            withheld: list[Accepted] = []
            taught: list[Accepted] = []
            for each in accepted:
                (withheld if self.holdout and self.holdout.takes(each) else taught).append(each)
            lesson = lesson_of(taught)
            self._each(cohort.learners, lambda learner: learner.learn(lesson, after, withheld))

    def _read_titles(self, wait: float, goal: Goal | None) -> bool:
        """Learn the next titles. True if more are waiting, and `train` should take them first."""
        start = min((each.title_position for each in self.learners), key=lambda p: lag({}, p))
        if goal and not lag(start, goal.titles):
            return False
        batch = self._products.read(start, _ROUND // 4, wait)
        if batch.position != start:
            titles = titles_in(batch)
            self._each(self.learners, lambda learner: learner.learn_titles(titles, batch.position))
        return goal is not None and lag(batch.position, goal.titles) > 0

    def _merge_cohorts(self) -> None:
        merged: dict[object, _Cohort] = {}
        for cohort in self._cohorts:
            cursor = cohort.learners[0].cursor  # After a gap, counts can differ at one position.
            first = merged.setdefault((frozenset(cursor.position.items()), cursor.missed), cohort)
            if first is not cohort:
                first.learners += cohort.learners
                cohort.reader.close()
        self._cohorts = list(merged.values())

    def checkpoint(self, *, everything: bool = False) -> list[Learner]:
        """Once any chunk is due, publish all that have learnt something. Returns those."""
        if not everything and not any(learner.checkpoint_due for learner in self.learners):
            return []
        unsaved = [learner for learner in self.learners if learner.unsaved]
        lost: dict[Learner, ConflictError] = {}

        def publish(learner: Learner) -> None:
            try:
                learner.checkpoint()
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
        """Only that chunk, or else two rivals could each win one and both stop."""
        self.learners.remove(learner)
        self._claims.pop(learner).close()
        if not self.learners:
            raise error
        _logger.warning("%s", error)
        for cohort in list(self._cohorts):
            cohort.learners = [each for each in cohort.learners if each is not learner]
            if not cohort.learners:
                cohort.reader.close()
                self._cohorts.remove(cohort)

    def _each(self, learners: Sequence[Learner], work: Callable[[Learner], None]) -> None:
        """It raises only once all have finished, so that none is at work when it is tried again."""
        futures = [self._pool.submit(work, learner) for learner in learners]
        concurrent.futures.wait(futures)
        for future in futures:
            future.result()

    def close(self) -> None:
        for cohort in self._cohorts:
            cohort.reader.close()
        self._held.close()
