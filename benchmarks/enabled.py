"""The whole search with the tree and ELIAS: off, switched on later, and on from the start."""

from collections.abc import Sequence
from functools import partial

from benchmarks import data
from benchmarks.builds import latency, microseconds, quality
from benchmarks.data import DataSet
from benchmarks.rivals import in_turns, seconds
from solar_stream import Store
from solar_stream.search.matchers import ALWAYS_ON


def _show(name: str, how: str, store: Store, found: DataSet, taken: float) -> None:
    (score,) = quality(store, found, ["nDCG@10"])
    new = found.test_new and data.measure(
        "Recall@10", data.ranked(store, found.test_new), found.test_new
    )
    times = in_turns(
        lambda: latency(store, found), lambda: latency(store, found, matchers=ALWAYS_ON)
    )
    timed = f"{microseconds(times[0])}, {times[0] / times[1]:.2f}"
    data.row(name, how, f"{score:.4f}", new or "", timed, f"{taken:.0f} s")


def run(name: str, found: DataSet, enabled: Sequence[str]) -> None:
    with data.scratch(found.products) as (store, _):
        train = partial(store.train, device="cpu")
        store.enable(enabled)
        store.add_events(found.train)
        taken = seconds(train)
        store.add_products(found.new_products)
        store.warm_up()
        _show(name, " and ".join(enabled) or "neither", store, found, taken)
        if not enabled:
            store.enable(["tree"])
            _show(name, "tree, after the ranker was fitted", store, found, seconds(train))


def main() -> None:
    parser = data.parser(__doc__)
    sets = ["movies", "movies-new", "packages", "beauty", "places"]
    parser.add_argument("--sets", nargs="+", default=sets)
    parser.add_argument("--enable", nargs="+", default=["", "tree", "tree,elias"])
    arguments = parser.parse_args()
    timed = "One query, and beside the three matchers alone"
    data.header("Set", "Switched on", "nDCG@10", "Recall@10, new products", timed, "`train`")
    for name in arguments.sets:
        found = data.load(arguments.data / name)
        for enabled in arguments.enable:
            run(name, found, enabled.split(",") if enabled else [])


if __name__ == "__main__":
    main()
