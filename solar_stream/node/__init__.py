"""A node is one host's open store folder: its config, log, index and checkpoints.

Read `Node` first. `creation` makes the folder, and `sync` keeps it in step with the other nodes.
"""

import copy
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from solar_stream.analysis.analyzer import Analyzer, analyzer_of
from solar_stream.checkpoints import cluster, open_storage
from solar_stream.checkpoints.claims import Claims
from solar_stream.checkpoints.cluster import ClusterState
from solar_stream.checkpoints.series import Series
from solar_stream.checkpoints.staleness import far_behind
from solar_stream.checkpoints.storage import Storage
from solar_stream.config import CheckpointSettings, Config
from solar_stream.errors import InputError, StoreError, UnavailableError
from solar_stream.index.catalog import Catalog
from solar_stream.index.clicks import Clicks
from solar_stream.log import open_log
from solar_stream.log.continuity import ContinuousLog, TopicHistory
from solar_stream.log.cursor import Cursor
from solar_stream.log.interface import Topic
from solar_stream.node import identity
from solar_stream.util import files
from solar_stream.util.lifetime import Closeable

CONFIG = "config.json"
CLUSTER_STATE = "shared.json"
"""This node's copy of the cluster state, so that opening a store never waits for the network."""


@dataclass(frozen=True)
class ModelCheckpoints:
    """One model's checkpoints, as of one generation of the cluster state."""

    config: Config
    cluster: ClusterState
    chunks: Sequence[Series]
    ranker: Series
    clicks: Series
    builds: Mapping[str, Series]
    """The series of each built matcher that is switched on."""

    @classmethod
    def of(cls, storage: Storage, state: ClusterState, config: Config) -> Self:
        names = [*(f"chunk-{chunk:02d}" for chunk in range(config.model.chunks)), "ranker"]
        *chunks, ranker = (Series(storage, state, config.model_id, name) for name in names)
        builds = {name: Series(storage, state, config.model_id, name) for name in state.enabled}
        # An indexer of format 1 would stop at a newer checkpoint in the folder that it watches.
        former = Series(storage, state, "", "clicks")
        clicks = Series(storage, state, "", "click-counts", former=former)
        return cls(config, state, chunks, ranker, clicks, builds)

    def overtaken_by(self, state: ClusterState) -> bool:
        """Return whether a newer cluster state has a rebuild or a rollback that these lack."""
        rebuilt = state.config.model_id != self.cluster.config.model_id
        return rebuilt or state.rolled_back != self.cluster.rolled_back


def _read_config(store: Path) -> Config:
    return Config.from_json((store / CONFIG).read_bytes(), str(store / CONFIG))


