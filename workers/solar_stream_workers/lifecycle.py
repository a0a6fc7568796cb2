"""What all workers share: how they say they are ready, wait out an outage, and stop."""

import logging
import os
import signal
import threading
from collections.abc import Callable

from solar_stream.errors import UnavailableError

_logger = logging.getLogger(__name__)

SUPERVISED = "SOLAR_STREAM_SUPERVISED"
"""Set for a supervisor's children. Their standard input closes when it dies, however it dies."""

_LONGEST_PAUSE = 10.0


def stop_signal() -> threading.Event:
    """An event that SIGTERM, SIGINT, SIGHUP or the supervisor's death sets."""
    stop = threading.Event()

    def on_signal(*_: object) -> None:
        # Setting it here could deadlock: the interrupted code may hold the event's lock.
        threading.Thread(target=stop.set).start()

    def on_orphaned() -> None:
        while os.read(0, 1):
            pass
        stop.set()

    signal.signal(signal.SIGTERM, on_signal)
    signal.signal(signal.SIGINT, on_signal)
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # Respect nohup.
        signal.signal(signal.SIGHUP, on_signal)
    if os.environ.get(SUPERVISED):
        threading.Thread(target=on_orphaned, daemon=True).start()
    return stop


def announce(message: str) -> None:
    """A worker's one line of standard output says that it is ready."""
    print(message, flush=True)


def repeat(step: Callable[[], None], stop: threading.Event) -> None:
    """Run the step until told to stop, pausing for longer and longer while the log is away."""
    pause = 0.0
    while not stop.is_set():
        try:
            step()
        except UnavailableError as error:
            pause = min(2 * pause or 0.5, _LONGEST_PAUSE)
            _logger.warning("%s; trying again in %.1f s", str(error).rstrip("."), pause)
            stop.wait(pause)
        else:
            pause = 0.0
