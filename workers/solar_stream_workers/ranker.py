"""`worker ranker`: keeps the ranker fitted to recent events, without end."""

import logging
import threading
from contextlib import closing
from functools import partial

from solar_stream.errors import ConflictError
from solar_stream.node import Node
from solar_stream_workers import lifecycle

_logger = logging.getLogger(__name__)

_IDLE_SECONDS = 0.25


def run(node: Node, standby: bool, stop: threading.Event) -> None:
    """Fit the ranker until `stop` is set. With `standby`, wait for another ranker worker to stop
    instead of failing."""
    lifecycle.run_until_stopped(node, partial(_work, node, stop), standby, stop)


def _work(node: Node, stop: threading.Event, waits: bool) -> None:
    model = node.model
    if (claim := node.claim(model.ranker)) is None:
        if not waits:
            where = node.claims.worker(model.ranker) or "this host"
            raise ConflictError(f"the ranker already has a worker, on {where}.")
        lifecycle.announce("Standing by for the ranker")
        while not stop.wait(node.storage.poll_seconds):
            if node.refresh() is not model.cluster or not node.claims.worker(model.ranker):
                break
        return
    with claim:
        from solar_stream.training import devices
        from solar_stream.training.ranker.follower import RankerFollower

        with devices.threads(1), closing(RankerFollower(node)) as follower:

            def step() -> bool:
                if node.refresh() is not model.cluster:
                    return True
                if follower.checkpoint():
                    examples = len(follower.learner.window.examples)
                    facts = {"facts": {"examples": examples}}
                    _logger.info("Checkpointed the ranker with %d examples", examples, extra=facts)
                if not follower.step():
                    stop.wait(_IDLE_SECONDS)
                return False

            lifecycle.announce("Fitting the ranker")
            lifecycle.repeat(step, stop)
            if not model.overtaken_by(node.cluster):
                follower.checkpoint(everything=True)
