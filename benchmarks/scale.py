"""Generated catalogs of one and of ten million products: time, memory and disk."""

import argparse
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from statistics import fmean

import numpy as np
import psutil

from benchmarks import data, generated
from benchmarks.importing import measured, private_bytes
from benchmarks.rivals import seconds
from benchmarks.serving import serving
from solar_stream import Event, Store
from solar_stream.client import Client

_QUERIES, _TURN, _EXHAUSTIVE = 2_000, 100, 100


def disk(folder: Path) -> int:
    return sum(file.stat().st_blocks * 512 for file in folder.rglob("*") if file.is_file())


def build(path: Path, catalog: generated.Catalog, products: int) -> None:
    with Store.create(path, products=products) as store:
        store.add_events(catalog.train())
    with tempfile.NamedTemporaryFile(dir=path) as file:
        catalog.write(Path(file.name))
        for command in (["import-products", file.name], ["train"]):
            taken, peak = measured(*command, "--store", path)
            data.row(f"{products:,}", f"`{command[0]}`", f"{taken:,.0f} s, {peak / 1e6:,.0f} MB")


def describe(name: str, path: Path, events: Sequence[Event]) -> None:
    with Store(path) as store:
        found, some = data.ranked(store, events, "solar"), [e.query for e in events[:_EXHAUSTIVE]]
        exact = store.search_batch(some, matchers=["solar"], exhaustive=True)
        for label, ranked in (("SOLAR", found), ("whole search", data.ranked(store, events))):
            data.row(name, f"nDCG@10, {label}", data.measure("nDCG@10", ranked, events))
    shared = [{h.id for h in e.hits} & set(ids) for e, ids in zip(exact, found, strict=False)]
    data.row(name, "top 10 shared with the exhaustive one", fmean(map(len, shared)) / 10)
    with serving(path) as (address, pid), closing(Client(address)) as client:
        for event in events:
            client.search(event.query)
        sizes = private_bytes(pid), psutil.Process(pid).memory_full_info().pss
        data.row(name, "server: private, PSS", ", ".join(f"{n / 1e6:,.0f} MB" for n in sizes))
    for part in ("index/catalog", "index/clicks", "log", "checkpoints"):
        data.row(name, f"disk: `{part}`", f"{disk(path / part) / 1e6:,.0f} MB")


def searches(stores: dict[str, tuple[Store, Sequence[Event]]], *matchers: str) -> list[str]:
    """The median and the p99 in each store, which take turns."""
    times = {name: list[float]() for name in stores}
    for start in range(0, _QUERIES, _TURN):
        for name, (store, events) in stores.items():
            search = partial(store.search, matchers=matchers, fields=())
            times[name] += [seconds(search, e.query) for e in events[start : start + _TURN]]
    figures = (1e3 * np.quantile(each, [0.5, 0.99]) for each in times.values())
    return [f"{median:.2f}, {p99:.2f} ms" for median, p99 in figures]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", nargs="+", type=int, default=[1_000_000, 10_000_000])
    parser.add_argument("--keep", type=Path, help="a folder for the stores, to use them again")
    arguments = parser.parse_args()
    data.header("Products", "Measure", "Result")
    with ExitStack() as opened:
        folder = arguments.keep or Path(opened.enter_context(tempfile.TemporaryDirectory()))
        tests = {}
        for products in arguments.sizes:
            path, catalog = folder / str(products), generated.Catalog(products)
            if not path.exists():
                build(path, catalog, products)
            tests[products] = catalog.test(_QUERIES)
            describe(f"{products:,}", path, tests[products])
        stores = {
            f"{products:,}": (opened.enter_context(Store(folder / str(products))), events)
            for products, events in tests.items()
        }
        for store, _ in stores.values():
            store.warm_up()
        data.header("Median, p99", *stores)
        data.row("the whole search, for a new query", *searches(stores))
        data.row("the same again", *searches(stores))
        searches(stores, "solar")
        data.row("SOLAR", *searches(stores, "solar"))


if __name__ == "__main__":
    main()
