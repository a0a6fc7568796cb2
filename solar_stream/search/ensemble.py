"""The chunks' newest snapshots, swapped in as trainers publish them."""

import logging
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from solar_stream.checkpoints.series import Checkpoint, Series
from solar_stream.checkpoints.snapshot import Snapshot
from solar_stream.checkpoints.staleness import far_behind
from solar_stream.config import Config
from solar_stream.errors import StoreError
from solar_stream.log.cursor import Cursor
from solar_stream.search import solar_kernels
from solar_stream.search.solar_kernels import Net

_logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Ensemble:
    """Immutable: a request keeps the one it began with, and its files stay mapped until it ends."""

    nets: Sequence[Net] | None = None


class EnsembleLoader:
    def __init__(self, config: Config, chunks: Sequence[Series]) -> None:
        self.current = Ensemble()
        self._config = config
        self._chunks = chunks
        self._listed: dict[int, list[int]] = {}
        self._loaded: dict[int, tuple[Cursor, Net]] = {}
        self._refreshing = threading.Lock()

    def refresh(self) -> None:
        """Load what is new. A chunk that cannot be loaded keeps the snapshot it has."""
        with self._refreshing:
            if sum(self._refresh_chunk(chunk) for chunk in range(len(self._chunks))):
                self.current = self._assemble()

    def _refresh_chunk(self, chunk: int) -> bool:
        series = self._chunks[chunk]
        try:
            listed = series.generations()[:1]
            if listed == self._listed.get(chunk, []):
                return False
            self._listed[chunk] = listed
            loaded = series.newest(partial(self._load, chunk))
        except (StoreError, OSError) as error:
            if isinstance(error, OSError):  # It may pass, so look again next time.
                self._listed.pop(chunk, None)
            _logger.warning("Cannot load %s: %s", series.name, error)
            return False
        if loaded:
            self._loaded[chunk] = loaded
        return loaded is not None

    def _load(self, chunk: int, checkpoint: Checkpoint) -> tuple[Cursor, Net]:
        rows, *rest = Snapshot(**checkpoint.arrays("snapshot"))
        places = np.full(self._config.model.inputs, -1, np.int32)
        places[rows] = np.arange(len(rows))
        return checkpoint.cursor, Net._make(
            (chunk, np.uint64(self._config.seeds[chunk]), places, *rest)
        )

    def _assemble(self) -> Ensemble:
        cursors = {chunk: cursor for chunk, (cursor, _) in self._loaded.items()}
        stale = far_behind(cursors, self._config.search.stale_seconds)
        return ensemble_of([self._loaded[chunk][1] for chunk in sorted(cursors.keys() - stale)])


def placeholder(buckets: int) -> Ensemble:
    """One net of zeros that knows every feature, to compile the kernels before any checkpoint."""

    def zeros(dtype: type, *shape: int) -> Any:
        """Read-only, like a mapped snapshot, because numba compiles those separately."""
        return np.frombuffer(np.zeros(shape, dtype).tobytes(), dtype).reshape(shape)

    net = Net(
        chunk=0,
        seed=np.uint64(0),
        places=np.zeros(1, np.int32),
        signatures=np.frombuffer(b"\xff" * 8, np.uint64),
        embedding=zeros(np.int8, 1, 2),
        embedding_scale=zeros(np.float32, 1),
        hidden_bias=zeros(np.float32, 2),
        output=zeros(np.int8, buckets, 2),
        output_scale=zeros(np.float32, buckets),
        output_bias=zeros(np.float32, buckets),
    )
    return ensemble_of([net])


def ensemble_of(nets: Sequence[Net]) -> Ensemble:
    typed = solar_kernels.new_list(nets[0])
    for net in nets[1:]:
        solar_kernels.append(typed, net)
    return Ensemble(typed)
