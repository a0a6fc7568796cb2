"""`train`: brings the chunks, the ranker and the builds up to the end of the log. It can run while
workers do."""

import random
import time
from contextlib import closing
from dataclasses import replace

from solar_stream.checkpoints.series import Series
from solar_stream.ingest.catalog_writer import CatalogWriter
from solar_stream.log.interface import beyond, furthest, lag, position_from_json
from solar_stream.node import Node, encoding, sync
from solar_stream.search.loader import ModelLoader
from solar_stream.training import devices
from solar_stream.training.builder import Builder
from solar_stream.training.ranker.holdout import Holdout
from solar_stream.training.ranker.learner import RankerLearner
from solar_stream.training.solar.trainer import Goal, Trainer
from solar_stream.util.progress import Progress
from solar_stream.util.waiting import StallDetector

_POLL_SECONDS = 0.2
_CHECKPOINT_SECONDS = 60  # The shortest interval. Here checkpoints only bound what a crash costs.
_CHECKPOINT_SHARE = 0.05  # The most of the time that they may take, which a large model's would.


def all_views(node: Node, writer: CatalogWriter, device: str, progress: Progress) -> None:
    """Bring every view up to the present end of the log."""
    devices.choose(device)
    node.check_declared()
    node.refresh(now=True)
    node.log.checked_end("events", node.clicks.position())
    goal = Goal.end_of(node)
    sync.follow(node, progress)
    writer.catch_up(progress)
    encoding.catch_up(node, progress)
    node.clicks.catch_up(node.log, goal.events, progress)
    train(node, goal, device, progress)
    build(node, goal, device, progress)
    if node.config.kafka.servers:  # Its events may expire, and other hosts may join.
        sync.checkpoint_clicks(node)
    sync.drop_retired(node)


def train(node: Node, goal: Goal, device: str, progress: Progress) -> None:
    """Train the chunks that have no worker, and wait for the others' checkpoints."""
    stall = StallDetector("a running trainer", 120 + 3 * node.config.training.checkpoint_seconds)
    model = node.model
    pending = list(range(len(model.chunks)))
    while True:
        node.refresh()
        if node.model is not model:  # A rebuild or a rollback has overtaken us.
            model, pending = node.model, list(range(node.config.model.chunks))
        # Claimed afresh each time, so that the chunks of a worker that died are taken over.
        with closing(Trainer(node, pending, device, skip_claimed=True)) as trainer:
            # A worker's chunk would learn the held-out events, so then the ranker is left alone.
            if len(trainer.learners) == len(model.chunks) and (claim := node.claim(model.ranker)):
                with claim:
                    _fit_ranker(node, trainer, goal, device, progress)
            _run(node, trainer, goal, "Training", progress)
            trained = {learner.series for learner in trainer.learners}
        left = {c: _left(model.chunks[c], goal) for c in pending if model.chunks[c] not in trained}
        pending = [chunk for chunk in left if left[chunk]]
        if not pending:
            return
        stall.watch(sum(left.values()))
        total = len(model.chunks)
        progress("Waiting for running trainers", total - len(pending), total)
        time.sleep(_POLL_SECONDS)


def build(node: Node, goal: Goal, device: str, progress: Progress) -> None:
    """Build and publish each built matcher that is switched on and outdated."""
    Builder(node, goal.events, device, progress).publish(node.model.builds, wait=True)


def _fit_ranker(node: Node, trainer: Trainer, goal: Goal, device: str, progress: Progress) -> None:
    """Train on all but a sample, and fit the ranker to how the matchers do on that sample."""
    learners = trainer.learners
    start = furthest([node.log.start("events"), *(each.cursor.position for each in learners)])
    size = node.config.ranker.examples
    with node.clicks.db.read() as txn:
        queries = min(lag(start, goal.events), node.clicks.queries(txn))
    resumed = trainer.teacher.lessons(learners[0].withheld, start)
    trainer.holdout = Holdout(start, queries, size, resumed)
    _run(node, trainer, goal, "Training, with a sample held out", progress)
    trainer.holdout = None
    unseen = set.intersection(*({entry for entry, _ in each.withheld} for each in learners))
    if not unseen:
        return
    models, ranker = ModelLoader(node).refresh(), RankerLearner(node)
    seen = ranker.cursor.position  # A run may have been killed just after it fitted the ranker.
    sample = [a for a in learners[0].withheld if a.entry in unseen and not a.entry.is_before(seen)]
    lessons = trainer.teacher.lessons(sample, models.position)
    lessons = list({each.key: each for each in lessons}.values())
    held_out = {each.key for each in lessons}
    random.Random(0).shuffle(lessons)  # There may be more than the window holds.
    del lessons[size:]
    if lessons and node.model.builds:
        builder = Builder(node, goal.events, device, progress, held_out)
        models = builder.without_held_out(models, [each.entry for each in sample])
    for done, lesson in enumerate(lessons, 1):
        ranker.observe(models, lesson)
        progress("Fitting the ranker", done, len(lessons))
    if ranker.unsaved:
        ranker.cursor = replace(ranker.cursor, position=furthest([seen, models.position]))
        with devices.threads(1):  # More threads save only a fifth, and stall on a busy machine.
            ranker.publish()


def _run(node: Node, trainer: Trainer, goal: Goal, stage: str, progress: Progress) -> None:
    total = left = trainer.work_left(goal)
    stall, due = node.log.stall_detector("events"), time.monotonic() + _CHECKPOINT_SECONDS
    while left:
        trainer.step(wait=0.5, goal=goal)
        left = stall.watch(trainer.work_left(goal))
        progress(stage, max(0, total - left), total)
        if (began := time.monotonic()) >= due and trainer.checkpoint_due:
            trainer.checkpoint(everything=True)
            taken = time.monotonic() - began
            due = began + taken + max(_CHECKPOINT_SECONDS, taken / _CHECKPOINT_SHARE)
    trainer.checkpoint(everything=True)


def _left(series: Series, goal: Goal) -> int:
    """Return how much work lies between a chunk's last checkpoint and the goal."""
    if (checkpoint := series.latest()) is None:
        return lag({}, goal.events) + lag({}, goal.titles)
    position, info = checkpoint.cursor.position, checkpoint.info
    titles = lag(position_from_json(info["titles"]), goal.titles)
    unread = lag(position, goal.events) + titles + info["withheld"]
    # A worker that is past the goal may always have pending replays, so those are not waited for.
    return int(unread + (0 if beyond(position, goal.events) else info["owed"]))
