"""`train` and queries, in turns with XR-Linear and bm25s. Queries use one thread."""

import gc
from collections.abc import Callable
from functools import partial

import torch  # noqa: F401  Loaded before the clock starts, as the peers' libraries are.

from benchmarks import data, rivals
from benchmarks.data import DataSet
from benchmarks.rivals import Peer, in_turns, median_seconds, seconds
from solar_stream import Store


def _compare(name: str, work: str, ours: Callable[[], float], peer: Callable[[], float]) -> float:
    ours(), peer()  # Both compile and fill their caches.
    mine, theirs = in_turns(ours, peer)
    data.row(name, work, f"{mine * 1e6:,.0f} µs", f"{theirs * 1e6:,.0f} µs", f"{mine / theirs:.2f}")
    return mine


def queries(name: str, found: DataSet, store: Store, xr: Peer) -> None:
    """Like the peers we return no fields. Unlike them, we return ids and titles."""
    texts = [event.query for event in found.test]

    def one(*matchers: str, **options: None) -> Callable[[], float]:
        search = partial(store.search, matchers=matchers, **({"fields": ()} | options))
        return lambda: median_seconds(search, texts)

    def batch() -> float:
        return seconds(partial(store.search_batch, texts, matchers=["solar"], fields=())) / len(
            texts
        )

    _compare(name, "one query, SOLAR", one("solar"), lambda: xr("one"))
    _compare(name, "one query, whole search", one(), lambda: xr("one"))
    _compare(name, "the same, returning every field", one(fields=None), lambda: xr("one"))
    _compare(name, "batches, SOLAR", batch, lambda: xr("batch"))
    with rivals.bm25s(found) as bm25s:
        bm25s("index")
        _compare(name, "one query, lexical (bm25s)", one("lexical"), lambda: bm25s("one"))


def run(name: str, found: DataSet) -> None:
    gc.freeze()  # The data set is not ours to pay for.
    with data.scratch(found.products) as (store, _), rivals.xr_linear(found) as xr:
        store.add_events(found.train)
        store.warm_up()
        ours, theirs = seconds(partial(store.train, device="cpu")), xr("train")
        data.row(name, "`train`", f"{ours:.1f} s", f"{theirs:.1f} s", f"{ours / theirs:.2f}")
        xr("load")
        peer = data.measure("nDCG@10", xr("rankings"), found.test)
        for work, matchers in (("SOLAR", ["solar"]), ("whole search", [])):
            mine = data.measure("nDCG@10", data.ranked(store, found.test, *matchers), found.test)
            data.row(name, f"nDCG@10, {work}", mine, peer, "")
        queries(name, found, store, xr)


def main() -> None:
    parser = data.parser(__doc__)
    parser.add_argument("--sets", nargs="+", default=["movies", "packages", "beauty", "places"])
    arguments = parser.parse_args()
    data.header("Set", "Work", "Ours", "XR-Linear", "Ratio")
    for name in arguments.sets:
        run(name, data.load(arguments.data / name))


if __name__ == "__main__":
    main()
