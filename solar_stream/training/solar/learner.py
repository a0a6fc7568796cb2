"""Trains one chunk, and checkpoints its network, its replay buffer and its position in the log."""

import math
import time
from collections.abc import Container, Sequence

import numpy as np
import torch

from solar_stream.analysis.vectors import vectorise
from solar_stream.checkpoints.series import Checkpoint, Series
from solar_stream.config import Config
from solar_stream.log.cursor import Accepted, Cursor
from solar_stream.log.interface import Position, lag, position_from_json
from solar_stream.training.answers import Lesson
from solar_stream.training.ranker import holdout
from solar_stream.training.solar.batch import Rows
from solar_stream.training.solar.examples import Answers, Example, buckets_of, pack_query
from solar_stream.training.solar.network import Network
from solar_stream.training.solar.replay import ReplayBuffer
from solar_stream.training.solar.saving import Part, Saver
from solar_stream.training.solar.titles import Title, Titles

_TITLE_PASSES = 2
_TESTED = 32  # How many of each round's queries are used to measure accuracy before being learnt.
_TEST_MEMORY = 0.999  # The decay of the accuracy figures with each tested query.


def packed(lessons: Sequence[Lesson]) -> Answers:
    """Pack the queries, leaving out those with no features."""
    vectors = ((vectorise(each.normalised), each.answers) for each in lessons)
    by_query = {pack_query(vector): found for vector, found in vectors if vector.features}
    return Answers([*by_query], [*by_query.values()])


