"""Checkpoints that hold only the rows that have changed since a full one.

Such a checkpoint's manifest names the full one's blobs and a *chain* of deltas, which are applied
in order. Deltas are numbered from 1. Every 16th takes the place of the 15 before it, every 256th of
the 255 before it, and so on. So a chain stays short, and a row is written again only a few times.
"""

from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from solar_stream.checkpoints.series import Checkpoint

RADIX = 16
_PREFIX = "delta-"

Rows: TypeAlias = NDArray[np.intp]


def name_of(number: int) -> str:
    return f"{_PREFIX}{number}"


def numbers_in(checkpoint: Checkpoint) -> list[int]:
    """Return the numbers of a checkpoint's deltas, in the order to apply them."""
    names = [name for name in checkpoint.blobs if name.startswith(_PREFIX)]
    return sorted(int(name.removeprefix(_PREFIX)) for name in names)


def predecessor(number: int) -> int:
    """Return the delta that this one follows in its chain, or 0 for the full checkpoint."""
    span = 1
    while number % (span * RADIX) == 0:
        span *= RADIX
    return number - span


class Chain:
    """Remembers in which delta each row of some tables last changed."""

    def __init__(self, sizes: Mapping[str, int]) -> None:
        self.next = 1
        """The number of the delta that is being put together."""
        self._changed_in = {table: np.zeros(size, np.int32) for table, size in sizes.items()}

    def note(self, table: str, rows: NDArray[Any]) -> None:
        """Record that some rows have changed."""
        self._changed_in[table][rows] = self.next

    def due(self, table: str) -> Rows:
        """Return the rows that the next delta must hold."""
        return np.flatnonzero(self._changed_in[table] > predecessor(self.next))

    def earlier(self) -> list[str]:
        """Return the names of the deltas that stay in the chain before the next one."""
        number, names = self.next, []
        while number := predecessor(number):
            names.append(name_of(number))
        return names
