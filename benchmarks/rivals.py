"""Starts the peers of `timed_peers.py`, and takes turns with them."""

import json
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from statistics import median
from typing import Any, TypeAlias

import numpy as np

from benchmarks.data import CACHE, DataSet
from solar_stream import Event
from solar_stream.analysis import terms
from solar_stream.analysis.analyzer import analyzer_for
from solar_stream.index.products import Unpacked, indexed
from solar_stream.schema import Schema

Peer: TypeAlias = Callable[[str], Any]
"""Runs the peer's method of that name."""

TIMED = 1_000
"""Test queries in one turn."""

_SCRIPT = Path(__file__).with_name("timed_peers.py")


@contextmanager
def _started(job: dict[str, Any]) -> Iterator[Peer]:
    command = [CACHE / "peers/bin/python", _SCRIPT]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdin
        assert process.stdout
        requests, answers = process.stdin, process.stdout

        def ask(method: str) -> Any:
            requests.write(f"{method}\n".encode())
            requests.flush()
            return json.loads(answers.readline())

        requests.write(json.dumps(job | {"timed": TIMED}).encode() + b"\n")
        yield ask


def xr_linear(found: DataSet, *, titles: bool = False) -> AbstractContextManager[Peer]:
    examples = [Event(p.title, [p.id]) for p in found.products if titles and p.title]
    return _started(
        {
            "peer": "XR-Linear",
            "products": [product.id for product in found.products],
            "train": [event.to_record() for event in found.train + examples],
            "queries": [event.query for event in found.test],
        }
    )


def _terms(made: terms.Terms, title: str, *texts: str) -> bytes:
    split = analyzer_for("en").tokens
    words = map(made.of_text, split(" ".join([title, *texts])))
    return b"".join([*map(made.of_title, split(title)), *words])


def product_terms(found: DataSet) -> list[bytes]:
    schema, made = Schema({}, {}), terms.Terms(analyzer_for("en"))
    for product in found.products:
        schema.observe(product.fields)
    products = dict(enumerate(Unpacked(p.id, p.title, p.fields) for p in found.products))
    documents = indexed(products, schema)[0].values()
    return [_terms(made, each.title, *(text for _, text in each.texts)) for each in documents]


def bm25s(found: DataSet) -> AbstractContextManager[Peer]:
    """It is handed our terms ready made, where our timings include making them."""

    def named(packed: bytes) -> list[str]:
        return [f"{term:x}" for term in np.frombuffer(packed, terms.TERM).tolist()]

    made = terms.Terms(analyzer_for("en"))
    queries = [named(_terms(made, str(event.query))) for event in found.test]
    products = list(map(named, product_terms(found)))
    return _started({"peer": "bm25s", "products": products, "queries": queries})


def seconds(work: Callable[..., object], *arguments: object) -> float:
    started = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - started


def median_seconds(work: Callable[[Any], object], items: Sequence[object]) -> float:
    return median(seconds(work, item) for item in items)


def in_turns(*timings: Callable[[], float], rounds: int = 3) -> list[float]:
    """The median of each timing. Taking turns spreads the machine's moods over all of them."""
    rows = [[timing() for timing in timings] for _ in range(rounds)]
    return [median(column) for column in zip(*rows, strict=True)]
