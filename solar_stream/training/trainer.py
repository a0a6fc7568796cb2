"""Feeds the log to the chunks that one process hosts."""

import os
from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass

import torch

from solar_stream.errors import ConflictError
from solar_stream.home import Home
from solar_stream.log.cursor import Accepted
from solar_stream.log.interface import Position, Reader, lag
from solar_stream.training import devices
from solar_stream.training.learner import Learner, Lesson
from solar_stream.vectors import vectorise

_ROUND = 4_096  # Events or replays in one step: about a second, so that signals are seen soon.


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
        self._log = home.log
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
            cores = _cores()
            threads = max(1, min(cores, len(self.learners)))
            held.callback(torch.set_num_threads, torch.get_num_threads())
            torch.set_num_threads(cores // threads)
            self._pool = held.enter_context(ThreadPoolExecutor(threads, "chunk"))
            self._held = held.pop_all()
        self._cohorts = [_Cohort([each], home.log.reader("events")) for each in self.learners]

    def step(self, wait: float, until: Position | None = None) -> None:
        """Do one round of work, or wait up to `wait` seconds for events if there is none.

        While the log has a backlog, new events come first, so a file that fits in the replay
        buffer is learnt in shuffled passes. Chunks that have reached `until` only replay.
        """
        self._merge_cohorts()
        busy = any(c.backlog or any(each.owed for each in c.learners) for c in self._cohorts)
        for cohort in self._cohorts:
            reached = until is not None and not lag(cohort.learners[0].cursor.position, until)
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
            lesson = _lesson(accepted)
            self._each(cohort.learners, lambda learner: learner.learn(lesson, after))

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


def _lesson(accepted: Sequence[Accepted]) -> Lesson:
    vectors = {query: vectorise(query) for query in {event.query for _, event in accepted}}
    lesson = defaultdict(list)
    for _, event in accepted:
        if event.weight and vectors[event.query].features:
            lesson[vectors[event.query]].append(event)
    return lesson


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
