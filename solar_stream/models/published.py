"""The set of models that one request is answered with."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from solar_stream.analysis.encoder import Encoder
from solar_stream.config import DEFAULT_LANGUAGE
from solar_stream.kernels.nets import Nets
from solar_stream.kernels.ranker import Weights
from solar_stream.log.interface import Position
from solar_stream.models.build import Build


@dataclass(frozen=True)
class Models:
    """The networks, builds and ranker weights that are being served.

    It is immutable: a request keeps the one that it began with, and its files stay mapped until the
    request ends.
    """

    id: str = ""
    """The model's id, which says which bucket index the nets need."""
    nets: Nets = field(default_factory=lambda: Nets([]))
    weights: Mapping[tuple[str, ...], Weights] = field(default_factory=dict)
    """The ranker's weights, for each combination of built matchers that it was fitted with."""
    position: Position = field(default_factory=dict)
    """A position in the events log. No net or build has seen an event at or after it."""
    built: Mapping[str, Build | None] = field(default_factory=dict)
    """Each built matcher that is switched on, with its build if it has one."""
    language: str = DEFAULT_LANGUAGE
    """That of the analyzer which the nets and the builds were trained with."""
    optional: tuple[str, ...] = ()
    """The names of all the optional matchers that are switched on."""
    encoder: Encoder | None = None
    """The semantic matcher's, if that is switched on and its model could be loaded."""
