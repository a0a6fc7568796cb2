"""Commands that learn and serve."""

import sys
import threading
import time
from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from solar_stream import Store, limits
from solar_stream.home import Home
from solar_stream.server import address
from solar_stream_cli import output
from solar_stream_cli.options import DEFAULT_STORE, Device, Listen, StorePath, chunk_numbers
from solar_stream_workers import indexer as indexer_worker
from solar_stream_workers import lifecycle, server
from solar_stream_workers import ranker as ranker_worker
from solar_stream_workers import trainer as trainer_worker
from solar_stream_workers.supervisor import Supervisor


def train(device: Device = "auto", store: StorePath = DEFAULT_STORE) -> None:
    """Learn everything that is in the log, checkpoint, and exit.

    Example: solar-stream train --device cpu
    """
    started = time.monotonic()
    with Store(store) as opened:
        with output.progress_bars() as progress:
            opened.train(device=device, progress=progress)
        status = opened.status()
    learnt = output.count(min(chunk.events_learnt for chunk in status.chunks), "event")
    output.say(f"Up to date with {learnt}, in {time.monotonic() - started:,.1f} s")
    if bad := status.rejected_events + status.rejected_products:
        output.note(
            f"The log holds {output.count(bad, 'bad record')}; see `solar-stream rejected`."
        )


def trainer(
    chunks: Annotated[
        str, typer.Option(help="all, a list such as 0-3,6, or a share such as 1/2.")
    ] = "all",
    device: Device = "auto",
    store: StorePath = DEFAULT_STORE,
) -> None:
    """Learn events as they arrive, for some or all of the chunks.

    Example: solar-stream worker trainer --chunks 0-3 --device cuda:0
    """
    stop = _become("trainer")
    with closing(Home(store)) as home:
        trainer_worker.run(home, chunk_numbers(chunks, len(home.chunks)), device, stop)


def indexer(store: StorePath = DEFAULT_STORE) -> None:
    """Apply what any producer writes to the log to this machine's index.

    Example: solar-stream worker indexer
    """
    stop = _become("indexer")
    with closing(Home(store)) as home:
        indexer_worker.run(home, stop)


def ranker(store: StorePath = DEFAULT_STORE) -> None:
    """Keep the ranker fitted to recent events. It needs an indexer on this machine.

    Example: solar-stream worker ranker
    """
    stop = _become("ranker")
    with closing(Home(store)) as home:
        ranker_worker.run(home, stop)


def serve(listen: Listen = address.DEFAULT, store: StorePath = DEFAULT_STORE) -> None:
    """Answer gRPC calls.

    Example: solar-stream serve --listen 127.0.0.1:50051
    """
    stop = _become("server")
    with Store(store) as opened:
        server.run(opened, listen, stop)


def up(
    listen: Listen = address.DEFAULT,
    trainers: Annotated[int, typer.Option(help="How many processes share the chunks.")] = 1,
    device: Device = "auto",
    store: StorePath = DEFAULT_STORE,
) -> None:
    """Run the workers and the server, and restart any that dies.

    Example: solar-stream up --listen 127.0.0.1:50051
    """
    stop = _become("supervisor")
    address.split(listen)
    with closing(Home(store)) as home:
        limits.whole_number("--trainers", trainers, 1, len(home.chunks))
    with closing(start_all(store, listen, trainers, device)) as supervisor:
        for line in supervisor.wait_until_ready(stop).values():
            output.say(line)
        supervisor.run(stop)


def start_all(store: Path, listen: str, trainers: int, device: str) -> Supervisor:
    arguments = {
        "server": ["serve", "--listen", listen],
        "indexer": ["worker", "indexer"],
        "ranker": ["worker", "ranker"],
    }
    for part in range(1, trainers + 1):
        share = f"{part}/{trainers}"
        arguments[f"trainer {share}"] = ["worker", "trainer", "--chunks", share, "--device", device]
    # -P keeps the working folder off the import path, as it is for the command itself.
    command = [sys.executable, "-P", "-m", "solar_stream_cli"]
    return Supervisor(
        {name: [*command, *rest, f"--store={store}"] for name, rest in arguments.items()}
    )


def _become(worker: str) -> threading.Event:
    output.start_logging(worker=worker)
    return lifecycle.stop_signal()
