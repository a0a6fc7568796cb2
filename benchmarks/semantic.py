"""What the semantic matcher gains and costs, with no events and after training."""

import time
from statistics import median, quantiles

from benchmarks import data
from benchmarks.data import DataSet
from benchmarks.rivals import seconds
from solar_stream import Store
from solar_stream.search.matchers import ALWAYS_ON


def _ndcg(store: Store, found: DataSet, *matchers: str) -> float:
    return data.measure("nDCG@10", data.ranked(store, found.test, *matchers), found.test)


def _added_time(store: Store, queries: list[str]) -> str:
    """Each query is new to the encoder. A first search warms what the two sides share."""
    added = []
    for query in queries:
        times = []
        for matchers in (ALWAYS_ON, ALWAYS_ON, ()):
            start = time.perf_counter()
            store.search(query, matchers=matchers)
            times.append(1e3 * (time.perf_counter() - start))
        added.append(times[2] - times[1])
    return f"{median(added):.1f}, {quantiles(added, n=20)[-1]:.1f}"


def run(name: str, found: DataSet, model: str | None) -> None:
    with data.scratch(found.products) as (store, _):
        store.enable(["semantic"], model=model)
        rate = len(found.products) / seconds(store.train)
        store.warm_up()
        added = _added_time(store, list({str(event.query) for event in found.test[:500]}))
        scores = [_ndcg(store, found, *each) for each in (["semantic"], ALWAYS_ON, ())]
        store.add_events(found.train)
        store.train()
        scores += [_ndcg(store, found, *ALWAYS_ON), _ndcg(store, found)]
        data.row(name, *scores, added, f"{rate:.0f}")


def main() -> None:
    parser = data.parser(__doc__)
    parser.add_argument("--sets", nargs="+", default=["aisles", "movies"])
    parser.add_argument("--model", help="a name or a folder")
    arguments = parser.parse_args()
    scores = "Alone", "No events: off", "On", "Trained: off", "On"
    data.header("Set", *scores, "Added ms: median, p95", "Products encoded a second")
    for name in arguments.sets:
        run(name, data.load(arguments.data / name), arguments.model)


if __name__ == "__main__":
    main()
