"""Trains a model of another size or language beside the live one, and switches to it."""

import logging
import re
import time

from solar_stream.config import Config
from solar_stream.errors import ConflictError, InputError
from solar_stream.log.interface import lag
from solar_stream.node import Node, sync
from solar_stream.util import files
from solar_stream.util.progress import Progress

_logger = logging.getLogger(__name__)

_MODEL = re.compile(r"k\d+-b\d+-[0-9a-f]{12}")
_PASSES, _CLOSE_ENOUGH = 4, 1_000


def default_size(node: Node) -> int:
    """Return how many products to size a new model for: twice the catalog, but no fewer than now.

    It is rounded to two significant figures, so that a resumed rebuild arrives at the same size.
    """
    with node.catalog.db.read() as txn:
        return max(node.config.products, int(float(f"{2 * node.catalog.size(txn):.1e}")))


def rebuild(node: Node, config: Config, device: str, progress: Progress) -> None:
    """Train the model that `config` describes, and then make it the live one on every node.

    If it is interrupted, the live model is untouched, and the same call resumes it.
    """
    from solar_stream.training import catch_up, devices
    from solar_stream.training.solar.trainer import Goal

    devices.choose(device)
    node.check_declared()
    basis = node.refresh(now=True)
    live = basis.config.model_id
    if config.model_id == live or config.model_id in basis.retired:
        raise InputError(f"this store has had the model {config.model_id}. Give another --seed.")
    if (lock := files.try_lock(node.path / "locks/rebuild")) is None:
        raise ConflictError("another rebuild is running on this host.")
    with lock:
        if gone := lag({}, node.log.start("events")):
            _logger.warning("The log no longer has its first %d events to learn from", gone)
        sync.follow(node, progress)
        growing = node.with_model(config, basis)
        for done in range(_PASSES):  # Each learns what arrived during the one before.
            goal = Goal.end_of(growing)
            node.catalog.catch_up(node.log, node.log.end("products"), progress)
            node.catalog.complete_buckets(config, live, progress)
            node.catalog.adopt_language(config, progress, rebuilding=True)
            node.clicks.catch_up(node.log, goal.events, progress)
            catch_up.train(growing, goal, device, progress)
            if not done:  # Now, so that the chunks catch up afterwards, and the ranker reuses it.
                catch_up.build(growing, goal, device, progress)
            if lag(goal.events, node.log.end("events")) <= _CLOSE_ENOUGH:
                break
        latest = node.refresh(now=True)
        if growing.model.overtaken_by(latest):
            raise ConflictError("the store was rebuilt or rolled back meanwhile. Run this again.")
        # The models of abandoned rebuilds are retired along with the live one.
        replaced = {live, *filter(_MODEL.fullmatch, node.storage.names(""))} - {config.model_id}
        retired = dict.fromkeys(replaced, time.time()) | dict(latest.retired)
        node.decide(latest, config=config, retired=retired)
