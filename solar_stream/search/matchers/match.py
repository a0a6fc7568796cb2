"""What all matchers share."""

from typing import Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

Numbers: TypeAlias = NDArray[np.uint32]
Floats: TypeAlias = NDArray[np.float32]
Slots: TypeAlias = NDArray[np.int32]
"""Places in a build, which are the same on every host."""

DEPTH = 50
"""How many candidates each matcher gives the ranker, unless a page needs more."""

NO_NUMBERS: Numbers = np.empty(0, np.uint32)


class Match(Protocol):
    """One matcher's work on one query. It is made from a `Context`."""

    def candidates(self, depth: int) -> Numbers:
        """Its best allowed products, in no order: at least `depth`, unless it has no more."""

    def signals(self, numbers: Numbers) -> Floats:
        """A row for any product, proposed or not. The first column is the matcher's own score."""
