"""`worker builder`: builds each built matcher again whenever it is due, without end.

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

from solar_stream.checkpoints.series import Checkpoint
from solar_stream.errors import SolarStreamError
from solar_stream.log.interface import TOPICS
from solar_stream.node import Node
from solar_stream.search.matchers import BUILT, check_enabled
from solar_stream.training.builds import schedule
from solar_stream_workers import lifecycle, supervisor

_logger = logging.getLogger(__name__)

_IDLE_SECONDS, _AFTER_FAILURE, _CHECKSUM_SECONDS = 2.0, 300.0, 3_600.0


class _Schedule:
    """Decides when to build one matcher. Each has its own, so that one's failures do not hold up
    the others."""

    def __init__(self, node: Node, name: str) -> None:
        self._node, self._name = node, name
        self._checked: object = None
        self._latest: Checkpoint | None = None
        self._tried: object = None
        self._retry_at = 0.0

    def build_if_due(self, device: str, stop: threading.Event) -> None:
        node, name = self._node, self._name
        if not (series := node.model.builds.get(name)) or time.monotonic() < self._retry_at:
            return
        listed = series, series.generations(), time.monotonic() // _CHECKSUM_SECONDS
        if listed != self._checked:
            self._latest, self._checked = series.newest(Checkpoint.checked), listed
        ends = {topic: node.log.end(topic) for topic in TOPICS}
        # A log with nothing to learn stays due, and is not read again until it has changed.
        if self._tried == (listed, ends) or not schedule.due(node, name, self._latest, ends):
            return
        if node.claims.worker(series):
            return
        command = ["worker", "builder", "--once", f"--matchers={name}", f"--device={device}"]
        if not (code := supervisor.run_once(node.path, command, stop)):
            self._tried = listed, ends
        elif not stop.is_set():
            pause = min(node.config.builder.seconds, _AFTER_FAILURE)
            self._retry_at = time.monotonic() + pause
            _logger.error(
                "A build of %s ended with %d. The last still serves; trying again in %.0f s",
                *(name, code, pause),
            )


def run(node: Node, names: Sequence[str], device: str, stop: threading.Event) -> None:
    """Build matchers whenever they are due, until `stop` is set. It builds those that are switched
    on, and only those in `names` unless that is empty."""
    schedules = {name: _Schedule(node, name) for name in names or BUILT}

    def step() -> None:
        for each in schedules.values():
            if not stop.is_set():
                node.refresh()
                each.build_if_due(device, stop)
        stop.wait(max(min(node.config.builder.seconds, _IDLE_SECONDS), node.storage.poll_seconds))

    node.check_declared()
    enabled = [name for name in node.cluster.enabled if name in schedules]
    lifecycle.announce(f"Building {' and '.join(enabled) or 'nothing, until `enable` is run'}")
    lifecycle.repeat(step, stop)


def once(node: Node, names: Sequence[str], device: str, stop: threading.Event) -> None:
    """Build each outdated matcher once, whether it is due or not.

    It lowers the process's priority for the CPU and for memory, so that searches come first.
    """
    os.nice(10)
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")  # Or torch spins for a thread that waits.
    with suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text("1000")
    from solar_stream.training.builder import Builder

    def progress(stage: str, done: int, total: int | None) -> None:
        if stop.is_set():
            raise SolarStreamError("the build was stopped before it was published.")

    node.check_declared()
    enabled = node.refresh(now=True).enabled
    for name in names:
        check_enabled(name, enabled)
    if not enabled:
        _logger.warning("Nothing is switched on. See `solar-stream enable`")
    node.catalog.catch_up(node.log, node.log.end("products"), progress)
    Builder(node, node.log.end("events"), device, progress).publish(names or enabled, wait=False)
