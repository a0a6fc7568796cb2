"""What the tree and ELIAS share: each is built from the log now and then, and served as it is."""

from typing import Protocol

from solar_stream.kernels.arrays import Floats, Labels
from solar_stream.models.label_map import LabelMap
from solar_stream.records import Query


class Encoded(Protocol):
    """A query inside a build."""

    def reach(self, beam: int) -> tuple[Labels, Floats]:
        """The distinct products that this beam finds, with their scores before any re-ranking."""

    def signals(self, labels: Labels) -> Floats:
        """For any products: the score, the part of it that the path gives, and their own margin."""


class Build(Protocol):
    label_map: LabelMap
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
