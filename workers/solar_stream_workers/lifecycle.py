"""What all workers share: how they say they are ready, wait out an outage, and stop."""

import logging
import os
import signal
import threading
from collections.abc import Callable
from contextlib import suppress

from solar_stream.errors import ConflictError, GapError, UnavailableError
from solar_stream.node import Node

_logger = logging.getLogger(__name__)

SUPERVISED = "SOLAR_STREAM_SUPERVISED"
"""The environment variable that is set for a supervisor's children. Their standard input closes
when the supervisor dies, however it dies."""

_LONGEST_PAUSE = 5.0
_announced = threading.Event()


def stop_signal() -> threading.Event:
    """Return an event that is set by SIGTERM, SIGINT, SIGHUP or the supervisor's death."""
    stop = threading.Event()

    heard, told = os.pipe()

    def on_signal() -> None:
        # Python runs a handler only in the main thread, which may have just begun an endless wait.
        os.read(heard, 1)
        stop.set()

    def on_orphaned() -> None:
        while os.read(0, 1):
            pass
        stop.set()

    os.set_blocking(told, False)
    signal.set_wakeup_fd(told, warn_on_full_buffer=False)
    threading.Thread(target=on_signal, daemon=True).start()
    nohup = signal.getsignal(signal.SIGHUP) == signal.SIG_IGN
    for number in (signal.SIGTERM, signal.SIGINT, *([] if nohup else [signal.SIGHUP])):
        signal.signal(number, lambda *_: None)
    if os.environ.get(SUPERVISED):
        threading.Thread(target=on_orphaned, daemon=True).start()
    return stop


def announce(message: str) -> None:
    """Say that the worker is ready, as its one line of standard output. Later announcements go to
    its log."""
    if _announced.is_set():
        _logger.info("%s", message)
        return
    _announced.set()
    with suppress(BrokenPipeError):  # Its supervisor has died, and it is about to stop.
        print(message, flush=True)


def repeat(step: Callable[[], bool | None], stop: threading.Event) -> None:
    """Call `step` until it returns True or `stop` is set.

    While a service is unavailable, a disk is full or a gap awaits the operator, it retries with
    growing pauses.
    """
    pause = 0.0
    while not stop.is_set():
        try:
            if step():
                return
        except (UnavailableError, GapError) as error:
            pause = min(2 * pause or 0.5, _LONGEST_PAUSE)
            if not _announced.is_set():
                announce("Waiting to start")
            level = logging.ERROR if isinstance(error, GapError) else logging.WARNING
            _logger.log(level, "%s; trying again in %.1f s", str(error).rstrip("."), pause)
            stop.wait(pause)
        else:
            pause = 0.0


def run_until_stopped(
    node: Node, work: Callable[[bool], None], standby: bool, stop: threading.Event
) -> None:
    """Call a checkpointing worker's `work` again and again, until `stop` is set.

    `work` returns when the cluster state changes, so that it can start again from the new one. Its
    argument says whether to wait, rather than fail, if another worker has claimed its job. That is
    `standby` at first, and True once a run has returned.
    """
    waits = standby

    def step() -> None:
        nonlocal waits
        node.refresh(now=True)
        try:
            work(waits)
        except ConflictError as error:
            if not standby:
                raise
            _logger.warning("%s Standing by", error)
            stop.wait(node.config.checkpoints.lease_seconds)  # For the winner to renew its lease.
        waits = True

    repeat(step, stop)
