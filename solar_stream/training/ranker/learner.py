"""Turns lessons into the ranker's examples, and publishes the weights that they support."""

from collections.abc import Iterable, Mapping

import numpy as np
from numpy.typing import NDArray

from solar_stream.checkpoints.publishing import Publisher
from solar_stream.checkpoints.series import Checkpoint
from solar_stream.errors import SolarStreamError
from solar_stream.kernels.arrays import NO_DOCS, DocIds
from solar_stream.kernels.ranker import Weights
from solar_stream.kernels.selection import distinct
from solar_stream.log.cursor import Cursor
from solar_stream.models.published import Models
from solar_stream.node import Node
from solar_stream.search import features, ranker
from solar_stream.search.context import Contexts
from solar_stream.search.features import FEATURES
from solar_stream.search.features.group import Candidates
from solar_stream.search.history import NEW
from solar_stream.search.matchers import SEMANTIC
from solar_stream.search.matchers.match import DEPTH
from solar_stream.search.matching import Matching
from solar_stream.search.request import Request
from solar_stream.training.answers import Lesson
from solar_stream.training.ranker import fit, selection
from solar_stream.training.ranker.fit import Example
from solar_stream.training.ranker.window import Window

_MADE_NEW = 0.4
_CHECKING = 5  # One query in this many is never fitted to, and only checks the weights.
_LARGEST = 60_000  # Nearly the largest float16.


def _among(doc_ids: DocIds, others: Iterable[int]) -> NDArray[np.bool_]:
    """Do what `np.isin` does, which is slow on arrays this small."""
    return np.array(list(map(set(others).__contains__, doc_ids.tolist())), np.bool_)


class RankerLearner:
    """Keeps a window of the newest examples, and fits and publishes the ranker from it. It resumes
    from the newest checkpoint."""

    def __init__(self, node: Node) -> None:
        self.model, self._contexts, self._clicks = node.model, Contexts(node), node.clicks
        self.window = Window(node.config.ranker.examples)
        self.cursor = Cursor()
        """How far it has read. It has taken no example at or after this position."""
        self.unsaved = 0
        self._fresh = 0
        """How many examples have come since a network was last chosen."""
        self._present: Mapping[tuple[str, ...], Weights] = {}
        self._last: Checkpoint | None = None
        self._publisher = Publisher(self.model.ranker, self.model.config)
        self.model.ranker.newest(self._restore)
        self.cursor = self.cursor.skipping(self.model.cluster.rolled_back)

    def observe(self, models: Models, lesson: Lesson) -> None:
        """Add one example from a query that the models have not learnt."""
        if example := self._example(models, lesson):
            self.window.add(example)
            self.unsaved += 1

    def _example(self, models: Models, lesson: Lesson) -> Example | None:
        if (tally := lesson.tally) is None:
            return None
        with self._contexts.open(models, lesson.query, Request()) as context:
            context.held_out, matching = True, Matching(context)
            # The click matcher would propose just the answers.
            proposed = {
                n: m.candidates(DEPTH) for n, m in matching.matches.items() if n != "clicks"
            }
            doc_ids = distinct(np.concatenate(list(proposed.values())))
            _, _, signals, history = matching.describe(doc_ids)
            # Left alone, it would learn that a product with no history is never right. So some
            # candidates are made to look new, which also means that only their text can find them.
            rng = np.random.default_rng(seed := int.from_bytes(context.key))
            checks = seed % _CHECKING == 0
            new = rng.random(len(doc_ids)) < _MADE_NEW * (not checks)
            history[new] = 0
            history[new, NEW] = 1
            by_text = np.concatenate([proposed["lexical"], proposed.get(SEMANTIC, NO_DOCS)])
            kept = ~new | _among(doc_ids, by_text.tolist())
            present = context.catalog.present(context.txn, list(tally.counts))
            names, worths = {doc_id: id_ for id_, doc_id in present.items()}, tally.worths()
            ids = [names.get(doc_id, "") for doc_id in doc_ids[kept].tolist()]
            answers = np.array([worths.get(id_, 0.0) for id_ in ids])
            if not answers.any():
                return None
            signals = {name: rows[kept] for name, rows in signals.items()}
            values = features.compute(Candidates(context, doc_ids[kept], signals, history[kept]))
        rows = values.T.clip(max=_LARGEST).astype(np.float16, order="C")
        answers = (answers / answers.max()).astype(np.float16)
        exposure = np.array(list(map(tally.exposure, ids)), np.float16)
        return Example(rows, answers, exposure, new[kept], checks)

    def publish(self) -> None:
        """Choose the weights that the window supports, and publish both as one checkpoint."""
        examples = fit.widened(self.window.examples)
        fresh = self._fresh + self.unsaved
        chosen, check = selection.choose_each(examples, self._present, fresh)
        old = {id(weights.hidden) for weights in self._present.values()}
        if any(len(each.hidden) and id(each.hidden) not in old for each in chosen.values()):
            fresh = 0
        if not all(np.isfinite(array).all() for weights in chosen.values() for array in weights):
            raise SolarStreamError("the ranker has diverged, so it was not published.")
        intact = self._last and self._publisher.is_intact(self._last, thorough=True)
        contents, kept = self.window.pages(self._last if intact else None)
        contents |= {ranker.CHOICES[choice]: each.to_arrays() for choice, each in chosen.items()}
        info = {"features": FEATURES, "examples": len(examples), "check": check._asdict()}
        self.cursor = self.cursor.taught_from(self._clicks.position())
        info |= {"fresh": fresh, "count": self.window.count}
        self._last = self._publisher.publish(self.cursor, info, contents, kept)
        self._present, self.unsaved, self._fresh = chosen, 0, fresh

    def _restore(self, checkpoint: Checkpoint) -> None:
        present = ranker.load(checkpoint)
        self.window.restore(checkpoint)
        self._present, self._last = present, checkpoint
        self.cursor, self._fresh = checkpoint.cursor, checkpoint.info.get("fresh", 0)
