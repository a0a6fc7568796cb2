"""The interface of a built matcher's model, which is trained from the log now and then, and served
until the next build replaces it."""

from typing import Protocol

from solar_stream.kernels.arrays import Floats, Labels
from solar_stream.models.label_map import LabelMap
from solar_stream.records import Query


class Encoded(Protocol):
    """A query that a build has encoded, ready to be searched for and scored."""

    def reach(self, beam: int) -> tuple[Labels, Floats]:
        """Return the distinct labels that a beam of this width finds, with their scores before any
        re-ranking."""

    def signals(self, labels: Labels) -> Floats:
        """Return a row for each label, whether or not the beam finds it: its score, the part of
        that which comes from its path, and its own margin."""


class Build(Protocol):
    """One build of a built matcher, loaded for serving. It knows products by their labels."""

    label_map: LabelMap
    beam: int
    """The default width of the beam."""
    widest: int
    """A width of beam that reaches everything."""
    reranked: int
    """How many of the best products that the beam finds are scored again. 0 means no re-ranking."""

    def encode(self, query: Query) -> Encoded | None:
        """Encode a query, or return None if the build knows none of its features."""

    def warm_up(self) -> None:
        """Compile its kernels, so that no search has to."""
