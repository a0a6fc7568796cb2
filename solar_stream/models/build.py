"""What the tree and ELIAS share: each is built from the log now and then, and served as it is."""

from typing import Protocol

from solar_stream.models.label_map import Roster
from solar_stream.records import Query
from solar_stream.search.matchers.match import Floats, Slots

SIGNALS = ("score", "path", "margin", "known", "answered")
KNOWN, ANSWERED = 3, 4


class Encoded(Protocol):
    """A query inside a build."""

    def reach(self, beam: int) -> tuple[Slots, Floats]:
        """The distinct products that this beam finds, with their scores before any re-ranking."""

    def signals(self, slots: Slots) -> Floats:
        """For any products: the score, the part of it that the path gives, and their own margin."""


class Build(Protocol):
    roster: Roster
    beam: int
    """The default."""
    widest: int
    """A beam that reaches everything."""
    reranked: int
    """How many of the best that it reaches are scored again."""

    def encode(self, query: Query) -> Encoded | None:
        """None if it knows none of the query's features."""

    def warm_up(self) -> None:
        """Compile its kernels, so that no search has to."""
