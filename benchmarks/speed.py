"""`train` and queries, in turns with XR-Linear and bm25s. Queries use one thread."""

import gc
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import torch  # noqa: F401  Loaded before the clock starts, as the peers' libraries are.

from benchmarks import chart, data, rivals
from benchmarks.data import DataSet
from benchmarks.rivals import TIMED, Peer, in_turns, median_seconds, seconds
from solar_stream import Store
from solar_stream.records import Query

_ROUNDS = 25  # On a shared host, the median of five moves a ratio by a quarter.


def _compare(
    name: str, work: str, ours: Callable[[], float], peer: Callable[[], float]
) -> list[float]:
    ours(), peer()  # Both compile and fill their caches.
    return _report(name, work, in_turns(ours, peer, rounds=_ROUNDS))


def _report(name: str, work: str, times: list[float]) -> list[float]:
    mine, theirs = times
    data.row(name, work, *(f"{each * 1e6:,.0f} µs" for each in times), f"{mine / theirs:.2f}")
    return times


def _on_threads(store: Store, texts: Sequence[Query], threads: int) -> float:
    """Return the seconds that pass for each search, while this many threads keep searching."""

    def keep_searching(own: Sequence[Query]) -> None:
        for text in own:
            store.search(text, fields=())

    shares = [[*texts[start:], *texts[:start]] for start in range(0, TIMED, TIMED // threads)]
    with ThreadPoolExecutor(threads) as pool:
        return seconds(lambda: [*pool.map(keep_searching, shares)]) / (threads * len(texts))


def queries(name: str, found: DataSet, store: Store, xr: Peer) -> chart.Points:
    """Like the peers we return no fields. Unlike them, we return ids and titles."""
    texts = [event.query for event in found.test[:TIMED]]

    def one(*matchers: str, **options: None) -> Callable[[], float]:
        search = partial(store.search, matchers=matchers, **({"fields": ()} | options))
        return lambda: median_seconds(search, texts)

    def batch() -> float:
        search = partial(store.search_batch, texts, matchers=["solar"], fields=())
        return seconds(search) / len(texts)

    def quality(work: str, theirs: list[list[str]], *matchers: str) -> list[float]:
        rankings = data.ranked(store, found.test, *matchers), theirs
        scores = [data.measure("nDCG@10", each, found.test) for each in rankings]
        data.row(name, f"nDCG@10, {work}", *scores, "")
        return scores

    def first_time() -> list[float]:
        """The process has met neither these queries nor, at first, their words."""
        store.warm_up()
        return [one()(), xr("one")]

    xr("one")
    _report(name, "one query, whole search, the first time", first_time())
    solar = _compare(name, "one query, SOLAR", one("solar"), lambda: xr("one"))
    whole = _compare(name, "one query, whole search", one(), lambda: xr("one"))
    _compare(name, "the same, returning every field", one(fields=None), lambda: xr("one"))
    _compare(name, "batches, SOLAR", batch, lambda: xr("batch"))
    alone, both = in_turns(*(partial(_on_threads, store, texts, n) for n in (1, 2)), rounds=_ROUNDS)
    data.row(
        name,
        "searches a second: two threads, one",
        f"{1 / both:,.0f}",
        f"{1 / alone:,.0f}",
        f"{alone / both:.2f}",
    )
    with rivals.bm25s(found) as bm25s:
        bm25s("index")
        lexical = _compare(name, "one query, lexical (bm25s)", one("lexical"), lambda: bm25s("one"))
        by_bm25s = [[found.products[number].id for number in each] for each in bm25s("rankings")]
    by_xr = xr("rankings")
    solar_quality, xr_quality = quality("SOLAR", by_xr, "solar")
    return {
        "solar-stream": (whole[0], quality("whole search", by_xr)[0]),
        "its SOLAR matcher alone": (solar[0], solar_quality),
        "PECOS XR-Linear": (whole[1], xr_quality),
        "bm25s": (lexical[1], quality("lexical (bm25s)", by_bm25s, "lexical")[1]),
    }


def run(name: str, found: DataSet, sized: bool, trainings: int) -> chart.Points:
    gc.freeze()  # The data set is not ours to pay for.
    stores: list[Store] = []

    def train() -> float:
        newest.close()
        store, _ = newest.enter_context(data.scratch(found.products, sized=sized))
        store.add_events(found.train)
        store.warm_up()
        stores[:] = [store]
        return seconds(partial(store.train, device="cpu"))

    with rivals.xr_linear(found) as xr, ExitStack() as newest:
        theirs, ours = in_turns(lambda: xr("train"), train, rounds=trainings)
        data.row(name, "`train`", f"{ours:.1f} s", f"{theirs:.1f} s", f"{ours / theirs:.2f}")
        return queries(name, found, stores[0], xr)


def main() -> None:
    parser = data.parser(__doc__)
    parser.add_argument("--sets", nargs="+", default=["movies", "packages", "beauty"])
    parser.add_argument("--sized", action="store_true", help="as by `init --products N`")
    parser.add_argument("--trainings", type=int, default=3, help="how often each side trains")
    parser.add_argument("--chart", type=Path, help="where to draw quality against latency")
    arguments = parser.parse_args()
    data.header("Set", "Work", "Ours", "XR-Linear", "Ratio")
    points = {
        name: run(name, data.load(arguments.data / name), arguments.sized, arguments.trainings)
        for name in arguments.sets
    }
    if arguments.chart:
        chart.draw(points, arguments.chart)


if __name__ == "__main__":
    main()
