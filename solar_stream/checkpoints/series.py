"""Reads the numbered generations of one view's checkpoints."""

import logging
import mmap
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self, TypeVar

from solar_stream.checkpoints import blobs, documents
from solar_stream.checkpoints.blobs import Arrays
from solar_stream.checkpoints.cluster import ClusterState
from solar_stream.checkpoints.documents import ForeignError
from solar_stream.checkpoints.storage import Storage
from solar_stream.errors import StoreError
from solar_stream.log.cursor import Cursor

_logger = logging.getLogger(__name__)
_T = TypeVar("_T")

FORMAT = 2
"""The format of a manifest, which also covers its blobs."""


@dataclass(frozen=True)
class Checkpoint:
    """One generation of a series, as its manifest describes it. Blobs are read on demand."""

    series: "Series"
    generation: int
    written: float
    writer: str
    cursor: Cursor
    info: Mapping[str, Any]
    blobs: Mapping[str, Mapping[str, str]]

    @cached_property
    def files(self) -> frozenset[str]:
        return frozenset(blob["file"] for blob in self.blobs.values())

    def content(self, blob: str) -> mmap.mmap | bytes:
        """Map a blob into memory, and check its checksum.

        A cached copy that fails is fetched once more.
        """
        storage, name = self.series.storage, self.series.path(self.blobs[blob]["file"])
        for afresh in (False, True) if storage.cache else (False,):  # Our copy may be bad.
            with storage.open(name, afresh=afresh, beside=self.files) as file:
                content = blobs.mapped(file)
            if blobs.checksum(content) == self.blobs[blob]["xxh3_128"]:
                return content
        raise StoreError(f"{storage.where(name)} is damaged: its checksum is wrong.")

    def arrays(self, blob: str) -> Arrays:
        with documents.interpreting(f"{blob} of {self.series.folder}/{self.generation}"):
            return blobs.arrays_in(self.content(blob))

    def checked(self) -> Self:
        """Check the checksum of every blob, and return this checkpoint."""
        for blob in self.blobs:
            self.content(blob)
        return self


class Series:
    """The numbered checkpoints of one view, such as a chunk, the ranker or the click counts.

    `model` is the model's id, or empty for a view that outlives a rebuild. `former` is
    where the view's checkpoints used to be kept, which `newest` falls back on.
    """

    def __init__(
        self,
        storage: Storage,
        cluster: ClusterState,
        model: str,
        name: str,
        former: "Series | None" = None,
    ) -> None:
        self.storage, self.cluster, self.name, self.former = storage, cluster, name, former
        self.folder = f"{model}/{name}" if model else name
        self.owner = {"store": cluster.config.store_id, "model": model, "view": name}
        self._damaged: set[int] = set()

    def path(self, file: str) -> str:
        """Return the name in the storage of one of this series' files."""
        return f"{self.folder}/{file}"

    def generations(self, *, fresh: bool = False) -> list[int]:
        """Return the generations that have a manifest, newest first. Unless `fresh` is set, the
        storage may answer from memory."""
        names = self.storage.names if fresh else self.storage.names_recent
        return documents.generations(names(self.folder))

    def read(self, generation: int, *, fresh: bool = False) -> Checkpoint:
        """Read a manifest. Raises ForeignError if it belongs to another store, model or view."""
        name = self.path(documents.name_of(generation))
        where = self.storage.where(name)
        read = self.storage.read if fresh else self.storage.read_recent
        manifest = documents.loads(FORMAT, read(name), where)
        with documents.interpreting(where):
            inherited = manifest["written"] < self.cluster.ancestors.get(manifest["store"], 0)
            for key, ours in self.owner.items():
                if manifest[key] != ours and not (key == "store" and inherited):
                    raise ForeignError(
                        f"{where} belongs to the {key} {manifest[key]}, not {ours}. Move it away."
                    )
            kept = {key: manifest[key] for key in ("written", "writer", "info", "blobs")}
            return Checkpoint(self, generation, cursor=Cursor.from_json(manifest["cursor"]), **kept)

    def newest(self, load: Callable[[Checkpoint], _T], *, fresh: bool = False) -> _T | None:
        """Call `load` on the newest checkpoint that is intact and not undone by a rollback.

        If `load` finds damage, the next older one is tried. Returns None if there is none.
        """
        for generation in self.generations(fresh=fresh):
            try:
                checkpoint = self.read(generation, fresh=fresh)
                if not checkpoint.cursor.counted_any_of(self.cluster.rolled_back):
                    return load(checkpoint)
            except ForeignError:
                raise
            except (StoreError, FileNotFoundError) as error:
                if generation not in self.generations(fresh=True):  # Pruned while we read it.
                    return self.newest(load, fresh=True)
                if generation not in self._damaged:
                    self._damaged.add(generation)
                    _logger.warning("Passing over a checkpoint: %s", error)
        return self.former.newest(load) if self.former else None

    def latest(self) -> Checkpoint | None:
        """Return the checkpoint that `newest` would try first, without reading its blobs."""
        return self.newest(lambda checkpoint: checkpoint)

    def usable(self, *, fresh: bool = False) -> list[Checkpoint]:
        """Return the checkpoints that are not known to be damaged or rolled back, newest first.

        No blob is read.
        """
        found: list[Checkpoint] = []
        for generation in sorted({*self.generations(fresh=fresh)} - self._damaged, reverse=True):
            try:
                found.append(self.read(generation, fresh=fresh))
            except ForeignError:
                raise
            except (StoreError, FileNotFoundError):
                continue
        return [each for each in found if not each.cursor.counted_any_of(self.cluster.rolled_back)]
