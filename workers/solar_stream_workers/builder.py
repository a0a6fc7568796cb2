"""`worker builder`: builds the tree and ELIAS again whenever they are due, without end.

Each build runs in a process of its own. So its memory goes back to the system afterwards, and one
that is killed for lack of memory is only a build that failed.
"""

import logging
import os
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from solar_stream import builds
from solar_stream.home import Home
from solar_stream.log.interface import TOPICS
from solar_stream_workers import lifecycle, supervisor

_logger = logging.getLogger(__name__)

_IDLE_SECONDS, _AFTER_FAILURE = 2.0, 300.0


class _Stopped(Exception):
    pass


def run(home: Home, names: Sequence[str], device: str, stop: threading.Event) -> None:
    """Of `names`, it builds those that are switched on."""
    settings, tried, retry_at = home.config.builder, None, 0.0

    def step() -> None:
        nonlocal tried, retry_at
        home.refresh()
        chosen = {name: series for name, series in home.model.builds.items() if name in names}
        if chosen and time.monotonic() >= retry_at:
            ends = {topic: home.log.end(topic) for topic in TOPICS}
            due = [
                name
                for name, series in chosen.items()
                if builds.due(home, name, series.latest(), ends) and not home.claims.worker(series)
            ]
            # A log with nothing to learn stays due, and is not read again until it has changed.
            if due and tried != (state := (home.shared.generation, ends, due)):
                once = ["worker", "builder", "--once", f"--matchers={','.join(due)}"]
                code = supervisor.run_once(home.path, [*once, f"--device={device}"], stop)
                tried = None if code else state
                if code and not stop.is_set():
                    retry_at = time.monotonic() + (pause := min(settings.seconds, _AFTER_FAILURE))
                    _logger.error(
                        "A build ended with %d. The last still serves; trying again in %.0f s",
                        *(code, pause),
                    )
        stop.wait(max(min(settings.seconds, _IDLE_SECONDS), home.storage.poll_seconds))

    home.check_declared()
    enabled = [name for name in home.shared.enabled if name in names]
    lifecycle.announce(f"Building {' and '.join(enabled) or 'nothing, until `enable` is run'}")
    lifecycle.repeat(step, stop)


def once(home: Home, names: Sequence[str], device: str, stop: threading.Event) -> None:
    """Build what is outdated, due or not. Searches come first, for the CPU and for memory."""
    os.nice(10)
    with suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text("1000")
    from solar_stream.training.builder import Builder

    def progress(stage: str, done: int, total: int | None) -> None:
        if stop.is_set():
            raise _Stopped

    home.check_declared()
    home.refresh(now=True)
    with suppress(_Stopped):
        home.catalog.catch_up(home.log, home.log.end("products"), progress)
        builder = Builder(home, home.log.end("events"), device, progress)
        builder.publish([name for name in home.model.builds if name in names], wait=False)
