"""A simulated click log, drawn from the movies' judgments, beside a table of counts with BM25.

Queries repeat by Zipf's law, and one click in ten is noise. Half way through the 120 days, the
popularity of queries drifts, and the clicks of some move to another film. Near the end a bot sends
a tenth as many events again: half for one query, half for random ones.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from benchmarks import data
from benchmarks.data import DataSet
from benchmarks.relevance import peer_rankings
from solar_stream import Event

_START, _SPAN = 1_700_000_000, 120 * 86_400
_NOISE, _MOVED, _HEAD = 0.1, 100, 500


class Simulation:
    def __init__(self, found: DataSet, events: int, seed: int) -> None:
        self._rng = rng = np.random.default_rng(seed)
        self._ids = [product.id for product in found.products]
        self._events = events
        self._judged = [found.train[i] for i in rng.permutation(len(found.train))]
        self._early = 1 / np.arange(1, len(self._judged) + 1)
        self._late = self._early * rng.lognormal(0, 1, len(self._judged))
        moving = rng.choice(_HEAD, _MOVED, replace=False).tolist()
        self.moved = {i: replace(self._judged[i], products=[self._any_film()]) for i in moving}
        self.truth = [self.moved.get(i, event) for i, event in enumerate(self._judged)]
        """What is relevant at the end, by the query's rank."""

    def _any_film(self) -> str:
        return self._ids[self._rng.integers(len(self._ids))]

    def _shoppers(
        self, truth: Sequence[Event], weights: np.typing.NDArray[np.float64]
    ) -> Iterator[tuple[object, str]]:
        rng = self._rng
        for index in rng.choice(len(truth), self._events // 2, p=weights / weights.sum()).tolist():
            event = truth[index]
            chosen = event.products[int(len(event.products) * rng.random() ** 2)]
            yield event.query, self._any_film() if rng.random() < _NOISE else chosen

    def log(self) -> Iterator[Event]:
        target, count = self._any_film(), 0
        for truth, weights in ((self._judged, self._early), (self.truth, self._late)):
            for query, id_ in self._shoppers(truth, weights):
                count += 1
                time = _START + _SPAN * count / self._events
                yield Event(str(query), [id_], time=time)
                if 0.85 < count / self._events <= 0.95:
                    junk = self._rng.bytes(5).hex() if count % 2 else "free movies online"
                    yield Event(junk, [target], time=time)


def main() -> None:
    parser = data.parser(__doc__)
    parser.add_argument("--capacity", type=int, default=5_000, help="of the replay buffer")
    parser.add_argument("--enable", nargs="+", default=[], help="tree, elias or both")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument(
        "--validate", action="store_true", help="take unseen queries from train, for tuning"
    )
    arguments = parser.parse_args()
    found = data.load(arguments.data / "movies")
    if arguments.validate:
        found = replace(found, train=found.train[2_000:], test=found.train[:2_000])
    simulation = Simulation(found, 100 * arguments.capacity, arguments.seed)
    table: dict[object, Counter[str]] = defaultdict(Counter)

    def counted() -> Iterator[Event]:
        for event in simulation.log():
            table[event.query].update(event.products)
            yield event

    with data.scratch(found.products, {"training.replay_capacity": arguments.capacity}) as (
        store,
        _,
    ):
        store.enable(arguments.enable)
        store.add_events(counted())
        store.train()
        seen = [(rank, e) for rank, e in enumerate(simulation.truth) if e.query in table]
        groups = {
            "Seen": [event for _, event in seen],
            "Seen: head, unmoved": [
                e for rank, e in seen if rank < _HEAD and rank not in simulation.moved
            ],
            "Seen: tail, 10 clicks at most": [e for _, e in seen if table[e.query].total() <= 10],
            "Seen: clicks moved": list(simulation.moved.values()),
            "Unseen": found.test,
        }
        data.header("nDCG@10", "Queries", "Counts, then BM25", "SOLAR alone", "Ours")
        for name, events in groups.items():
            backing = peer_rankings("bm25s", "n-grams and fields", found, events)
            baseline = [
                list(dict.fromkeys([id_ for id_, _ in table[event.query].most_common(10)] + rest))
                for event, rest in zip(events, backing, strict=True)
            ]
            rankings = baseline, data.ranked(store, events, "solar"), data.ranked(store, events)
            data.row(
                name, len(events), *(data.measure("nDCG@10", each, events) for each in rankings)
            )


if __name__ == "__main__":
    main()
