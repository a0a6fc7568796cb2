"""SOLAR alone: the fast path beside a float reference, and K, B and m as in the paper's table 4."""

import time
from statistics import median

from benchmarks import data
from benchmarks.data import DataSet
from benchmarks.reference import Reference
from solar_stream import SearchOptions, Store
from solar_stream.node import Node


def agreement(name: str, found: DataSet) -> None:
    with data.scratch(found.products) as (store, path), Node(path) as node:
        store.add_events(found.train)
        store.train()
        reference = Reference(node)
        rankings = [
            data.ranked(store, found.test, "solar"),
            [reference.search(e.query, 10) for e in found.test],
        ]
        fast, exact = (data.measure("nDCG@10", each, found.test) for each in rankings)
        data.row(name, f"{fast:.4f}", f"{exact:.4f}", f"{fast - exact:+.4f}")


def _cell(store: Store, found: DataSet, options: SearchOptions) -> tuple[str, float]:
    rankings, times = [], []
    for event in found.test:
        started = time.perf_counter()
        hits = store.search(event.query, 5, **options).hits
        times.append(time.perf_counter() - started)
        rankings.append([hit.id for hit in hits])
    precisions = (f"{data.measure(f'P@{k}', rankings, found.test):.3f}" for k in (1, 3, 5))
    return " / ".join(precisions), median(times) * 1_000


def sweep(found: DataSet, chunks: list[int], buckets: list[int], ms: list[int]) -> None:
    data.header("K", "B", "m", "Ours: P@1 / 3 / 5", "ms", "The paper's scoring: P@1 / 3 / 5")
    for k in chunks:
        for b in buckets:
            settings = {"model.chunks": k, "model.buckets": b, "ranker.examples": 0}
            with data.scratch(found.products, settings) as (store, _):
                store.add_events(found.train)
                store.train()
                for m in ms:
                    options = SearchOptions(matchers=["solar"], fields=(), m=m)
                    ours, milliseconds = _cell(store, found, options)
                    papers, _ = _cell(store, found, options | {"scoring": "paper"})
                    data.row(k, b, m, ours, f"{milliseconds:.2f}", papers)


def main() -> None:
    parser = data.parser(__doc__)
    parser.add_argument(
        "--sets", nargs="*", default=["movies", "packages"], help="for the reference"
    )
    parser.add_argument("--sweep", default="movies", help="the set to sweep on")
    parser.add_argument("--chunks", nargs="*", type=int, default=[4, 8, 16])
    parser.add_argument("--buckets", nargs="+", type=int, default=[256, 1_024, 4_096])
    parser.add_argument("-m", nargs="+", type=int, default=[2, 25])
    arguments = parser.parse_args()
    data.header("Set", "Fast path", "Float reference", "Difference")
    for name in arguments.sets:
        agreement(name, data.load(arguments.data / name))
    sweep(
        data.load(arguments.data / arguments.sweep),
        arguments.chunks,
        arguments.buckets,
        arguments.m,
    )


if __name__ == "__main__":
    main()
