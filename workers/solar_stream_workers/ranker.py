"""`worker ranker`: keeps the ranker fitted to recent events, without end."""

import logging
import threading
from contextlib import closing
from functools import partial

from solar_stream.errors import ConflictError
from solar_stream.node import Home
from solar_stream_workers import lifecycle

_logger = logging.getLogger(__name__)

_IDLE_SECONDS = 0.25


def run(home: Home, standby: bool, stop: threading.Event) -> None:
    lifecycle.terms(home, partial(_term, home, stop), standby, stop)


def _term(home: Home, stop: threading.Event, waits: bool) -> None:
    model = home.model
    if (claim := home.claim(model.ranker)) is None:
        if not waits:
            where = home.claims.worker(model.ranker) or "this host"
            raise ConflictError(f"the ranker already has a worker, on {where}.")
        lifecycle.announce("Standing by for the ranker")
        while not stop.wait(home.storage.poll_seconds):
            if home.refresh() is not model.shared or not home.claims.worker(model.ranker):
                break
        return
    with claim:
        from solar_stream.training import devices
        from solar_stream.training.ranker.follower import RankerFollower

        with devices.threads(1), closing(RankerFollower(home)) as follower:

            def step() -> bool:
                if home.refresh() is not model.shared:
                    return True
                if follower.checkpoint():
                    examples = len(follower.learner.examples)
                    facts = {"facts": {"examples": examples}}
                    _logger.info("Checkpointed the ranker with %d examples", examples, extra=facts)
                if not follower.step():
                    stop.wait(_IDLE_SECONDS)
                return False

            lifecycle.announce("Fitting the ranker")
            lifecycle.repeat(step, stop)
            if not model.overtaken_by(home.shared):
                follower.checkpoint(everything=True)
