"""`train`: bring every chunk to a position in the log, beside any workers that are running."""

import time
from contextlib import closing

from solar_stream.checkpoints.series import Checkpoint, Series
from solar_stream.home import Home
from solar_stream.log.interface import Position, lag
from solar_stream.progress import Progress
from solar_stream.training.trainer import Trainer
from solar_stream.waiting import Patience

_POLL_SECONDS = 0.2


def train_chunks(home: Home, until: Position, device: str, progress: Progress) -> None:
    """Train the chunks that have no worker, and wait for the others' checkpoints."""
    settings = home.config.training
    patience = Patience("a running trainer", 120 + 3 * settings.checkpoint_seconds)
    pending = list(range(len(home.chunks)))
    while True:
        # Claimed afresh each time, so that the chunks of a worker that died are taken over.
        with closing(Trainer(home, pending, device, skip_claimed=True)) as trainer:
            _run(trainer, until, settings.replays, progress)
            trained = {learner.series for learner in trainer.learners}
        left = {c: _left(home.chunks[c], until) for c in pending if home.chunks[c] not in trained}
        pending = [chunk for chunk in left if left[chunk]]
        if not pending:
            return
        patience.watch(sum(left.values()))
        progress("Waiting for running trainers", len(home.chunks) - len(pending), len(home.chunks))
        time.sleep(_POLL_SECONDS)


def _run(trainer: Trainer, until: Position, replays: int, progress: Progress) -> None:
    def work() -> int:
        learners = trainer.learners
        return sum(
            lag(each.cursor.position, until) * (1 + replays) + each.owed for each in learners
        )

    total = left = work()
    patience = Patience("the events log")
    while left:
        trainer.step(wait=0.5, until=until)
        left = patience.watch(work())
        progress("Training", max(0, total - left), total)
        trainer.checkpoint()
    trainer.checkpoint(everything=True)


def _left(series: Series, until: Position) -> int:
    """The work between a worker's last checkpoint and the position."""
    checkpoint: Checkpoint | None = series.latest()
    if checkpoint is None:
        return lag({}, until)
    if lag(until, checkpoint.cursor.position) and not lag(checkpoint.cursor.position, until):
        return 0  # It has moved on, so it may never be without replays to do.
    return lag(checkpoint.cursor.position, until) + int(checkpoint.info["owed"])
