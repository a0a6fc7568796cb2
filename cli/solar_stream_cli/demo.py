"""`demo`: a whole small shop, live, in a temporary store."""

import math
import os
import re
import tempfile
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING, Annotated

import typer

from solar_stream import Event, Product, Store, UnavailableError
from solar_stream.evaluation import metrics
from solar_stream_cli import logs, output
from solar_stream_cli.processes import start_all
from solar_stream_cli.shop import Shop
from solar_stream_workers import lifecycle
from solar_stream_workers.server import Serving

if TYPE_CHECKING:
    from solar_stream.client import Client

_ROUNDS = (100, 400, 1_500, 4_000)
_EXAMPLE = "red rain jacket"
_NEW = Product("SKU-2001", "Eskerly Packraft, Amber", {"brand": "Eskerly", "price": 549.9})
_NEW_QUERY = "inflatable boat"
_WAIT_SECONDS = 120


def demo(
    seed: Annotated[int, typer.Option(help="Another seed makes another shop.")] = 7,
    console: Annotated[
        bool, typer.Option("--console", help="Stay up with the web console, until Ctrl-C.")
    ] = False,
    storefront: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="Stay up with this shop's page too.")
    ] = None,
    seconds: Annotated[float | None, typer.Option(min=0, help="Stay up only this long.")] = None,
) -> None:
    """Watch a made-up shop's search learn from clicks. It takes about a minute.

    Example: solar-stream demo --console
    """
    from solar_stream.client import Client
    from solar_stream_cli.storefront import Storefront

    os.environ.setdefault(logs.LEVEL, "warning")  # For the workers, which inherit it.
    for name in ("KEYS", "TLS_CERT", "TLS_KEY", "METRICS", "HTTP"):  # Those are a real store's.
        os.environ.pop(f"SOLAR_STREAM_{name}", None)
    stop, shop = lifecycle.stop_signal(), Shop(seed)
    output.say(
        f"This shop is made up: {len(shop.products)} products and their shoppers, from seed {seed}."
    )
    with tempfile.TemporaryDirectory(prefix="solar-demo-") as folder, ExitStack() as opened:
        page = storefront and opened.enter_context(closing(Storefront(storefront)))
        settings = {"training.checkpoint_seconds": 0.5, "ranker.seconds": 5}
        with Store.create(folder, products=1_000, settings=settings) as store:
            store.set_field("category", searched=False)
            store.add_products(shop.shelved)
        output.say("Starting the workers and the gRPC server; a first run also compiles kernels...")
        serving = Serving("127.0.0.1:0", console="127.0.0.1:0" if console else None)
        if page:
            serving = replace(serving, http="127.0.0.1:0", allow_origin=(page.origin,))
        with closing(start_all(Path(folder), serving, 1, "cpu")) as supervisor:
            announced = supervisor.wait_until_ready(stop)
            if stop.is_set():
                raise typer.Exit(130)
            for line in announced.values():
                output.say(f"  {line}")
            with Client(announced["server"].split()[-1]) as client:
                _stream_clicks(client, shop, stop)
                _add_product(client, stop)
                urls = dict(re.findall(r"(\w+) at (http://\S+/)", announced["server"]))
                if page:
                    page.server, urls["shop"] = urls.pop("HTTP"), page.url
                if urls:
                    places = " and ".join(urls.values())
                    _heading(f"Shoppers keep coming. Try it at {places} and stop with Ctrl-C")
                    end = time.monotonic() + (math.inf if seconds is None else seconds)
                    while time.monotonic() < end and not stop.wait(1):
                        shop.visit(client, 5)
    output.say()
    output.say(
        "Every process has stopped, and the store is deleted. Next: solar-stream init --help"
    )


def _stream_clicks(client: "Client", shop: Shop, stop: threading.Event) -> None:
    held_out = shop.judgments(300)
    _heading("1. Before any clicks it is a keyword search, and shoppers use other words")
    _show(client, _EXAMPLE)
    _heading(f"2. Clicks stream in. Quality is measured on {len(held_out)} other shoppers' queries")
    total = 0
    for count in (0, *_ROUNDS):
        total += _click(client, shop.clicks(count), stop)
        quality = fmean(_ndcg(client, event) for event in held_out)
        bar = "#" * round(40 * quality)
        output.say(f"  {total:>6,} clicks   nDCG@10 {quality:.2f}  {bar}".rstrip())
    _heading('3. No title says "red" or "rain jacket". The clicks taught it that')
    _show(client, _EXAMPLE)


def _ndcg(client: "Client", event: Event) -> float:
    hits = [hit.id for hit in client.search(event.query).hits]
    return metrics.of_query(hits, event.products, [10])["nDCG@10"]


def _add_product(client: "Client", stop: threading.Event) -> None:
    _heading(f'4. "{_NEW.title}" is added over gRPC, and the very next search finds it')
    client.add_products([_NEW])
    _show(client, "packraft")
    _heading("5. Shoppers call it something else. Five clicks later, that finds it too")
    client.add_events([Event(_NEW_QUERY, [_NEW.id])] * 5)
    _wait(lambda: [hit.id for hit in client.search(_NEW_QUERY, 1).hits] == [_NEW.id], stop)
    _show(client, _NEW_QUERY)


def _click(client: "Client", events: Sequence[Event], stop: threading.Event) -> int:
    """Send the events, and wait until the server has what was learnt from them."""
    client.add_events(events)
    _wait(lambda: not any(c.lag or c.replays_pending for c in client.status().chunks), stop)
    stop.wait(0.5)  # The server looks for new checkpoints four times a second.
    return len(events)


def _wait(condition: Callable[[], bool], stop: threading.Event) -> None:
    deadline = time.monotonic() + _WAIT_SECONDS
    while not condition():
        if stop.wait(0.1):
            break
        if time.monotonic() > deadline:
            raise UnavailableError(f"the workers made no progress in {_WAIT_SECONDS} seconds.")
    if stop.is_set():
        raise typer.Exit(130)


def _heading(text: str) -> None:
    output.say()
    output.say(text)


def _show(client: "Client", query: str) -> None:
    hits = client.search(query, 3).hits
    output.say(f'  Search "{query}"' + ("" if hits else ": no hits"))
    for rank, hit in enumerate(hits, 1):
        output.say(f"    {rank}. {hit.id}  {hit.title}")
