"""With `up` running: streaming beside `train`, and how soon products and clicks count."""

import random
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from statistics import median

from benchmarks import data
from benchmarks.data import COMMAND, DataSet
from solar_stream import Event, Store
from solar_stream.client import Client

_RATE, _CALL = 200, 20  # Events a second, and in one call: slow enough for the workers to keep up.
_FIRST = ["Velvet", "Copper", "Silent", "Paper", "Winter"]
_SECOND = ["Orchard", "Lighthouse Keeper", "Cartographer", "Regatta"]


@contextmanager
def running(path: Path) -> Iterator[Client]:
    command = [COMMAND, "up", "--listen=127.0.0.1:0", f"--store={path}"]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
    ) as up:
        try:
            assert up.stdout
            address = next(line for line in up.stdout if line.startswith("Listening")).split()[-1]
            with closing(Client(address)) as client:
                yield client
        finally:
            up.terminate()


def _seconds_until(condition: Callable[[], bool], most: float) -> float:
    started = time.monotonic()
    while not condition():
        if time.monotonic() - started > most:
            return float("inf")
        time.sleep(0.01)
    return time.monotonic() - started


def _quality(store: Store, found: DataSet) -> list[float]:
    return [
        data.measure("nDCG@10", data.ranked(store, found.test, *m), found.test)
        for m in (["solar"], [])
    ]


def streamed(found: DataSet, events: Sequence[Event]) -> list[float]:
    with data.scratch(found.products) as (store, path):
        with running(path) as client:
            for start in range(0, len(events), _CALL):
                client.add_events(events[start : start + _CALL])
                time.sleep(_CALL / _RATE)
            waited = _seconds_until(
                lambda: not any(c.lag or c.replays_pending for c in client.status().chunks), 600
            )
            assert waited < 600, "the workers did not catch up"
        return _quality(store, found)


def freshness(client: Client, path: Path, found: DataSet) -> None:
    """New films with made-up titles, each then clicked five times from a query that is known."""

    def top(query: object) -> list[str]:
        return [hit.id for hit in client.search(str(query), 3).hits]

    def command(*arguments: str) -> None:
        subprocess.run([COMMAND, *arguments, f"--store={path}"], check=True, capture_output=True)

    titles = [f"The {first} {second}" for first in _FIRST for second in _SECOND]
    queries = [event.query for event in random.Random(0).sample(found.train, len(titles))]
    added, removed, delays = 0, 0, []
    for number, (title, query) in enumerate(zip(titles, queries, strict=True)):
        id_ = f"new-{number}"
        command("add-product", id_, "--title", title)
        added += id_ in top(title)
        client.add_events([Event(query, [id_])] * 5)
        delays.append(_seconds_until(lambda id_=id_, query=query: id_ in top(query), 10))  # type: ignore[misc]
        command("remove-product", id_)
        removed += id_ not in top(title) + top(query)
    data.header("Check", "Result")
    data.row(
        "In the top 3 for its title, first search after `add-product`", f"{added} of {len(titles)}"
    )
    data.row("Gone, first search after `remove-product`", f"{removed} of {len(titles)}")
    data.row(
        "Seconds from five clicks to the top 3",
        f"median {median(delays):.2f}, worst {max(delays):.2f}",
    )


def main() -> None:
    found = data.load(data.parser(__doc__).parse_args().data / "movies")
    with data.scratch(found.products) as (store, path):
        store.add_events(found.train)
        store.train()
        trained = _quality(store, found)
        with running(path) as client:
            freshness(client, path, found)
    data.header("nDCG@10", "SOLAR alone", "Gap", "Whole search", "Gap")
    data.row("`train`", trained[0], "", trained[1], "")
    by_product = sorted(found.train, key=lambda event: event.products[0])
    for name, events in (("Streamed", found.train), ("Streamed, sorted by product", by_product)):
        solar, whole = streamed(found, events)
        data.row(name, solar, solar - trained[0], whole, whole - trained[1])


if __name__ == "__main__":
    main()
