"""`worker indexer`: applies the log to this host's index, without end."""

import logging
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from solar_stream.home import Home
from solar_stream.index.view import View
from solar_stream_workers import lifecycle

_logger = logging.getLogger(__name__)


def run(home: Home, stop: threading.Event) -> None:
    """Each topic has a thread, so that a flood of events never holds up a catalog change."""
    with ThreadPoolExecutor(2, "indexer") as pool:
        following = [pool.submit(_follow, home, view, stop) for view in (home.catalog, home.clicks)]
        lifecycle.announce("Indexing products and events")
        stop.wait()
    for each in following:
        each.result()


def _follow(home: Home, view: View, stop: threading.Event) -> None:
    def step() -> None:
        if rejected := view.advance(reader, wait=0.5):
            _logger.warning(
                "Passed over %d bad records in %s (see `solar-stream rejected`). The last: %s",
                len(rejected),
                view.topic,
                rejected[-1].reason,
            )

    try:
        with closing(home.log.reader(view.topic)) as reader:
            lifecycle.repeat(step, stop)
    finally:
        stop.set()  # If one thread fails, the process must not live on at half strength.
