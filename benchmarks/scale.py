"""Generated catalogs of 167,000 and 1.67 million products: query time, memory and disk."""

import argparse
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from statistics import fmean

import numpy as np
import psutil
from threadpoolctl import threadpool_limits

from benchmarks import data, generated
from benchmarks.importing import measured, private_bytes
from benchmarks.rivals import in_turns, median_seconds
from benchmarks.serving import serving
from solar_stream import Event, Store
from solar_stream.client import Client
from solar_stream.node import Node
from solar_stream.search.context import Contexts
from solar_stream.search.loader import ModelLoader
from solar_stream.search.matchers import solar
from solar_stream.search.request import Request

_BUCKETS = {167_000: 8_192, 1_670_000: 30_000}


def disk(folder: Path) -> int:
    return sum(file.stat().st_blocks * 512 for file in folder.rglob("*") if file.is_file())


def build(path: Path, catalog: generated.Catalog, products: int) -> None:
    settings = {"model.chunks": 16, "model.buckets": _BUCKETS[products]}
    file = path.with_suffix(".jsonl")
    with Store.create(path, products=products, settings=settings) as store:
        catalog.write(file)
        store.add_events(catalog.train())
    for command in (["import-products", file], ["train"]):
        taken, peak = measured(*command, "--store", path)
        data.row(f"{products:,}", f"`{command[0]}`", f"{taken:,.0f} s, {peak / 1e6:,.0f} MB")


def describe(name: str, path: Path, store: Store, events: Sequence[Event]) -> None:
    found = data.ranked(store, events, "solar")
    exact = store.search_batch([e.query for e in events[:300]], matchers=["solar"], exhaustive=True)
    shared = [{h.id for h in e.hits} & set(ids) for e, ids in zip(exact, found, strict=False)]
    data.row(name, "top 10 shared with the exhaustive one", fmean(map(len, shared)) / 10)
    data.row(name, "nDCG@10, SOLAR", data.measure("nDCG@10", found, events))
    with serving(path) as (address, pid), closing(Client(address)) as client:
        for event in events:
            client.search(event.query)
        pss = psutil.Process(pid).memory_full_info().pss
        data.row(
            name, "server: private, PSS", f"{private_bytes(pid) / 1e6:,.0f} MB, {pss / 1e6:,.0f} MB"
        )
    for part in ("index/catalog", "index/clicks", "log", "checkpoints"):
        data.row(name, f"disk: `{part}`", f"{disk(path / part) / 1e6:,.0f} MB")


def bandwidth(name: str, path: Path, events: Sequence[Event]) -> None:
    """The kernel that reads the probed output layers, beside numpy just reading the same bytes."""
    with Node(path) as node:
        models = ModelLoader(node).refresh()
        assert models.nets
        with Contexts(node).open(models, events[0].query, Request()) as context:
            probe = partial(solar.SolarMatch(context)._run, solar.probed(16), 40)
            layers = [models.nets[i].output.view(np.int64) for i in range(solar.probed(16))]
            ours, limit = in_turns(
                lambda: median_seconds(lambda _: probe(), events),
                lambda: median_seconds(
                    lambda _: [np.bitwise_or.reduce(x, None) for x in layers], events
                ),
            )
    size = sum(layer.nbytes for layer in layers) / 1e9
    data.row(name, "probe kernel, plain read", f"{size / ours:.0f} GB/s, {size / limit:.0f} GB/s")


def scan(products: int) -> float:
    vectors = np.random.default_rng(0).random((products, 256), np.float32)
    with threadpool_limits(1):
        return median_seconds(lambda query: np.argpartition(vectors @ query, -10), vectors[:15])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--keep", type=Path, help="a folder for the stores, to use them again")
    arguments = parser.parse_args()
    data.header("Products", "Measure", "Result")
    timings = []
    with ExitStack() as opened:
        folder = arguments.keep or Path(opened.enter_context(tempfile.TemporaryDirectory()))
        for products in _BUCKETS:
            path, catalog = folder / str(products), generated.Catalog(products)
            if not path.exists():
                build(path, catalog, products)
            events = catalog.test(1_000)
            with Store(path) as store:
                describe(f"{products:,}", path, store, events)
            bandwidth(f"{products:,}", path, events)
            store = opened.enter_context(Store(path))
            for matchers in (["solar"], []):
                search = partial(store.search, matchers=matchers, fields=())
                timings.append(partial(median_seconds, search, [e.query for e in events]))
        times, exact = in_turns(*timings, rounds=5), scan(max(_BUCKETS))
    data.header("One query", "167,000", "1,670,000", "Ratio", "numpy scan", "Ratio")
    for name, (small, large) in (("SOLAR", times[::2]), ("whole search", times[1::2])):
        cells = [f"{each * 1e3:.2f} ms" for each in (small, large, exact)]
        data.row(name, *cells[:2], f"{large / small:.2f}", cells[2], large / exact)


if __name__ == "__main__":
    main()
