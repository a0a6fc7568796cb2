"""`worker trainer`: learns the events of some chunks, without end."""

import logging
import threading
from collections.abc import Sequence
from contextlib import closing

from solar_stream.home import Home
from solar_stream_workers import lifecycle

_logger = logging.getLogger(__name__)


def run(home: Home, chunks: Sequence[int], device: str, stop: threading.Event) -> None:
    # torch takes seconds to load. By now a signal will stop the worker cleanly, not kill it.
    from solar_stream.training.trainer import Trainer

    with closing(Trainer(home, chunks, device)) as trainer:

        def checkpoint(*, everything: bool = False) -> None:
            if saved := trainer.checkpoint(everything=everything):
                names = ", ".join(learner.series.name.removeprefix("chunk-") for learner in saved)
                events = min(learner.cursor.events for learner in saved)
                _logger.info("Checkpointed chunks %s at %d events", names, events)

        def step() -> None:
            checkpoint()  # First, so that what was learnt is published even if the log is away.
            trainer.step(wait=min(0.5, home.config.training.checkpoint_seconds))

        lifecycle.announce(f"Training chunks {','.join(map(str, chunks))} on {trainer.device}")
        lifecycle.repeat(step, stop)
        checkpoint(everything=True)
