"""The newest published networks and ranker, swapped in as their workers checkpoint."""

import logging
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from solar_stream.checkpoints.series import Checkpoint, Series
from solar_stream.checkpoints.snapshot import Snapshot
from solar_stream.checkpoints.staleness import far_behind
from solar_stream.errors import StoreError
from solar_stream.home import Home
from solar_stream.log.cursor import Cursor
from solar_stream.log.interface import Position, furthest
from solar_stream.search import ranker
from solar_stream.search.nets import Net, prepare, typed_list

_logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Models:
    """Immutable: a request keeps those it began with, and their files stay mapped until it ends."""

    nets: Sequence[Net] | None = None
    weights: ranker.Weights = ranker.NO_CORRECTION
    position: Position = field(default_factory=dict)
    """None of the nets has seen an event from here on."""


class ModelLoader:
    def __init__(self, home: Home) -> None:
        self.current = Models()
        self._home = home
        self._listed: dict[Series, list[int]] = {}
        self._nets: dict[int, tuple[Cursor, Net]] = {}
        self._weights = ranker.NO_CORRECTION
        self._refreshing = threading.Lock()

    def refresh(self) -> Models:
        """Load what is new. Whatever cannot be loaded stays as it is."""
        with self._refreshing:
            changed = self._refresh(self._home.ranker, self._load_ranker)
            for chunk, series in enumerate(self._home.chunks):
                changed |= self._refresh(series, partial(self._load_chunk, chunk))
            if changed:
                self.current = self._assemble()
            return self.current

    def _refresh(self, series: Series, load: Callable[[Checkpoint], None]) -> bool:
        try:
            listed = series.generations()[:1]
            if listed == self._listed.get(series, []):
                return False
            self._listed[series] = listed
            series.newest(load)
        except (StoreError, OSError) as error:
            if isinstance(error, OSError):  # It may pass, so look again next time.
                self._listed.pop(series, None)
            _logger.warning("Cannot load %s: %s", series.name, error)
            return False
        return True

    def _load_ranker(self, checkpoint: Checkpoint) -> None:
        usable = tuple(checkpoint.info["features"]) == ranker.FEATURES
        self._weights = (
            ranker.Weights(**checkpoint.arrays("weights")) if usable else ranker.NO_CORRECTION
        )

    def _load_chunk(self, chunk: int, checkpoint: Checkpoint) -> None:
        config = self._home.config
        snapshot = Snapshot(**checkpoint.arrays("snapshot"))
        net = prepare(snapshot, chunk, config.seeds[chunk], config.model.inputs)
        self._nets[chunk] = checkpoint.cursor, net

    def _assemble(self) -> Models:
        cursors = {chunk: cursor for chunk, (cursor, _) in self._nets.items()}
        used = sorted(cursors.keys() - far_behind(cursors, self._home.config.search.stale_seconds))
        nets = typed_list([self._nets[chunk][1] for chunk in used]) if used else None
        return Models(nets, self._weights, furthest(cursor.position for cursor in cursors.values()))


def placeholder(buckets: int) -> Models:
    """One net of zeros that knows every feature, to compile the kernels before any checkpoint."""

    def filled(value: int, dtype: type, *shape: int) -> Any:
        """Read-only, like a mapped snapshot, because numba compiles those separately."""
        return np.frombuffer(np.full(shape, value, dtype).tobytes(), dtype).reshape(shape)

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
    return Models(typed_list([prepare(snapshot, chunk=0, seed=0, inputs=1)]))