class Node(Closeable):
    """Opens a store's folder: the log and its views. The Python API and the workers start here."""

    def __init__(self, path: Path) -> None:
        if not (path / CONFIG).is_file():
            raise InputError(f"there is no store at {path}. Make one with `solar-stream init`.")
        self.path = path = path.resolve()
        self.config = config = _read_config(path)
        """This node's settings, with the model that was live at the last `refresh`."""
        self.host_id = identity.id_of(path)
        self.claims = Claims(path / "locks", self.host_id or "", config.checkpoints.lease_seconds)
        self.rebuilding = False
        self._storage: Storage | None = None
        self._model: ModelCheckpoints | None = None
        self._refreshing, self._fresh_until = threading.Lock(), 0.0
        self._follow(self._known())
        with ExitStack() as opened:
            raw = opened.enter_context(closing(open_log(path / "log", config.kafka)))
            self.log = ContinuousLog(raw, self._histories)
            self.catalog = opened.enter_context(Catalog(path / "index/catalog", self.config))
            clicks = Clicks(path / "index/clicks", self.config, self.cluster.secret)
            self.clicks = opened.enter_context(clicks)
            self._opened = opened.pop_all()

    @property
    def storage(self) -> Storage:
        """The storage that holds the checkpoints.

        Until a restored store is declared, that is the checkpoints folder that came with it.
        """
        if self._storage is None:
            restored = self.host_id is None and (self.path / "checkpoints").is_dir()
            place = CheckpointSettings() if restored else self.config.checkpoints
            self._storage = open_storage(self.path, place)
        return self._storage

    @property
    def analyzer(self) -> Analyzer:
        """The analyzer of the current model."""
        return analyzer_of(self.config)

    @property
    def model(self) -> ModelCheckpoints:
        """The checkpoints of the current model.

        Keep the result rather than ask twice, because a refresh may replace it.
        """
        model, state = self._model, self.cluster
        if model is None or model.cluster is not state:
            self._model = model = ModelCheckpoints.of(self.storage, state, self.config)
        return model

    def refresh(self, *, now: bool = False) -> ClusterState:
        """Adopt the newest cluster state, which any node may have published, and return it.

        Unless `now` is set, the storage is asked at most once in its poll interval.
        """
        if self.rebuilding or not (now or time.monotonic() >= self._fresh_until):
            return self.cluster
        if now:
            self.storage.check_for_changes()
        found = cluster.newest(self.storage, self.cluster)
        if found is None and self.storage.cache:
            raise UnavailableError(f"{self.storage.location} holds no store. Is it mounted?")
        with self._refreshing:
            if found and found.generation > self.cluster.generation:
                self._follow(found)
                self.clicks.keys.follow(self.config)
                with suppress(OSError):  # It is only a copy.
                    files.replace(self.path / CLUSTER_STATE, found.to_json())
            self._fresh_until = time.monotonic() + self.storage.poll_seconds
        return self.cluster

    def decide(self, basis: ClusterState, **changes: Any) -> None:
        """Publish a new cluster state: `basis` with these changes.

        Raises ConflictError if another change was published since `basis`.
        """
        self.check_declared()
        cluster.publish(self.storage, replace(basis, generation=basis.generation + 1, **changes))
        self.refresh(now=True)

    def with_model(self, config: Config, basis: ClusterState) -> Self:
        """Return this node as it will be with a model that is not live yet, for a rebuild.

        The result shares the open log and index, and never refreshes.
        """
        other = copy.copy(self)
        other.config, other.cluster, other.rebuilding, other._model = config, basis, True, None
        return other

    def claim(self, series: Series) -> ExitStack | None:
        """Claim the right to write a series, or return None if another worker has it."""
        self.check_declared()
        return self.claims.take(series)

    def left_out(self, model: ModelCheckpoints, cursors: Mapping[int, Cursor]) -> set[int]:
        """Return the chunks that are too far behind to take part in a search."""

        def has_worker(chunk: int) -> bool:
            return bool(self.claims.worker(model.chunks[chunk]))

        return far_behind(cursors, self.config.search.stale_seconds, has_worker)

    def check_declared(self) -> None:
        """Refuse to write from a copied folder until it is declared a replica or a fork."""
        if self.host_id is None:
            raise StoreError(
                f"{self.path} is a copy of a store, and cannot write until you say what it is: "
                "`solar-stream declare replica` for the same store, or `fork` for a new one."
            )

    def _known(self) -> ClusterState:
        try:
            known = ClusterState.from_json(
                (self.path / CLUSTER_STATE).read_bytes(), str(self.path / CLUSTER_STATE)
            )
        except (FileNotFoundError, StoreError):
            known = None
        if known and self.config.model_id in (known.config.model_id, *known.retired):
            return known
        # A process that followed a rebuild may have written the config, and died before the copy.
        if found := cluster.newest(self.storage, known) or known:
            return found
        raise StoreError(f"{self.path / CLUSTER_STATE} is missing or damaged.")

    def _follow(self, state: ClusterState) -> None:
        ours, live = self.config, state.config
        being_forked = not self.host_id and ours.store_id in state.ancestors
        if ours.store_id != live.store_id and not being_forked:
            raise StoreError(
                f"{self.path / CONFIG} is of the store {ours.store_id}, but its checkpoints belong "
                f"to the store {live.store_id}."
            )
        if ours.model_id != live.model_id:
            if ours.model_id not in state.retired:
                raise StoreError(
                    f"{self.path / CONFIG} describes the model {ours.model_id}, but the store's is "
                    f"{live.model_id}. Undo the change, and use `solar-stream rebuild`."
                )
            self.config = ours.following(live)
            with suppress(OSError):  # From the file, which may have been edited since it was read.
                if (edited := _read_config(self.path)).model_id != live.model_id:
                    files.replace(self.path / CONFIG, edited.following(live).to_json().encode())
        self.cluster = state

    def _histories(self, fresh: bool) -> Mapping[Topic, TopicHistory]:
        return (self.refresh(now=True) if fresh else self.cluster).topics

    def close(self) -> None:
        self._opened.close()
