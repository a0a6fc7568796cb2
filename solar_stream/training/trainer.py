"""Feeds the log to the chunks that one process hosts."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import dataclass
from typing import NamedTuple

from solar_stream.errors import ConflictError
from solar_stream.home import Home
from solar_stream.log.cursor import Accepted
from solar_stream.log.interface import Position, Reader, lag
from solar_stream.training import devices
from solar_stream.training.holdout import Holdout
from solar_stream.training.learner import Learner, lesson_of
from solar_stream.training.titles import titles_in

_ROUND = 4_096  # Events or replays in one step: about a second, so that signals are seen soon.


class Goal(NamedTuple):
    """How far to train."""

    events: Position
    titles: int
    """An offset in the products topic. 0 if titles are not learnt."""

    @classmethod
    def end_of(cls, home: Home) -> "Goal":
        titles = lag({}, home.log.end("products")) if home.config.training.title_share else 0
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
        self._log, self._settings = home.log, home.config.training
        self.holdout: Holdout | None = None
        """While it is set, the chunks keep its events unlearnt. Unset, they learn any they kept."""
        self.device = devices.choose(device)
        self.learners: list[Learner] = []
        with ExitStack() as held:
            for chunk in chunks:
                if claim := home.claim(home.chunks[chunk]):
                    held.enter_context(claim)
                    self.learners.append(
                        Learner(home.config, chunk, home.chunks[chunk], self.device)
                    )
                elif not skip_claimed:
                    raise ConflictError(f"chunk {chunk} already has a trainer on this machine.")
            # Small matrices gain little from torch's threads, so cores go to chunks first.
            cores = devices.cores()
            threads = max(1, min(cores, len(self.learners)))
            held.enter_context(devices.threads(cores // threads))
            self._pool = held.enter_context(ThreadPoolExecutor(threads, "chunk"))
            self._products = held.enter_context(closing(home.log.reader("products")))
            self._held = held.pop_all()
        self._cohorts = [_Cohort([each], home.log.reader("events")) for each in self.learners]

    def work_left(self, goal: Goal) -> int:
        """Roughly how many examples lie between the chunks and the goal. 0 only at the goal."""
        return sum(
            (1 + self._settings.replays)
            * (lag(each.cursor.position, goal.events) + (0 if self.holdout else len(each.withheld)))
            + max(0, goal.titles - each.title_offset)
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
        offset = min(learner.title_offset for learner in self.learners)
        if goal and offset >= goal.titles:
            return False
        batch = self._products.read({0: offset}, _ROUND // 4, wait)
        if (after := batch.position[0]) > offset:
            titles = titles_in(batch)
            self._each(self.learners, lambda learner: learner.learn_titles(titles, after))
        return goal is not None and after < goal.titles

    def _merge_cohorts(self) -> None:
        merged: dict[frozenset[tuple[int, int]], _Cohort] = {}
        for cohort in self._cohorts:
            first = merged.setdefault(frozenset(cohort.learners[0].cursor.position.items()), cohort)
            if first is not cohort:
                first.learners += cohort.learners
                cohort.reader.close()
        self._cohorts = list(merged.values())

    def checkpoint(self, *, everything: bool = False) -> list[Learner]:
        """Once any chunk is due, publish all that have learnt something. Returns those."""
        if not everything and not any(learner.checkpoint_due for learner in self.learners):
            return []
        unsaved = [learner for learner in self.learners if learner.unsaved]
        self._each(unsaved, Learner.checkpoint)
        self._each(unsaved, lambda each: self._log.announce(each.series.name, each.cursor.position))
        return unsaved

    def _each(self, learners: Sequence[Learner], work: Callable[[Learner], None]) -> None:
        list(self._pool.map(work, learners))

    def close(self) -> None:
        for cohort in self._cohorts:
            cohort.reader.close()
        self._held.close()
