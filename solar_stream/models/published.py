"""The set of models that one request is answered with."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from solar_stream.analysis.encoder import Encoder
from solar_stream.checkpoints.blobs import Arrays, read_only
from solar_stream.config import DEFAULT_LANGUAGE, Config
from solar_stream.kernels.nets import Net, typed_list
from solar_stream.kernels.ranker import Weights
from solar_stream.log.interface import Position
from solar_stream.models.build import Build
from solar_stream.models.solar import Snapshot


@dataclass(frozen=True)
class Models:
    """The networks, builds and ranker weights that are being served.

    It is immutable: a request keeps the one that it began with, and its files stay mapped until the
    request ends.
    """

    id: str = ""
    """The model's id, which says which bucket index the nets need."""
    nets: Sequence[Net] | None = None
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


def placeholder(config: Config) -> Models:
    """Return models with one tiny net that knows every feature, so that the kernels can be compiled
    before there is any checkpoint."""

    buckets, zeros = config.model.buckets, partial(np.zeros, dtype=np.float32)
    inputs: Arrays = {"rows": np.zeros(1, np.int32), "signatures": np.full(1, 2**64 - 1, np.uint64)}
    weights = {"embedding": zeros((1, 2)) + 1, "hidden_bias": zeros(2)}
    weights |= {"output": zeros((buckets, 2)), "output_bias": zeros(buckets)}
    snapshot = Snapshot._make(map(read_only, Snapshot.of(inputs, weights)._asdict().values()))
    return Models(config.model_id, typed_list([snapshot.to_net(chunk=0, seed=0, inputs=1)]))
