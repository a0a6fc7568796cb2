"""Commands that learn and serve."""

import threading
import time
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from solar_stream import Layout, Store, limits
from solar_stream.node import Node
from solar_stream.search.matchers import BUILT, among
from solar_stream_cli import logs, options, output
from solar_stream_cli.layouts import with_layout
from solar_stream_cli.options import DEFAULT_STORE, Device, StorePath, chunk_numbers
from solar_stream_cli.server_options import with_serving
from solar_stream_workers import builder as builder_worker
from solar_stream_workers import indexer as indexer_worker
from solar_stream_workers import lifecycle, placement, server
from solar_stream_workers import ranker as ranker_worker
from solar_stream_workers import trainer as trainer_worker
from solar_stream_workers.server import Serving
from solar_stream_workers.supervisor import Supervisor

_Standby = Annotated[
    bool, typer.Option("--standby", help="Take over what another worker has, once it stops.")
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
    learnt = output.count(min((chunk.events_learnt for chunk in status.chunks), default=0), "event")
    output.say(f"Up to date with {learnt}, in {time.monotonic() - started:,.1f} s")
    for build in status.builds:
        if build.generation:
            output.say(f"{build.matcher}: {output.described(build)}")
    if bad := status.rejected_events + status.rejected_products:
        output.note(
            f"The log holds {output.count(bad, 'bad record')}; see `solar-stream rejected`."
        )


def trainer(
    chunks: Annotated[
        str, typer.Option(help="all, a list such as 0-3,6, or a share such as 1/2.")
    ] = "all",
    device: Device = "auto",
    standby: _Standby = False,
    store: StorePath = DEFAULT_STORE,
) -> None:
    """Learn events as they arrive, for some or all of the chunks.

    Example: solar-stream worker trainer --chunks 0-3 --device cuda:0
    """
    stop = _become("trainer")
    with Node(store) as node:
        trainer_worker.run(node, partial(chunk_numbers, chunks), device, standby, stop)


def indexer(store: StorePath = DEFAULT_STORE) -> None:
    """Apply what any producer writes to the log to this machine's index.

    Example: solar-stream worker indexer
    """
    stop = _become("indexer")
    with Node(store) as node:
        indexer_worker.run(node, stop)


def ranker(standby: _Standby = False, store: StorePath = DEFAULT_STORE) -> None:
    """Keep the ranker fitted to recent events. It needs an indexer on this machine.

    Example: solar-stream worker ranker
    """
    stop = _become("ranker")
    with Node(store) as node:
        ranker_worker.run(node, standby, stop)


def builder(
    matchers: Annotated[
        str | None,
        typer.Option(help=f"Any of {','.join(BUILT)}. Default: all that are switched on."),
    ] = None,
    once: Annotated[
        bool, typer.Option("--once", help="Build what is behind the log now, and exit.")
    ] = False,
    device: Device = "auto",
    store: StorePath = DEFAULT_STORE,
) -> None:
    """Build the optional matchers from the log, again and again. Any number of hosts may run it.

    Example: solar-stream worker builder --matchers elias --device cuda:0
    """
    stop, names = _become("builder"), among(BUILT, options.names(matchers), "built")
    limits.device(device)
    with Node(store) as node:
        (builder_worker.once if once else builder_worker.run)(node, names, device, stop)


@with_layout(files=False)
def bridge(
    topics: Annotated[list[str], typer.Argument(metavar="TOPIC", help="JSON, Avro or msgpack.")],
    layout: Layout,
    kafka: Annotated[
        str | None, typer.Option(metavar="HOST:PORT", help="Their brokers. Default: the store's.")
    ] = None,
    others: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="NAME=VALUE", help="As in kafka.security=SSL, for them."),
    ] = None,
    from_end: Annotated[
        bool, typer.Option("--from-end", help="The first time, pass over what is already there.")
    ] = False,
    accept_gap: Annotated[
        bool, typer.Option("--accept-gap", help="Go on without records that they have lost.")
    ] = False,
    schema_registry: Annotated[
        str | None, typer.Option(metavar="URL", help="Where their Avro schemas are.")
    ] = None,
    store: StorePath = DEFAULT_STORE,
) -> None:
    """Copy the clicks in topics that someone else owns to this store's log.

    Example: solar-stream worker bridge ubi_queries ubi_events --kafka localhost:9092
    """
    from solar_stream.ingest.bridge import Upstream
    from solar_stream_workers import bridge as bridge_worker

    stop = _become("bridge")
    with Node(store) as node:
        settings = node.config.foreign_kafka(options.settings(others, kafka=kafka), topics)
        upstream = Upstream(settings, topics, from_end, accept_gap, schema_registry)
        bridge_worker.run(node, upstream, layout, stop)


@with_serving
def serve(
    serving: Serving,
    share_port: Annotated[bool, typer.Option(hidden=True)] = False,
    store: StorePath = DEFAULT_STORE,
) -> None:
    """Answer calls over gRPC and, with --http, over HTTP.

    Example: solar-stream serve --listen 127.0.0.1:50051 --processes 4
    """
    stop = _become("server")
    with Store(store) as opened:
        if serving.processes > 1:
            server.run_several(opened, store, serving, stop)
        else:
            server.run(opened, replace(serving, share_port=share_port), stop)


@with_serving
def up(
    serving: Serving,
    trainers: Annotated[
        int | None,
        typer.Option(help="How many processes share the chunks. Default: 1, or one for each GPU."),
    ] = None,
    device: Device = "auto",
    store: StorePath = DEFAULT_STORE,
) -> None:
    """Run the workers and the server, and restart any that dies.

    Example: solar-stream up --console
    """
    stop = _become("supervisor")
    with closing(start_all(store, serving, trainers, device)) as supervisor:
        for line in supervisor.wait_until_ready(stop).values():
            output.say(line)
        supervisor.run(stop)


def start_all(store: Path, serving: Serving, trainers: int | None, device: str) -> Supervisor:
    """Check the options, and start the server and the workers of `up` under a supervisor."""
    serving.check()
    with Node(store) as node:
        node.check_declared()
        chunks = node.config.model.chunks
    if trainers is not None:
        limits.whole_number("--trainers", trainers, 1, chunks)
    arguments = {
        "server": serving.arguments(),
        "indexer": ["worker", "indexer"],
        "ranker": ["worker", "ranker", "--standby"],
        "builder": ["worker", "builder", f"--device={device}"],
    }
    gpus = placement.gpus() if device == "auto" else []
    return Supervisor(store, arguments | placement.trainers(trainers, device, gpus, chunks))


def _become(worker: str) -> threading.Event:
    logs.start(worker=worker)
    return lifecycle.stop_signal()
