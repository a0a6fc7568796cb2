"""The interface that every matcher implements."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar

from solar_stream.kernels.arrays import DocIds, Floats
from solar_stream.search.context import Context

DEPTH = 30
"""How many candidates each matcher gives the ranker, unless a page needs more."""


class Match(ABC):
    """One matcher's work on one query. A subclass needs only `candidates` and `signals`."""

    width: ClassVar[int] = 1
    """How many columns its signals have."""
    explained: ClassVar[Sequence[tuple[str, int]]] = ()
    """The columns that `explain` shows beside the score, as pairs of a name and a column."""
    answered = True
    """False if the matcher knows nothing of this query."""
    chunks = 0
    """How many of SOLAR's chunks took part."""

    def __init__(self, context: Context) -> None:
        self.context = context

    @abstractmethod
    def candidates(self, depth: int) -> DocIds:
        """Return its best products among `context.allowed`, in any order: at least `depth` of
        them, unless it has no more."""

    @abstractmethod
    def signals(self, doc_ids: DocIds) -> Floats:
        """Return a row for each product, whichever matcher proposed it. The first column is this
        matcher's score."""

    def has_score(self, signals: Sequence[float]) -> bool:
        """Whether the score in one product's row means anything, so that `explain` may show it."""
        return self.answered

    def named_product(self) -> int | None:
        """Return the doc id of a product that the query names outright, which then comes first."""
        return None
