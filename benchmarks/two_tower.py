"""The SOLAR paper's DSSM baseline on movies: a trained two-tower model, served by faiss's HNSW."""

from collections.abc import Sequence
from functools import partial
from statistics import fmean
from typing import Any

import faiss
import numpy as np
import torch
from torch.nn.functional import cross_entropy, normalize

from benchmarks import data
from benchmarks.data import DataSet
from benchmarks.rivals import median_seconds
from solar_stream import Event
from solar_stream.analysis import features, text

_ROWS, _WIDTH, _BATCH, _SHARPNESS, _MOST_PASSES = 2**17, 256, 512, 12.0, 12


def _rows(query: object) -> Any:
    return (
        np.unique(np.frombuffer(features.of(" ".join(text.words(str(query)))), "<u4")).astype(
            np.int64
        )
        % _ROWS
    )


class Towers:
    """Both sum embeddings of our hashed features. A product adds a row of its own."""

    def __init__(self, found: DataSet) -> None:
        torch.manual_seed(0)
        self.ids = [product.id for product in found.products]
        self._products = [
            np.append(_rows(p.title), _ROWS + n) for n, p in enumerate(found.products)
        ]
        self._table = torch.nn.EmbeddingBag(_ROWS + len(self.ids), _WIDTH, mode="sum", sparse=True)
        torch.nn.init.normal_(self._table.weight, std=0.1)
        self._optimiser = torch.optim.Adagrad(self._table.parameters(), lr=0.05)

    def _embed(self, bags: Sequence[Any]) -> torch.Tensor:
        starts = torch.tensor(np.cumsum([0, *map(len, bags[:-1])]))
        return normalize(self._table(torch.from_numpy(np.concatenate(bags)), starts))

    def learn(self, events: Sequence[Event], rng: np.random.Generator) -> None:
        """One pass of softmax, against the batch's other products and as many random ones."""
        numbers = {id_: number for number, id_ in enumerate(self.ids)}
        pairs = [(_rows(e.query), numbers[id_]) for e in events for id_ in e.products]
        for part in np.array_split(rng.permutation(len(pairs)), len(pairs) // _BATCH):
            queries, answers = zip(*(pairs[i] for i in part), strict=True)
            drawn = rng.integers(len(self.ids), size=_BATCH)
            shown, places = np.unique([*answers, *drawn], return_inverse=True)
            scores = self._embed(queries) @ self._embed([self._products[n] for n in shown]).T
            self._optimiser.zero_grad()
            cross_entropy(_SHARPNESS * scores, torch.from_numpy(places[: len(part)])).backward()
            self._optimiser.step()

    def vectors(self) -> Any:
        return self._embed(self._products).detach().numpy()

    def search(self, index: Any, query: object) -> list[str]:
        vector = self._table.weight.detach().numpy()[_rows(query)].sum(axis=0, keepdims=True)
        vector /= np.linalg.norm(vector) or 1
        return [self.ids[number] for number in index.search(vector, 10)[1][0].tolist()]

    def exact(self) -> Any:
        index = faiss.IndexFlatIP(_WIDTH)
        index.add(self.vectors())
        return index


def trained(found: DataSet) -> Towers:
    """For as many passes as do best on a slice of the training events."""
    rng, trial, held, scores = np.random.default_rng(0), Towers(found), found.train[:1_000], []
    for _ in range(_MOST_PASSES):
        trial.learn(found.train[1_000:], rng)
        search = partial(trial.search, trial.exact())
        scores.append(data.measure("nDCG@10", [search(e.query) for e in held], held))
    towers = Towers(found)
    for _ in range(1 + int(np.argmax(scores))):
        towers.learn(found.train, rng)
    return towers


def main() -> None:
    found = data.load(data.parser(__doc__).parse_args().data / "movies")
    faiss.omp_set_num_threads(1)
    towers, texts = trained(found), [event.query for event in found.test]
    graph = faiss.IndexHNSWFlat(_WIDTH, 32, faiss.METRIC_INNER_PRODUCT)
    graph.hnsw.efConstruction = 200
    graph.add(towers.vectors())
    exact = list(map(partial(towers.search, towers.exact()), texts))
    data.header("Index", "Share of the exact top 10", "Recall@10", "nDCG@10", "One query")
    for width in (0, 16, 64, 256):
        graph.hnsw.efSearch = width
        search = partial(towers.search, graph if width else towers.exact())
        rankings = list(map(search, texts))
        data.row(
            f"HNSW, efSearch {width}" if width else "exact",
            fmean(len({*a} & {*b}) / 10 for a, b in zip(rankings, exact, strict=True)),
            *(data.measure(name, rankings, found.test) for name in ("Recall@10", "nDCG@10")),
            f"{median_seconds(search, texts) * 1e6:,.0f} µs",
        )


if __name__ == "__main__":
    main()
