"""Trains a model of another size from the log, beside the live one, and switches to it."""

import logging
import re
import time

from solar_stream.config import Config
from solar_stream.errors import ConflictError, InputError
from solar_stream.log.interface import lag
from solar_stream.node import Home
from solar_stream.node import sync as upkeep
from solar_stream.util import files
from solar_stream.util.progress import Progress

_logger = logging.getLogger(__name__)

_MODEL = re.compile(r"k\d+-b\d+-[0-9a-f]{12}")
_PASSES, _CLOSE_ENOUGH = 4, 1_000


def roomy_size(home: Home) -> int:
    """Twice the catalog, to two figures so that a rebuild that is resumed comes to the same."""
    with home.catalog.db.read() as txn:
        return max(home.config.products, int(float(f"{2 * home.catalog.size(txn):.1e}")))


def rebuild(home: Home, config: Config, device: str, progress: Progress) -> None:
    """If it is interrupted, the live model is untouched, and the same call resumes it."""
    from solar_stream.training import catch_up, devices
    from solar_stream.training.solar.trainer import Goal

    devices.choose(device)
    home.check_declared()
    basis = home.refresh(now=True)
    live = basis.config.model_id
    if config.model_id == live or config.model_id in basis.retired:
        raise InputError(f"this store has had the model {config.model_id}. Give another --seed.")
    if (lock := files.try_lock(home.path / "locks/rebuild")) is None:
        raise ConflictError("another rebuild is running on this host.")
    with lock:
        if gone := lag({}, home.log.start("events")):
            _logger.warning("The log no longer has its first %d events to learn from", gone)
        upkeep.follow(home, progress)
        growing = home.beside(config, basis)
        for done in range(_PASSES):  # Each learns what arrived during the one before.
            goal = Goal.end_of(growing)
            home.catalog.catch_up(home.log, home.log.end("products"), progress)
            home.catalog.cover(config, live, progress)
            home.clicks.catch_up(home.log, goal.events, progress)
            catch_up.train(growing, goal, device, progress)
            if not done:  # Now, so that the chunks catch up afterwards, and the ranker reuses it.
                catch_up.build(growing, goal, device, progress)
            if lag(goal.events, home.log.end("events")) <= _CLOSE_ENOUGH:
                break
        latest = home.refresh(now=True)
        if growing.model.overtaken_by(latest):
            raise ConflictError("the store was rebuilt or rolled back meanwhile. Run this again.")
        # Abandoned rebuilds retire with it.
        replaced = {live, *filter(_MODEL.fullmatch, home.storage.names(""))} - {config.model_id}
        retired = dict.fromkeys(replaced, time.time()) | dict(latest.retired)
        home.decide(latest, config=config, retired=retired)
