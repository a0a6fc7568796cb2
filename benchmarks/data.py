"""The data sets, and what every benchmark does with them."""

import argparse
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

from solar_stream import Event, Product, Store
from solar_stream.config import DEFAULT_PRODUCTS
from solar_stream.evaluation.metrics import of_query
from solar_stream.formats.events import EventReader
from solar_stream.formats.products import ProductReader
from solar_stream.formats.reading import Reading

COMMAND = str(Path(sys.executable).with_name("solar-stream"))
CACHE = Path(__file__).parents[1] / ".cache"


@dataclass(frozen=True)
class DataSet:
    products: list[Product]
    new_products: list[Product]
    """Added after training."""
    train: list[Event]
    test: list[Event]
    test_new: list[Event]


def load(folder: Path) -> DataSet:
    def products(stem: str) -> list[Product]:
        with Reading(list(folder.glob(f"{stem}.*"))) as reading:
            return list(ProductReader(reading, {}, lambda _: None).read(Product.from_record))

    def events(stem: str) -> tuple[list[Event], int]:
        with Reading(list(folder.glob(f"{stem}.*"))) as reading:
            return list((reader := EventReader(reading)).read(Event.of)), reader.labels

    train, labels = events("train")
    if not train:
        raise SystemExit(f"{folder} has no train file. docs/benchmarks.md describes the folder.")
    catalog = products("products") or [Product(str(n)) for n in range(labels)]
    return DataSet(
        catalog, products("new-products"), train, events("test")[0], events("test-new")[0]
    )


def parser(description: str | None) -> argparse.ArgumentParser:
    made = argparse.ArgumentParser(description=description)
    made.add_argument("data", type=Path, help="the folder that holds one folder for each data set")
    return made


@contextmanager
def scratch(
    products: Sequence[Product],
    settings: Mapping[str, object] | None = None,
    *,
    sized: bool = False,
) -> Iterator[tuple[Store, Path]]:
    """A temporary store with default settings, sized for its catalog only if asked, or if that is
    over twice the default size."""
    size = len(products) if sized or len(products) > 2 * DEFAULT_PRODUCTS else DEFAULT_PRODUCTS
    with (
        tempfile.TemporaryDirectory() as folder,
        Store.create(folder, products=size, settings=settings) as store,
    ):
        store.add_products(products)
        yield store, Path(folder)


def ranked(store: Store, events: Sequence[Event], *matchers: str) -> list[list[str]]:
    results = store.search_batch([e.query for e in events], 10, matchers=matchers, fields=())
    return [[hit.id for hit in result.hits] for result in results]


def measure(name: str, rankings: Sequence[Sequence[str]], events: Sequence[Event]) -> float:
    """A metric such as "nDCG@10". We and the peers are all scored by this."""
    k = int(name.partition("@")[2])
    return fmean(of_query(r, e.products, [k])[name] for r, e in zip(rankings, events, strict=True))


def row(*cells: object) -> None:
    """A line of a Markdown table."""
    print(
        "|",
        " | ".join(f"{c:.3f}" if isinstance(c, float) else str(c) for c in cells),
        "|",
        flush=True,
    )


def header(*names: str) -> None:
    print()
    row(*names)
    row(*["---"] * len(names))
