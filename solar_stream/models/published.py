"""The set of models that one request is answered with."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from solar_stream.checkpoints.blobs import Arrays, read_only
from solar_stream.config import Config
from solar_stream.kernels.nets import Net, typed_list
from solar_stream.kernels.ranker import Weights
from solar_stream.log.interface import Position
from solar_stream.models.build import Build
from solar_stream.models.solar import Snapshot


@dataclass(frozen=True)
class Models:
    """Immutable: a request keeps those it began with, and their files stay mapped until it ends."""

    id: str = ""
    """Of the model, whose bucket index the nets need."""
    nets: Sequence[Net] | None = None
    weights: Mapping[tuple[str, ...], Weights] = field(default_factory=dict)
    """The ranker's, by the builds that they were fitted with."""
    position: Position = field(default_factory=dict)
    """None of the nets or builds has seen an event from here on."""
    built: Mapping[str, Build | None] = field(default_factory=dict)
    """Each matcher that is switched on, with its build if it has one."""


def placeholder(config: Config) -> Models:
    """One tiny net that knows every feature, to compile the kernels before any checkpoint."""

    buckets, zeros = config.model.buckets, partial(np.zeros, dtype=np.float32)
    inputs: Arrays = {"rows": np.zeros(1, np.int32), "signatures": np.full(1, 2**64 - 1, np.uint64)}
    weights = {"embedding": zeros((1, 2)) + 1, "hidden_bias": zeros(2)}
    weights |= {"output": zeros((buckets, 2)), "output_bias": zeros(buckets)}
    snapshot = Snapshot._make(map(read_only, Snapshot.of(inputs, weights)._asdict().values()))
    return Models(config.model_id, typed_list([snapshot.to_net(chunk=0, seed=0, inputs=1)]))
