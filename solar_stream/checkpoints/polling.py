"""Makes it cheap to keep asking a storage that charges for each request whether it has changed.

Whoever commits something also puts a new random token in one small file. Readers poll that file
alone, and keep their listings and manifests for as long as it stays the same. The processes of a
host share one local copy of the token.
"""

import math
import os
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from solar_stream.util import files

_T = TypeVar("_T")

TOKEN = "changed"
_TOKEN_SECONDS = 1.0
# A writer may die between its commit and the token, and one of format 1 writes no token.
_KEPT_SECONDS = 600.0


class Recent:
    """Remembers what was read since the token last changed. `read_token` asks the storage."""

    def __init__(self, read_token: Callable[[], bytes], copy: Path) -> None:
        self._read_token, self._copy = read_token, copy
        self._token, self._checked = b"", -math.inf
        self._answers: tuple[bytes, float, dict[object, Any]] = b"", -math.inf, {}

    def get(self, key: object, read: Callable[[], _T]) -> _T:
        """Return what `read` gave for this key, calling it only if that may have changed."""
        if not 0 <= time.time() - self._checked < _TOKEN_SECONDS:
            self._share()
        token, until, answers = self._answers
        if token != self._token or time.monotonic() >= until:
            self._answers = self._token, time.monotonic() + _KEPT_SECONDS, (answers := {})
        if key not in answers:
            answers[key] = read()
        found: _T = answers[key]
        return found

    def check(self) -> None:
        """Read the token now."""
        self.note(self._read_token())

    def note(self, token: bytes) -> None:
        """Take this as the present token, and tell the host's other processes."""
        self._token, self._checked = token, time.time()
        with suppress(OSError), files.draft(self._copy) as drafted:  # It is only a copy.
            drafted.parent.mkdir(exist_ok=True)
            drafted.write_bytes(token)
            drafted.replace(self._copy)

    def _share(self) -> None:
        """Take the token that another process has just read, or else read it."""
        with suppress(OSError), self._copy.open("rb") as file:
            if 0 <= time.time() - (when := os.fstat(file.fileno()).st_mtime) < _TOKEN_SECONDS:
                self._token, self._checked = file.read(), when
                return
        self.check()
