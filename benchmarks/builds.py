"""What the benchmarks of the tree and of ELIAS share."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Unpack

from benchmarks import data
from benchmarks.data import DataSet
from benchmarks.importing import measured
from benchmarks.rivals import TIMED, median_seconds
from solar_stream import SearchOptions, Store


def quality(
    store: Store, found: DataSet, measures: Sequence[str], **options: Unpack[SearchOptions]
) -> list[float]:
    depth = max(int(name.partition("@")[2]) for name in measures)
    results = store.search_batch([e.query for e in found.test], depth, fields=(), **options)
    rankings = [[hit.id for hit in result.hits] for result in results]
    return [data.measure(name, rankings, found.test) for name in measures]


def latency(store: Store, found: DataSet, **options: Unpack[SearchOptions]) -> float:
    """The median seconds for one query's top 10."""
    search = partial(store.search, fields=(), **options)
    return median_seconds(search, [event.query for event in found.test[:TIMED]])


def peak_of_a_build(path: Path, device: str = "cpu") -> str:
    """The private memory of the process that `worker builder` starts."""
    return megabytes(
        measured("worker", "builder", "--once", "--device", device, "--store", path)[1]
    )


def megabytes(size: float) -> str:
    return f"{size / 2**20:,.0f} MB"


def microseconds(seconds: float) -> str:
    return f"{seconds * 1e6:,.0f} µs"
