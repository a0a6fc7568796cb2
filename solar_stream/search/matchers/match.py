"""What all matchers share."""

from typing import Protocol

from solar_stream.kernels.arrays import DocIds, Floats

DEPTH = 50
"""How many candidates each matcher gives the ranker, unless a page needs more."""


class Match(Protocol):
    """One matcher's work on one query. It is made from a `Context`."""

    def candidates(self, depth: int) -> DocIds:
        """Its best allowed products, in no order: at least `depth`, unless it has no more."""

    def signals(self, doc_ids: DocIds) -> Floats:
        """A row for any product, proposed or not. The first column is the matcher's own score."""
