"""The ranker's window of examples: how an event becomes one, and how the window is stored."""

from collections import defaultdict, deque
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from solar_stream.checkpoints.publishing import Content, Publisher
from solar_stream.checkpoints.series import Checkpoint
from solar_stream.errors import SolarStreamError
from solar_stream.index.clicks import Click
from solar_stream.kernels.arrays import DocIds
from solar_stream.log.cursor import Accepted, Cursor
from solar_stream.models.published import Models
from solar_stream.models.ranker import rearranged
from solar_stream.node import Node
from solar_stream.search import features, ranker
from solar_stream.search.context import Contexts
from solar_stream.search.features import FEATURES
from solar_stream.search.features.group import Candidates
from solar_stream.search.history import NEW
from solar_stream.search.matchers.match import DEPTH
from solar_stream.search.matching import Matching
from solar_stream.search.request import Request
from solar_stream.training.ranker import fit
from solar_stream.training.ranker.fit import Example
from solar_stream.util import hashing

_MADE_NEW = 0.4
_LARGEST = 60_000  # Nearly the largest float16.


def by_query(events: Iterable[Accepted]) -> list[list[Accepted]]:
    """Group the events by query, leaving out those of weight 0. Each group gives one example, so
    that neither head queries nor one bot can fill the window."""
    grouped = defaultdict(list)
    for each in events:
        if each.event.weight:
            grouped[each.event.query].append(each)
    return list(grouped.values())


def _among(doc_ids: DocIds, others: Iterable[int]) -> NDArray[np.bool_]:
    """Do what `np.isin` does, which is slow on arrays this small."""
    return np.array(list(map(set(others).__contains__, doc_ids.tolist())), np.bool_)


class RankerLearner:
    """Keeps a window of the newest examples, and fits and publishes the ranker from it. It resumes
    from the newest checkpoint."""

    def __init__(self, node: Node) -> None:
        self.model, self._contexts = node.model, Contexts(node)
        self.examples: deque[Example] = deque(maxlen=node.config.ranker.examples)
        self.cursor = Cursor()
        """How far it has read. It has taken no example at or after this position."""
        self.unsaved = 0
        self._publisher = Publisher(self.model.ranker, self.model.config)
        self.model.ranker.newest(self._restore)
        self.cursor = self.cursor.skipping(self.model.cluster.rolled_back)

    def observe(self, models: Models, events: Sequence[Accepted]) -> None:
        """Add one example from the events of one query. The models must not have learnt them,
        and the click index must have counted them."""
        if example := self._example(models, events):
            self.examples.append(example)
            self.unsaved += 1

    def _example(self, models: Models, events: Sequence[Accepted]) -> Example | None:
        entry, event = events[-1]
        with self._contexts.open(models, event.query, Request()) as context:
            context.held_out = [Click.of(each) for each in events]
            matching = Matching(context)
            doc_ids, _ = matching.candidates(DEPTH)
            _, _, signals, history = matching.describe(doc_ids)
            # Left alone, it would learn that a product with no history is never right. So some
            # candidates are made to look new, which also means that only their words can find them.
            rng = np.random.default_rng(hashing.key(f"{entry.partition}:{entry.offset}"))
            new = rng.random(len(doc_ids)) < _MADE_NEW
            history[new], signals["clicks"][new] = 0, 0
            history[new, NEW] = 1
            kept = ~new | _among(doc_ids, matching.matches["lexical"].candidates(DEPTH).tolist())
            answers = context.catalog.present(context.txn, event.products).values()
            if not (clicked := _among(doc_ids[kept], answers)).any():
                return None
            signals = {name: rows[kept] for name, rows in signals.items()}
            values = features.compute(Candidates(context, doc_ids[kept], signals, history[kept]))
        return Example(values.T.clip(max=_LARGEST).astype(np.float16, order="C"), clicked)

    def publish(self) -> None:
        """Fit new weights to the whole window, and publish both as one checkpoint."""
        examples = fit.widened(self.examples)
        window = {
            "rows": np.concatenate([example.rows for example in examples]),
            "clicked": np.concatenate([example.clicked for example in examples]).view(np.uint8),
            "sizes": np.array([len(example.rows) for example in examples]),
        }
        fitted = fit.fit_each(examples)
        if not all(np.isfinite(array).all() for weights in fitted.values() for array in weights):
            raise SolarStreamError("the ranker has diverged, so it was not published.")
        contents: dict[str, Content] = {"window": window}
        contents |= {ranker.CHOICES[choice]: each._asdict() for choice, each in fitted.items()}
        info = {"features": FEATURES[: examples[0].rows.shape[1]], "examples": len(examples)}
        self._publisher.publish(self.cursor, info, contents)
        self.unsaved = 0

    def _restore(self, checkpoint: Checkpoint) -> None:
        window = checkpoint.arrays("window")
        self.cursor = checkpoint.cursor
        rows = rearranged(window["rows"], checkpoint.info["features"], FEATURES)
        cuts, clicked = np.cumsum(window["sizes"])[:-1], window["clicked"].astype(np.bool_)
        self.examples.extend(map(Example, np.split(rows, cuts), np.split(clicked, cuts)))
