"""Gives each series of checkpoints one worker, with locks on a node and leases between nodes.

Claims only keep a second worker from starting. Safety rests neither on them nor on the hosts'
clocks: if two workers do run, only one can create the next manifest.
"""

import json
import os
import threading
import time
from contextlib import ExitStack, suppress
from pathlib import Path

from solar_stream.checkpoints.series import Series
from solar_stream.errors import UnavailableError
from solar_stream.util import files


class Claims:
    """Takes claims for this node's workers, and looks up who holds one."""

    def __init__(self, locks: Path, host_id: str, lease_seconds: float) -> None:
        self._locks, self._host_id, self._lease = locks, host_id, lease_seconds

    def take(self, series: Series) -> ExitStack | None:
        """Claim the right to write a series, until the result is closed.

        Returns None if another worker has it.
        """
        with ExitStack() as opened:
            if (lock := files.try_lock(self._lock(series))) is None:
                return None
            opened.enter_context(lock)
            if self._elsewhere(series):
                return None
            opened.enter_context(files.lock(self._lock(series, ".held")))
            if series.storage.cache:
                self._hold_lease(series, opened)
            return opened.pop_all()

    def worker(self, series: Series) -> str:
        """Return the name of the host where the series' worker runs, or "" if it has none."""
        if files.is_locked(self._lock(series, ".held")):
            return os.uname().nodename
        return self._elsewhere(series)

    def _lock(self, series: Series, suffix: str = "") -> Path:
        return self._locks / (series.folder.replace("/", ".") + suffix)

    def _elsewhere(self, series: Series) -> str:
        """Return the host name in another node's live lease on the series, or "".

        This node's own lease is ignored, because its lock shows at once whether the worker is
        alive.
        """
        if series.storage.cache:
            with suppress(FileNotFoundError, ValueError, KeyError, TypeError):
                lease = json.loads(series.storage.read(series.path("lease")))
                if lease["id"] != self._host_id and time.time() < lease["until"]:
                    return str(lease["host"])
        return ""

    def _hold_lease(self, series: Series, opened: ExitStack) -> None:
        released = threading.Event()

        def renew() -> None:
            until = time.time() + self._lease
            lease = {"id": self._host_id, "host": os.uname().nodename, "until": until}
            series.storage.write(series.path("lease"), json.dumps(lease).encode())

        def keep() -> None:
            while not released.wait(self._lease / 4):
                with suppress(UnavailableError, FileNotFoundError):
                    renew()
            with suppress(UnavailableError):
                if not self._elsewhere(series):
                    series.storage.delete(series.path("lease"))

        renew()
        keeper = threading.Thread(target=keep, name="lease", daemon=True)
        keeper.start()
        opened.callback(keeper.join, 2)  # If the storage is away, the lease runs out by itself.
        opened.callback(released.set)
