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
from solar_stream.node import Node, encoding, sync
from solar_stream_workers import lifecycle

_logger = logging.getLogger(__name__)

_CHORE_SECONDS, _ENCODER_SECONDS = 10.0, 60.0


def run(node: Node, stop: threading.Event) -> None:
    """Index products and events until `stop` is set.

    The catalog, the clicks, the vectors and the housekeeping each have a thread, so that none of
    the others ever holds up a catalog change.
    """

    def guarded(job: Callable[[], None]) -> None:
        try:
            job()
        finally:
            stop.set()  # If one thread fails, the process must not live on at half strength.

    with suppress(UnavailableError):  # A new index starts from the checkpoint, if it can be had.
        sync.follow(node)
    lifecycle.announce("Indexing products and events")
    jobs = [partial(_follow, node, view, stop) for view in (node.catalog, node.clicks)]
    jobs += [partial(_keep_up, node, stop), partial(_encode, node, stop)]
    with ThreadPoolExecutor(len(jobs), "indexer") as pool:
        running = [pool.submit(guarded, job) for job in jobs]
        stop.wait()
    for each in running:
        each.result()


def _follow(node: Node, view: View, stop: threading.Event) -> None:
    def step() -> None:
        if rejected := view.advance(reader, wait=0.5):
            _logger.warning(
                "Passed over %d bad records in %s (see `solar-stream rejected`). The last: %s",
                len(rejected),
                view.topic,
                rejected[-1].reason,
                extra={"facts": {"topic": view.topic, "rejected": len(rejected)}},
            )

    with closing(node.log.reader(view.topic)) as reader:
        lifecycle.repeat(step, stop)


def _encode(node: Node, stop: threading.Event) -> None:
    failed, retry_at = None, 0.0
    while not stop.is_set():
        try:
            resting = node.cluster is failed and time.monotonic() < retry_at
            if resting or not encoding.step(node, threads=1):
                stop.wait(0.5)
        except UnavailableError as error:
            failed, retry_at = node.cluster, time.monotonic() + _ENCODER_SECONDS
            _logger.warning("%s Search goes on without it", error)


def _keep_up(node: Node, stop: threading.Event) -> None:
    chores_due = 0.0

    def step() -> None:
        nonlocal chores_due
        resync.if_needed(node.catalog, node.log)
        sync.follow(node)
        if time.monotonic() >= chores_due:
            if sync.checkpoint_clicks(node):
                _logger.info("Checkpointed the click counts")
            sync.drop_retired(node)
            pause = min(_CHORE_SECONDS, node.config.checkpoints.clicks_seconds)
            chores_due = time.monotonic() + pause
        stop.wait(max(0.5, node.storage.poll_seconds))

    lifecycle.repeat(step, stop)
