"""`worker indexer`: applies the log to this host's index, without end."""

import logging
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from functools import partial

from solar_stream.errors import UnavailableError
from solar_stream.index import resync
from solar_stream.index.view import View
from solar_stream.node import Home
from solar_stream.node import sync as upkeep
from solar_stream_workers import lifecycle

_logger = logging.getLogger(__name__)

_CHORE_SECONDS = 10.0


def run(home: Home, stop: threading.Event) -> None:
    """Each job has a thread, so that neither a flood of events nor a slow checkpoint store ever
    holds up a catalog change."""

    def guarded(job: Callable[[], None]) -> None:
        try:
            job()
        finally:
            stop.set()  # If one thread fails, the process must not live on at half strength.

    with suppress(UnavailableError):  # A new index starts from the checkpoint, if it can be had.
        upkeep.follow(home)
    lifecycle.announce("Indexing products and events")
    jobs = [partial(_follow, home, view, stop) for view in (home.catalog, home.clicks)]
    with ThreadPoolExecutor(3, "indexer") as pool:
        running = [pool.submit(guarded, job) for job in (*jobs, partial(_keep_up, home, stop))]
        stop.wait()
    for each in running:
        each.result()


def _follow(home: Home, view: View, stop: threading.Event) -> None:
    def step() -> None:
        if rejected := view.advance(reader, wait=0.5):
            _logger.warning(
                "Passed over %d bad records in %s (see `solar-stream rejected`). The last: %s",
                len(rejected),
                view.topic,
                rejected[-1].reason,
                extra={"facts": {"topic": view.topic, "rejected": len(rejected)}},
            )

    with closing(home.log.reader(view.topic)) as reader:
        lifecycle.repeat(step, stop)


def _keep_up(home: Home, stop: threading.Event) -> None:
    chores_due = 0.0

    def step() -> None:
        nonlocal chores_due
        resync.if_needed(home.catalog, home.log)
        upkeep.follow(home)
        if time.monotonic() >= chores_due:
            if upkeep.checkpoint_clicks(home):
                _logger.info("Checkpointed the click counts")
            upkeep.drop_retired(home)
            chores_due = time.monotonic() + min(
                _CHORE_SECONDS, home.config.checkpoints.clicks_seconds
            )
        stop.wait(max(0.5, home.storage.poll_seconds))

    lifecycle.repeat(step, stop)
