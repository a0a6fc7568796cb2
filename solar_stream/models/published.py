"""The set of models that one request is answered with."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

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
    """One net of zeros that knows every feature, to compile the kernels before any checkpoint."""

    def filled(value: int, dtype: type, *shape: int) -> Any:
        """Read-only, like a mapped snapshot, because numba compiles those separately."""
        return np.frombuffer(np.full(shape, value, dtype).tobytes(), dtype).reshape(shape)

    buckets = config.model.buckets
    snapshot = Snapshot(
        rows=filled(0, np.int32, 1),
        signatures=filled(2**64 - 1, np.uint64, 1),
        embedding=filled(0, np.int8, 1, 2),
        embedding_scale=filled(1, np.float32, 1),
        hidden_bias=filled(0, np.float32, 2),
        output=filled(0, np.int8, buckets, 2),
        output_scale=filled(0, np.float32, buckets),
        output_bias=filled(0, np.float32, buckets),
    )
    return Models(config.model_id, typed_list([snapshot.to_net(chunk=0, seed=0, inputs=1)]))
