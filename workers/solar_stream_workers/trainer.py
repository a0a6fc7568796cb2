"""`worker trainer`: learns the events of some chunks, without end."""

import logging
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import closing
from functools import partial

from solar_stream.node import Node
from solar_stream_workers import lifecycle

_logger = logging.getLogger(__name__)

Chunks = Callable[[int], Sequence[int]]
"""Chooses the chunks to train, given how many the model has, which a rebuild may change."""


def run(node: Node, chunks: Chunks, device: str, standby: bool, stop: threading.Event) -> None:
    """Train the chosen chunks until `stop` is set. With `standby`, wait for those that another
    trainer has instead of failing."""
    lifecycle.run_until_stopped(node, partial(_work, node, chunks, device, stop), standby, stop)


def _work(node: Node, chunks: Chunks, device: str, stop: threading.Event, waits: bool) -> None:
    # torch takes seconds to load. By now a signal will stop the worker cleanly, not kill it.
    from solar_stream.training.solar.trainer import Trainer

    wanted = chunks(node.config.model.chunks)
    with closing(Trainer(node, wanted, device, skip_claimed=waits)) as trainer:
        model, look_again = trainer.model, 0.0

        def claimed() -> list[int]:
            series = [learner.series for learner in trainer.learners]
            return [chunk for chunk in wanted if model.chunks[chunk] in series]

        def checkpoint(*, everything: bool = False) -> None:
            if saved := trainer.checkpoint(everything=everything):
                names = ", ".join(learner.series.name.removeprefix("chunk-") for learner in saved)
                events = min(learner.cursor.events for learner in saved)
                facts = {"facts": {"chunks": names, "events": events}}
                _logger.info("Checkpointed chunks %s at %d events", names, events, extra=facts)

        def step() -> bool:
            nonlocal look_again
            if node.refresh() is not model.cluster:
                return True
            if waits and time.monotonic() >= look_again:
                look_again = time.monotonic() + node.storage.poll_seconds
                others = (model.chunks[chunk] for chunk in {*wanted} - {*claimed()})
                if not all(map(node.claims.worker, others)):
                    return True
            checkpoint()  # First, so that what was learnt is published even if the log is away.
            if trainer.learners:
                trainer.step(wait=min(0.5, model.config.training.checkpoint_seconds))
            else:
                stop.wait(0.5)
            return False

        lifecycle.announce(
            f"Training chunks {','.join(map(str, claimed()))} on {trainer.device}"
            if trainer.learners
            else f"Standing by for chunks {','.join(map(str, wanted))}"
        )
        lifecycle.repeat(step, stop)
        if not model.overtaken_by(node.cluster):
            checkpoint(everything=True)
