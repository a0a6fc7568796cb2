"""How often each product was clicked in training, for the metrics that stress rare products."""

import math
from collections.abc import Mapping

from solar_stream.util import hashing

SEGMENTS = ("head", "tail", "never_clicked")

# The values that Jain, Prabhu and Varma (2016) give for data sets in general.
_A, _B = 0.55, 1.5


class History:
    """Says how rare each product is in the training events.

    It takes the number of events, and how many of them name each product, by its `hashing.key`.
    """

    def __init__(self, events: int, counts: Mapping[int, int]) -> None:
        self._counts = counts
        self._scale = max(math.log(max(events, 1)) - 1, 0) * (_B + 1) ** _A
        # The head is the products with more events than nine in ten of those that have any.
        self._head_above = sorted(counts.values())[(len(counts) - 1) * 9 // 10] if counts else 0

    def _count(self, id_: str) -> int:
        return self._counts.get(hashing.key(id_), 0)

    def inverse_propensity(self, id_: str) -> float:
        """Return the product's weight in PSP@k, which is higher the fewer events it has."""
        return float(1 + self._scale * (self._count(id_) + _B) ** -_A)

    def segment(self, id_: str) -> str:
        """Return which of `SEGMENTS` the product is in."""
        count = self._count(id_)
        return "head" if count > self._head_above else "tail" if count else "never_clicked"
