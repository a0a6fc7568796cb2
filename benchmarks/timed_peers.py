"""Times one peer, in turns with us. It runs in the peers' environment, like `peers.py`.

The first line of standard input is the job. Each later line names one of the peer's timings, and
is answered with a line of JSON.
"""

import copy
import json
import os
import re
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from statistics import median
from typing import Any

import numpy as np
from peers import Job, K, rows

_WORD = re.compile(r"\w+")
# The features that did best in `peers.py`: words, word pairs and character trigrams.
_FEATURES = {
    "base_vect_configs": [
        {"analyzer": "word", "ngram_range": [1, 2]},
        {"analyzer": "char_wb", "ngram_range": [3, 3]},
    ],
    "norm_p": 2,
}


def _cleaned(text: str) -> str:
    """PECOS's vectoriser only splits at spaces, and punctuation would cost it relevance."""
    return " ".join(_WORD.findall(text.lower()))


def _seconds(work: Callable[..., object], *arguments: object) -> float:
    started = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - started


def _median(work: Callable[[Any], object], items: Sequence[object]) -> float:
    return median(_seconds(work, item) for item in items)


class XRLinear:
    """The job has "products" (ids), "train", "queries", and how many of those are "timed"."""

    def __init__(self, job: Job) -> None:
        self._job = job
        self._timed = job["queries"][: job["timed"]]

    def train(self) -> float:
        from pecos.utils.featurization.text.vectorizers import Tfidf
        from pecos.xmc import Indexer, LabelEmbeddingFactory
        from pecos.xmc.xlinear.model import XLinearModel

        numbers = {id_: number for number, id_ in enumerate(self._job["products"])}
        answers = [[numbers[id_] for id_ in event["products"]] for event in self._job["train"]]
        labels = rows(answers, [[1] * len(each) for each in answers], len(numbers))
        started = time.perf_counter()
        texts = [_cleaned(event["query"]) for event in self._job["train"]]
        vectoriser = Tfidf.train(texts, copy.deepcopy(_FEATURES))  # It changes them.
        features = vectoriser.predict(texts)
        tree = Indexer.gen(LabelEmbeddingFactory.create(labels, features, method="pifa"))
        model = XLinearModel.train(features, labels, C=tree)
        with tempfile.TemporaryDirectory() as folder:
            model.save(folder)
            taken = time.perf_counter() - started
            self._model = XLinearModel.load(folder, is_predict_only=True)
        self._vectoriser = vectoriser
        return taken

    def _search(self, texts: Sequence[str]) -> Any:
        features = self._vectoriser.predict(list(map(_cleaned, texts)), threads=1)
        return self._model.predict(features, beam_size=10, only_topk=K, threads=1)

    def rankings(self) -> list[list[str]]:
        ids, found = self._job["products"], self._search(self._job["queries"])
        return [[ids[number] for number in row.indices[np.argsort(-row.data)]] for row in found]

    def one(self) -> float:
        return _median(self._search, [[query] for query in self._timed])

    def batch(self) -> float:
        return _seconds(self._search, self._timed) / len(self._timed)


class BM25:
    """The job has "products" and "queries", each as its list of our terms."""

    def __init__(self, job: Job) -> None:
        self._job = job

    def index(self) -> float:
        import bm25s

        self._engine = bm25s.BM25(backend="numba")
        return _seconds(lambda: self._engine.index(self._job["products"], show_progress=False))

    def rankings(self) -> list[list[int]]:
        queries = [terms or ["none"] for terms in self._job["queries"]]
        return list(self._engine.retrieve(queries, k=K, show_progress=False).documents.tolist())

    def one(self) -> float:
        return _median(
            lambda terms: self._engine.retrieve([terms], k=K, show_progress=False),
            [terms for terms in self._job["queries"][: self._job["timed"]] if terms],
        )


def main() -> None:
    job = json.loads(sys.stdin.readline())
    with os.fdopen(os.dup(1), "w") as results:
        os.dup2(2, 1)  # The peers' native code writes its progress to standard output.
        peer = {"XR-Linear": XRLinear, "bm25s": BM25}[job["peer"]](job)
        for line in sys.stdin:
            print(json.dumps(getattr(peer, line.strip())()), file=results, flush=True)


if __name__ == "__main__":
    main()