class Learner:
    """Trains one chunk. It resumes from the newest whole checkpoint of its series, if any."""

    def __init__(self, config: Config, chunk: int, series: Series, device: torch.device) -> None:
        self.series = series
        self._seed = config.seeds[chunk]
        self._buckets = config.model.buckets
        self._settings = config.training
        self._network = Network(config.model, config.training, self._seed, device)
        self._rows = Rows(config.model.inputs, self._seed)
        self._replay = ReplayBuffer(config.training.replay_capacity)
        self.cursor = Cursor()
        self._titles = Titles(config) if config.training.title_share else None
        self.withheld: list[Accepted] = []
        """Events that the cursor has passed, but that stay unlearnt until the ranker is fitted."""
        self.replays_pending = 0
        """How many examples it has yet to draw from the replay buffer and train on."""
        self._rounds = 0
        self._right = self._tested = 0.0
        parts: dict[str, Part] = {"replay": self._replay}
        parts |= {"titles": self._titles} if self._titles else {}
        self._saver = Saver(series, config, self._network, self._rows, parts)
        restored = series.newest(self._restore)
        self.cursor = self.cursor.skipping(series.cluster.rolled_back)
        self._saved_events = self.cursor.events
        # After a rollback or damage, what it has gone back to becomes a new generation.
        gone_back = restored not in (None, self._saver.publisher.generation)
        self._unsaved_since = time.monotonic() if gone_back else None

    def share_queries(self, other: "Learner") -> None:
        """Free the restored queries that another chunk has too. New ones are shared already."""
        self._replay.share_queries(other._replay)
        if self._titles and other._titles:
            self._titles.buffer.share_queries(other._titles.buffer)

    @property
    def overdue(self) -> bool:
        """Whether replays must come before more events, so that the backlog stays bounded."""
        return self.replays_pending > self._settings.replays * len(self._replay)

    def learn(self, answers: Answers, after: Cursor, withheld: Sequence[Accepted] = ()) -> None:
        """Train once on each query, down to the last partial batch, and move the cursor to `after`.

        Each query adds `training.replays` to the pending replays. The `withheld` events are kept
        for `release`.
        """
        rng = self._next_round()
        made = answers.examples(self._seed, self._buckets)
        examples = []
        for query, size, example in zip(answers.queries, answers.sizes, made, strict=True):
            if size or query in self._replay:  # With no answer, it only unlearns those it had.
                self._replay.add(query, example, rng)
                examples.append(example)
        order = rng.permutation(len(examples)).tolist()
        for start in range(0, len(order), self._settings.batch):
            part = order[start : start + self._settings.batch]
            tested = [buckets_of(examples[index]) for index in part[: 0 if start else _TESTED]]
            self._step([examples[index] for index in part], rng, tested)
        self.replays_pending += self._settings.replays * len(examples)
        self.cursor = after
        self.withheld += withheld

    def release(self, answers: Answers) -> None:
        """Learn the answers of the events that were withheld."""
        self.withheld = []
        self.learn(answers, self.cursor)

    @property
    def title_position(self) -> Position:
        """How far it has read the products topic. Empty if titles are not learnt."""
        return self._titles.position if self._titles else {}

    def learn_titles(self, titles: Sequence[Title], after: Position) -> None:
        """Train on the titles that are new or changed. The batches are filled up with examples from
        the replay buffer, if it has any."""
        if self._titles is None or not lag(self._titles.position, after):
            return
        rng, share = self._next_round(), self._settings.title_share
        fresh = self._titles.fresh(titles)
        answers = Answers([pack_query(t.vector) for t in fresh], [{t.id: 1.0} for t in fresh])
        examples = answers.examples(self._seed, self._buckets)
        for query, example in zip(answers.queries, examples, strict=True):
            self._titles.buffer.add(query, example, rng)
        examples *= _TITLE_PASSES
        size = max(1, int(self._settings.batch * (share if len(self._replay) else 1)))
        for start in range(0, len(examples), size):
            part = examples[start : start + size]
            others = self._replay.draw(math.ceil(len(part) * (1 - share) / share), rng)
            self._train([*part, *others], rng)
        self._titles.position = after

    def replay(self, most: int) -> None:
        """Do up to `most` of the pending replays."""
        rng = self._next_round()
        count = min(most, self.replays_pending)
        for start in range(0, count, self._settings.batch):
            self._step(self._replay.draw(min(self._settings.batch, count - start), rng), rng)
        self.replays_pending -= count

    def _step(
        self,
        examples: Sequence[Example],
        rng: np.random.Generator,
        tested: Sequence[Container[int]] = (),
    ) -> None:
        """Train on events, with titles mixed in up to their share."""
        share = self._settings.title_share
        count = int(len(examples) * share / (1 - share))
        titles = self._titles.buffer.draw(count, rng) if self._titles else ()
        self._train([*examples, *titles], rng, tested)

    def _train(
        self,
        examples: Sequence[Example],
        rng: np.random.Generator,
        tested: Sequence[Container[int]] = (),
    ) -> None:
        """Take one training step. `tested` holds the buckets of the first examples, on which the
        network's accuracy is measured before the step."""
        batch = self._rows.assemble(examples, self._buckets, self._settings.negatives, rng)
        guesses = self._network.best_buckets(batch, len(tested)) if tested else []
        for buckets, guess in zip(tested, guesses, strict=True):
            self._right = self._right * _TEST_MEMORY + (guess in buckets)
            self._tested = self._tested * _TEST_MEMORY + 1
        self._network.step(batch)
        self._saver.touch(batch)

    def _next_round(self) -> np.random.Generator:
        """Start a round of work, and return its random generator. That is seeded from a counter, so
        a resumed run does exactly what an unbroken one would."""
        self._rounds += 1
        if self._unsaved_since is None:
            self._unsaved_since = time.monotonic()
        return np.random.default_rng([self._seed, self._rounds])

    def has_unsaved(self, *, exact: bool) -> bool:
        return self._unsaved_since is not None or (exact and not self._saver.is_exact)

    @property
    def checkpoint_due(self) -> bool:
        """Whether enough time or events have passed with work unsaved to call for a checkpoint."""
        return self._unsaved_since is not None and (
            time.monotonic() - self._unsaved_since >= self._settings.checkpoint_seconds
            or self.cursor.events - self._saved_events >= self._settings.checkpoint_events
        )

    def checkpoint(self, *, exact: bool) -> None:
        """Publish the weights, optimiser, replay buffer and log position as one generation."""
        info = {
            "owed": self.replays_pending,
            "rounds": self._rounds,
            "withheld": len(self.withheld),
            "titles": self.title_position,
            "right": self._right,
            "tested": self._tested,
        }
        own = {"withheld": holdout.to_arrays(self.withheld)} if self.withheld else {}
        self._saver.save(self.cursor, info, own, exact=exact)
        self._saved_events, self._unsaved_since = self.cursor.events, None

    def _restore(self, checkpoint: Checkpoint) -> int:
        # Every checksum is checked before anything changes, so that falling back is clean.
        blobs = {name: checkpoint.arrays(name) for name in checkpoint.blobs}
        self._saver.restore(checkpoint, blobs)
        if "withheld" in blobs:
            self.withheld = holdout.from_arrays(blobs["withheld"])
        if self._titles and "titles" in blobs:
            self._titles.position = position_from_json(checkpoint.info["titles"])
        self.cursor = checkpoint.cursor
        self.replays_pending, self._rounds = checkpoint.info["owed"], checkpoint.info["rounds"]
        self._right, self._tested = checkpoint.info["right"], checkpoint.info["tested"]
        return checkpoint.generation
