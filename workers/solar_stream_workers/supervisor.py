"""Runs workers as child processes, restarts those that die, and leaves none behind."""

import logging
import os
import selectors
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from solar_stream.errors import SolarStreamError
from solar_stream_workers.lifecycle import SUPERVISED

_logger = logging.getLogger(__name__)

_TICK = 0.2
_LONGEST_PAUSE = 30.0
_HEALTHY_AFTER = 60.0
_GRACE = 60.0  # For a trainer's last checkpoint.
_BRIEF_GRACE = 2.0


class _Child:
    def __init__(self, name: str, command: Sequence[str]) -> None:
        self.name = name
        self._command = command
        self._pause = 0.0
        self._restart_at: float | None = None
        self.start()

    def start(self) -> None:
        # In a session of its own, a Ctrl-C reaches it only through us, and only once.
        self.process = subprocess.Popen(
            self._command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {SUPERVISED: "1"},
            start_new_session=True,
            text=True,
        )
        self._started = time.monotonic()
        assert self.process.stdout is not None
        self.output = self.process.stdout

    def keep_alive(self) -> None:
        now = time.monotonic()
        if self._restart_at is not None:
            if now >= self._restart_at:
                self._restart_at = None
                self.start()
        elif (code := self.process.poll()) is not None:
            self.reap()
            lasted = now - self._started > _HEALTHY_AFTER
            self._pause = 0.5 if lasted else min(2 * self._pause or 0.5, _LONGEST_PAUSE)
            self._restart_at = now + self._pause
            _logger.warning(
                "The %s ended with %d; restarting it in %.1f s", self.name, code, self._pause
            )

    def reap(self) -> None:
        try:
            self.process.wait(_GRACE)
        except subprocess.TimeoutExpired:
            _logger.warning("The %s did not stop in %.0f s, and is being killed", self.name, _GRACE)
            self.process.kill()
        with suppress(OSError), self.process:  # Closes its pipes and waits for it.
            pass


def _command(store: Path, arguments: Sequence[str]) -> list[str]:
    # -P keeps the working folder off the import path, as it is for the command itself.
    return [sys.executable, "-P", "-m", "solar_stream_cli", *arguments, f"--store={store}"]


def run_once(store: Path, arguments: Sequence[str], stop: threading.Event) -> int:
    """Run a `solar-stream` command, and return its exit code. The command must be safe to kill, as
    it is killed if `stop` is set."""
    child = _Child("command", _command(store, arguments))
    while child.process.poll() is None and not stop.wait(_TICK):
        pass
    child.process.terminate()
    with suppress(subprocess.TimeoutExpired):
        child.process.wait(_BRIEF_GRACE)
    child.process.kill()
    child.reap()
    return child.process.returncode


class Supervisor:
    """Runs a set of workers as child processes, from when it is made until it is closed."""

    def __init__(self, store: Path, arguments: Mapping[str, Sequence[str]]) -> None:
        """Start a `solar-stream` command for each name."""
        self._children = [_Child(name, _command(store, rest)) for name, rest in arguments.items()]

    def wait_until_ready(self, stop: threading.Event) -> dict[str, str]:
        """Wait for each child to announce that it is ready, and return those lines by name.

        A child that fails this early would fail again, so that raises an error.
        """
        announced: dict[str, str] = {}
        with selectors.DefaultSelector() as selector:
            for child in self._children:
                selector.register(child.output, selectors.EVENT_READ, child)
            while selector.get_map() and not stop.is_set():
                for key, _ in selector.select(_TICK):
                    child = key.data
                    selector.unregister(child.output)
                    announced[child.name] = child.output.readline().strip()
                    if announced[child.name]:
                        continue
                    if child.process.wait() != -signal.SIGKILL:  # A kill is no fault of its own.
                        raise SolarStreamError(f"the {child.name} could not start.")
                    child.reap()
                    child.start()
                    selector.register(child.output, selectors.EVENT_READ, child)
        return announced

    def run(self, stop: threading.Event) -> None:
        """Restart any child that dies, with growing pauses, until `stop` is set."""
        while not stop.wait(_TICK):
            for child in self._children:
                child.keep_alive()

    def close(self) -> None:
        for child in self._children:
            child.process.terminate()
        for child in self._children:
            child.reap()
