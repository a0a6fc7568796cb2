"""Gives each series of checkpoints one worker, with locks on a node and leases between nodes.

A series' lease names a node, and is written once. That node keeps renewing one *heartbeat*, which
lists all the series that it holds.

Claims only keep a second worker from starting. Safety rests neither on them nor on the hosts'
clocks: if two workers do run, only one can create the next manifest.
"""

import json
import os
import threading
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from solar_stream.checkpoints.series import Series
from solar_stream.checkpoints.storage import Storage
from solar_stream.errors import UnavailableError
from solar_stream.util import files

_HELD = ".held"
_BY_HEARTBEAT = 2**53
"""In place of a lease's end. A node of format 1 takes it for the far future, and so never takes
over checkpoints that it could not read."""
_UNREADABLE = ValueError, KeyError, TypeError, AttributeError


class Claims:
    """Takes claims for this node's workers, and looks up who holds one."""

    def __init__(self, locks: Path, host_id: str, lease_seconds: float) -> None:
        self._locks, self._host_id, self._lease = locks, host_id, lease_seconds
        self._heard: dict[str, tuple[dict[str, Any], float]] = {}
        """Other nodes' heartbeats, and when each was read."""

    def take(self, series: Series) -> ExitStack | None:
        """Claim the right to write a series, until the result is closed.

        Returns None if another worker has it.
        """
        with ExitStack() as opened:
            if (lock := files.try_lock(self._lock(series))) is None:
                return None
            opened.enter_context(lock)
            if self._elsewhere(series, fresh=True):
                return None
            opened.enter_context(files.lock(self._lock(series, _HELD)))
            if series.storage.cache:
                self._hold_lease(series, opened)
            return opened.pop_all()

    def worker(self, series: Series) -> str:
        """Return the name of the host where the series' worker runs, or "" if it has none."""
        if files.is_locked(self._lock(series, _HELD)):
            return os.uname().nodename
        return self._elsewhere(series)

    def _lock(self, series: Series, suffix: str = "") -> Path:
        return self._locks / (series.folder.replace("/", ".") + suffix)

    def _elsewhere(self, series: Series, *, fresh: bool = False) -> str:
        """Return the host name in another node's live lease on the series, or "".

        This node's own lease is ignored, because its lock shows at once whether the worker is
        alive.
        """
        storage, name = series.storage, series.path("lease")
        if storage.cache:
            with suppress(FileNotFoundError, *_UNREADABLE):
                lease = json.loads(storage.read(name) if fresh else storage.read_recent(name))
                if lease["id"] == self._host_id:
                    return ""
                if lease["until"] == _BY_HEARTBEAT:
                    beats = self._beats_for(series, str(lease["id"]), fresh)
                    return str(lease["host"]) if beats else ""
                if time.time() < lease["until"]:  # A node of format 1 renews each lease itself.
                    return str(lease["host"])
                return "" if fresh else self._elsewhere(series, fresh=True)
        return ""

    def _beats_for(self, series: Series, host_id: str, fresh: bool) -> bool:
        """A heartbeat that is known to cover the series need not be read again until it ends."""

        def covers(beat: dict[str, Any]) -> bool:
            return time.time() < beat.get("until", 0) and self._lock(series).name in beat["series"]

        beat, when = self._heard.get(host_id, ({}, 0.0))
        if fresh or not (covers(beat) or time.time() < when + series.storage.poll_seconds):
            beat = json.loads(series.storage.read(f"hosts/{host_id}"))
            self._heard[host_id] = beat, time.time()
        return covers(beat)

    def _beat(self, storage: Storage, *, now: bool = False) -> None:
        """Renew this node's heartbeat, unless another of its workers has lately done so."""
        with files.lock(last := self._locks / "heartbeat"):
            if now or not 0 <= time.time() - last.stat().st_mtime < self._lease / 3:
                held = [
                    path.stem for path in self._locks.glob(f"*{_HELD}") if files.is_locked(path)
                ]
                beat = {"until": time.time() + self._lease, "series": held}
                storage.write(f"hosts/{self._host_id}", json.dumps(beat).encode())
                os.utime(last)

    def _hold_lease(self, series: Series, opened: ExitStack) -> None:
        storage, name, released = series.storage, series.path("lease"), threading.Event()

        def write() -> None:
            lease = {"id": self._host_id, "host": os.uname().nodename, "until": _BY_HEARTBEAT}
            storage.write(name, json.dumps(lease).encode())
            storage.signal_change()

        def is_ours() -> bool:
            with suppress(FileNotFoundError, *_UNREADABLE):
                return bool(json.loads(storage.read_recent(name))["id"] == self._host_id)
            return False

        def keep() -> None:
            while not released.wait(self._lease / 8):
                with suppress(UnavailableError, OSError):
                    self._beat(storage)
                    if not (is_ours() or self._elsewhere(series)):  # A rival came, and has gone.
                        write()
            with suppress(UnavailableError):
                if not self._elsewhere(series, fresh=True):
                    storage.delete(name)
                    storage.signal_change()

        self._beat(storage, now=True)
        write()
        keeper = threading.Thread(target=keep, name="lease", daemon=True)
        keeper.start()
        opened.callback(keeper.join, 2)  # If the storage is away, the lease runs out by itself.
        opened.callback(released.set)
