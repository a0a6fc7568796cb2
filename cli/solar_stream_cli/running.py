"""Commands that learn and serve."""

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
from solar_stream_workers import lifecycle, placement, server
from solar_stream_workers import ranker as ranker_worker
from solar_stream_workers import trainer as trainer_worker
from solar_stream_workers.supervisor import Supervisor

_Processes = Annotated[
    int, typer.Option(min=1, max=64, help="How many processes serve, as each can use one core.")
]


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


def serve(
    listen: Listen = address.DEFAULT,
    processes: _Processes = 1,
    share_port: Annotated[bool, typer.Option(hidden=True)] = False,
    store: StorePath = DEFAULT_STORE,
) -> None:
    """Answer gRPC calls.

    Example: solar-stream serve --listen 127.0.0.1:50051 --processes 4
    """
    stop = _become("server")
    with Store(store) as opened:
        if processes > 1:
            server.run_several(store, listen, processes, stop)
        else:
            server.run(opened, listen, stop, share_port=share_port)


def up(
    listen: Listen = address.DEFAULT,
    processes: _Processes = 1,
    trainers: Annotated[
        int | None,
        typer.Option(help="How many processes share the chunks. Default: 1, or one for each GPU."),
    ] = None,
    device: Device = "auto",
    store: StorePath = DEFAULT_STORE,
) -> None:
    """Run the workers and the server, and restart any that dies.

    Example: solar-stream up --listen 127.0.0.1:50051
    """
    stop = _become("supervisor")
    with closing(start_all(store, listen, processes, trainers, device)) as supervisor:
        for line in supervisor.wait_until_ready(stop).values():
            output.say(line)
        supervisor.run(stop)


def start_all(
    store: Path, listen: str, processes: int, trainers: int | None, device: str
) -> Supervisor:
    address.split(listen)
    with closing(Home(store)) as home:
        chunks = len(home.chunks)
    if trainers is not None:
        limits.whole_number("--trainers", trainers, 1, chunks)
    arguments = {
        "server": ["serve", "--listen", listen, "--processes", str(processes)],
        "indexer": ["worker", "indexer"],
        "ranker": ["worker", "ranker"],
    }
    gpus = placement.gpus() if device == "auto" else 0
    return Supervisor(store, arguments | placement.trainers(trainers, device, gpus, chunks))


def _become(worker: str) -> threading.Event:
    output.start_logging(worker=worker)
    return lifecycle.stop_signal()
