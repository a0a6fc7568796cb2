"""`worker ranker`: keeps the ranker fitted to recent events, without end."""

import logging
import threading
from contextlib import closing

from solar_stream.errors import ConflictError
from solar_stream.home import Home
from solar_stream_workers import lifecycle

_logger = logging.getLogger(__name__)

_IDLE_SECONDS = 0.25


def run(home: Home, stop: threading.Event) -> None:
    if (claim := home.claim(home.ranker)) is None:
        raise ConflictError("the ranker already has a worker on this machine.")
    with claim:
        from solar_stream.training import devices
        from solar_stream.training.ranker_follower import RankerFollower

        with devices.threads(1), closing(RankerFollower(home)) as follower:

            def step() -> None:
                if follower.checkpoint():
                    _logger.info(
                        "Checkpointed the ranker with %d examples", len(follower.learner.examples)
                    )
                if not follower.step():
                    stop.wait(_IDLE_SECONDS)

            lifecycle.announce("Fitting the ranker")
            lifecycle.repeat(step, stop)
            follower.checkpoint(everything=True)
