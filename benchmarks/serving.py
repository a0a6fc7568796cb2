"""gRPC Search beside an empty call, under writes and reloads, and from several processes."""

import multiprocessing
import os
import random
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import partial
from itertools import cycle
from pathlib import Path
from typing import Any

import grpc
import numpy as np

from benchmarks import data
from benchmarks.data import COMMAND
from benchmarks.rivals import in_turns, median_seconds, seconds
from solar_stream import Event, Store
from solar_stream.node import Node
from solar_stream.server.v1 import solar_stream_pb2 as pb
from solar_stream.server.v1.solar_stream_pb2_grpc import SolarStreamStub

_SPAWN = multiprocessing.get_context("spawn")
_UPDATES, _SECONDS, _ROUNDS = 200, 30, 15


@contextmanager
def serving(path: Path, *flags: str) -> Iterator[tuple[str, int]]:
    """The server's address and its process id."""
    command = [COMMAND, "serve", "--listen=127.0.0.1:0", f"--store={path}", *flags]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout
            yield server.stdout.readline().split()[-1], server.pid
        finally:
            server.terminate()


@contextmanager
def _on_cores(*cores: int) -> Iterator[None]:
    """For this thread, and for the threads and processes that it starts."""
    before = os.sched_getaffinity(0)
    os.sched_setaffinity(0, cores)
    try:
        yield
    finally:
        os.sched_setaffinity(0, before)


def _write(path: Path, ids: Sequence[str], started: Any, stop: Any, done: Any) -> None:
    """Change prices, and train on a click a second, so that the server has checkpoints to load."""
    from solar_stream.training.solar.trainer import Trainer

    os.nice(10)  # It shares the client's core, and must not delay the client's clock.
    with Store(path) as store, Node(path) as node:
        rng, chunks = random.Random(0), range(node.config.model.chunks)
        with closing(Trainer(node, chunks, "cpu")) as trainer:

            def learn() -> None:
                store.add_events([Event(rng.randbytes(4).hex(), [rng.choice(ids)])])
                trainer.step(wait=0)
                trainer.checkpoint()

            learn()
            start = time.monotonic()
            started.set()
            while not stop.is_set():
                # Any that fell due during the last call go together, so that the rate holds.
                due = range(done.value, int((time.monotonic() - start) * _UPDATES))
                store.update_products({"id": rng.choice(ids), "price": rng.random()} for _ in due)
                if any(n % _UPDATES == 0 for n in due):
                    learn()
                done.value += len(due)
                time.sleep(max(0.0, (done.value + 1) / _UPDATES - (time.monotonic() - start)))


def _p99(call: Callable[[Any], object], requests: Sequence[object]) -> float:
    end, times, pending = time.monotonic() + _SECONDS, [], cycle(requests)
    while time.monotonic() < end:
        times.append(seconds(call, next(pending)))
    return float(np.quantile(times, 0.99))


def medians(store: Store, stub: Any, texts: Sequence[Any]) -> None:
    def over_grpc(**options: Any) -> float:
        return median_seconds(stub.Search, [pb.SearchRequest(query=t, **options) for t in texts])

    data.header("Search", "gRPC", "Empty call", "In process", "Ratio")
    empty = partial(median_seconds, stub.BatchSearch, [pb.BatchSearchRequest()] * len(texts))
    bare = partial(store.search, fields=())
    over_grpc(fields=pb.Names()), median_seconds(bare, texts)
    for name, remote, local, rounds in (
        ("no fields", partial(over_grpc, fields=pb.Names()), bare, _ROUNDS),
        ("every field, first pass", over_grpc, store.search, 1),
        ("every field, later passes", over_grpc, store.search, _ROUNDS),
    ):
        times = in_turns(remote, empty, partial(median_seconds, local, texts), rounds=rounds)
        data.row(name, *(f"{t * 1e6:,.0f} µs" for t in times), f"{times[0] / sum(times[1:]):.2f}")


def tails(path: Path, stub: Any, texts: Sequence[Any], ids: Sequence[str]) -> None:
    requests = [pb.SearchRequest(query=text) for text in texts]
    idle = _p99(stub.Search, requests)
    started, stop, done = _SPAWN.Event(), _SPAWN.Event(), _SPAWN.Value("i")
    writer = _SPAWN.Process(target=_write, args=(path, ids, started, stop, done), daemon=True)
    writer.start()
    started.wait(60)
    busy, rate = _p99(stub.Search, requests), done.value / _SECONDS
    stop.set()
    writer.join()
    data.header("p99, idle", "p99, under writes and reloads", "Updates a second", "Ratio")
    data.row(f"{idle * 1e3:.2f} ms", f"{busy * 1e3:.2f} ms", f"{rate:.0f}", f"{busy / idle:.2f}")


def throughput(address: str, texts: Sequence[Any]) -> float:
    """In batches of 50 over 16 connections, so that the client needs little of the cores."""
    options = [("grpc.use_local_subchannel_pool", 1)]
    calls = [
        grpc.insecure_channel(address, options).unary_unary(
            "/solar_stream.v1.SolarStream/BatchSearch"
        )
        for _ in range(16)
    ]
    requests = [pb.SearchRequest(query=text, fields=pb.Names()) for text in texts]
    batches = [
        pb.BatchSearchRequest(requests=requests[start : start + 50]).SerializeToString()
        for start in range(0, len(requests), 50)
    ]

    def work(call: Any) -> None:
        while time.monotonic() < end:
            call(random.choice(batches[:-1]))
            answered.append(50)

    answered: list[int] = []
    end = time.monotonic() + 10
    with ThreadPoolExecutor(len(calls)) as pool:
        taken = seconds(lambda: list(pool.map(work, calls)))
    return sum(answered) / taken


def main() -> None:
    found = data.load(data.parser(__doc__).parse_args().data / "movies")
    texts, (ours, servers, *_) = [e.query for e in found.test], sorted(os.sched_getaffinity(0))
    with data.scratch(found.products) as (store, path), ExitStack() as running:
        store.add_events(found.train)
        store.train()
        data.header("Processes", "Searches a second")
        for processes in (1, 2):
            with serving(path, f"--processes={processes}") as (address, _):
                data.row(processes, f"{throughput(address, texts):,.0f}")
        with _on_cores(servers):
            address, _ = running.enter_context(serving(path))
        for thread in os.listdir("/proc/self/task"):
            with suppress(ProcessLookupError):
                os.sched_setaffinity(int(thread), [ours])
        stub = SolarStreamStub(running.enter_context(grpc.insecure_channel(address)))
        medians(store, stub, texts)
        tails(path, stub, texts, [product.id for product in found.products])


if __name__ == "__main__":
    main()
