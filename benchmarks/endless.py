"""Workers' memory and the store's disk on a stream in which every query and product is new.

The bounds are set low, so that they are reached in the first round.
"""

import argparse
import random
import time

import psutil

from benchmarks import data
from benchmarks.importing import private_bytes
from benchmarks.live import running
from benchmarks.scale import disk
from solar_stream import Event
from solar_stream.config import RankerSettings

_BOUNDS = {
    "model.chunks": 2,
    "model.inputs": 2**14,
    "training.replay_capacity": 10_000,
    "training.checkpoint_seconds": 1,
    "clicks.queries": 10_000,
    "clicks.products": 10_000,
}
_WORKERS = ("trainer", "indexer", "ranker", "serve")
_ROUND = 50_000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=8)
    rounds, rng = parser.parse_args().rounds, random.Random(0)
    data.header("Events", *_WORKERS, "`checkpoints`", "`index`")
    with data.scratch([], _BOUNDS) as (store, path), running(path):
        children = psutil.Process().children(recursive=True)
        workers = [next(c for c in children if name in c.cmdline()) for name in _WORKERS]
        for done in range(1, rounds + 1):
            words = (rng.randbytes(4).hex() for _ in range(_ROUND))
            store.add_events(Event(f"{word} {word[::-1]}", [word]) for word in words)
            while (status := store.status()).events_lag or any(
                chunk.lag or chunk.replays_pending for chunk in status.chunks
            ):
                time.sleep(0.5)
            sizes = [private_bytes(worker.pid) for worker in workers]
            sizes += [disk(path / "checkpoints"), disk(path / "index")]
            data.row(f"{done * _ROUND:,}", *(f"{size / 1e6:,.0f} MB" for size in sizes))
        time.sleep(RankerSettings().seconds + 10)  # The ranker has its last fit to make.
        for worker in workers:
            worker.cpu_percent()
        time.sleep(10)
        data.row("then idle, CPU", *(f"{worker.cpu_percent():.1f}%" for worker in workers), "", "")


if __name__ == "__main__":
    main()
