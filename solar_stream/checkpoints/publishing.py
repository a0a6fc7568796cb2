"""Writes checkpoints. Each series has one writer, and each generation appears atomically."""

import os
import re
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeAlias

from solar_stream.checkpoints import blobs, documents
from solar_stream.checkpoints.blobs import Arrays
from solar_stream.checkpoints.series import FORMAT, Checkpoint, Series
from solar_stream.checkpoints.storage import Storage
from solar_stream.config import Config
from solar_stream.errors import ConflictError, StoreError, UnavailableError
from solar_stream.log.cursor import Cursor

Content: TypeAlias = Arrays | Callable[[Path], None]
"""A blob's arrays, or a function that writes it as msgpack."""

_OURS = re.compile(r"(\d+)[-.]")
_DAY = 86_400


class Publisher:
    """Publishes the next generations of one series.

    Create it before loading the series, so that it gives way if another writer publishes in
    between.
    """

    def __init__(self, series: Series, config: Config) -> None:
        self._series, self._storage = series, series.storage
        self._recent, self._days = config.training.checkpoints_kept, config.checkpoints.days
        self._writer = os.urandom(8).hex()
        self.generation = max(series.generations(fresh=True), default=0)
        if self.generation > max(series.generations(), default=0):  # Or an old one would be loaded.
            self._storage.signal_change()

    def publish(
        self,
        cursor: Cursor,
        info: Mapping[str, Any],
        contents: Mapping[str, Content],
        kept: Mapping[str, Mapping[str, str]] | None = None,
    ) -> Checkpoint:
        """Write the blobs, commit them as the next generation, and prune old generations. It also
        has the blobs that are `kept` from the last.

        Raises ConflictError if another writer has published in the meantime. After any other error
        it may be called again.
        """
        self._check_for_rivals()
        generation = self.generation + 1
        # 1. Write the blobs, under names that no rival would pick. Nothing refers to them yet.
        stem = f"{generation:08d}-{os.urandom(4).hex()}"
        names = {
            blob: f"{stem}.{blob}.{'msgpack' if callable(content) else 'safetensors'}"
            for blob, content in contents.items()
        }
        try:
            stored = {blob: self._store(names[blob], contents[blob]) for blob in contents}
            # 2. A rival far ahead may have pruned this generation, and step 3 would then succeed.
            self._check_for_rivals()
        except BaseException as error:
            self._discard(list(names.values()))
            if isinstance(error, FileNotFoundError):  # The winner may have pruned our files.
                self._check_for_rivals()
            raise
        # 3. Creating the manifest is the commit. If that fails it may still have happened, so the
        # blobs are left for the next pruning.
        manifest: dict[str, Any] = {"written": time.time(), "writer": self._writer, "info": info}
        manifest["blobs"] = {**(kept or {}), **stored}
        position = {"cursor": cursor.to_json()}
        document = documents.dumps(FORMAT, self._series.owner | manifest | position)
        try:
            self._storage.create(self._series.path(documents.name_of(generation)), document)
        except (FileExistsError, FileNotFoundError):  # The winner may have pruned our draft.
            if not self._is_ours(generation):
                self._discard(list(names.values()))
                raise self._lost() from None
        self.generation = generation
        # 4. Drop old generations, with whatever a killed writer left among them.
        try:
            self._prune()
        finally:
            self._storage.signal_change()
        return Checkpoint(self._series, generation, cursor=cursor, **manifest)

    def starts_a_day(self, last: Checkpoint) -> bool:
        """Whether the next checkpoint is the first of its day, and so is kept to roll back to."""
        return self._days > 0 and time.time() // _DAY > last.written // _DAY

    def is_intact(self, checkpoint: Checkpoint, *, thorough: bool) -> bool:
        """Whether a checkpoint's files are still there and, if `thorough`, undamaged. Those in a
        shared storage are not downloaded for that."""
        if not checkpoint.files <= {*self._storage.names(self._series.folder)}:
            return False
        try:
            return bool(checkpoint.checked() if thorough and not self._storage.cache else True)
        except (StoreError, FileNotFoundError):
            return False

    def _store(self, file: str, content: Content) -> dict[str, str]:
        with self._storage.staged(self._series.path(file)) as path:
            content(path) if callable(content) else blobs.write(path, content)
            return {"file": file, "xxh3_128": blobs.checksum_of(path)}

    def _check_for_rivals(self) -> None:
        if (newest := max(self._series.generations(fresh=True), default=0)) > self.generation:
            if not self._is_ours(newest):
                raise self._lost()
            self.generation = newest

    def _is_ours(self, generation: int) -> bool:
        with suppress(StoreError, FileNotFoundError):
            return self._series.read(generation, fresh=True).writer == self._writer
        return False

    def _lost(self) -> ConflictError:
        return ConflictError(
            f"another worker has published a newer checkpoint of {self._series.name}, "
            "so this one gives way."
        )

    def _discard(self, names: Sequence[str]) -> None:
        with suppress(UnavailableError):
            for name in names:
                self._storage.delete(self._series.path(name))

    def _prune(self) -> None:
        kept = retained(self._series.usable(fresh=True), self._recent, self._days)
        needed = {documents.name_of(each.generation) for each in kept}
        needed = needed.union(*(each.files for each in kept))
        # Format 1 wrote blobs through a temporary file, named .tmpXXXXXX.
        names = [
            name
            for name in set(self._storage.names(self._series.folder)) - needed
            if name.startswith(".tmp")
            or ((numbered := _OURS.match(name)) and int(numbered[1]) <= self.generation)
        ]
        # Manifests go first, so that none is ever left without its blobs.
        for name in sorted(names, key=lambda name: not name.endswith(".json")):
            self._storage.delete(self._series.path(name))


def retained(newest_first: Sequence[Checkpoint], recent: int, days: int) -> list[Checkpoint]:
    """Choose the checkpoints to keep.

    They are the newest few, to fall back on, and the first of each of the last `days` days that
    have any, to roll back to. If each of those shares a file with the newest, one more is kept
    that does not.
    """
    first_of_day = {each.written // _DAY: each for each in newest_first}
    kept = [*newest_first[:recent], *list(first_of_day.values())[:days]]
    apart = [each for each in newest_first if each.files.isdisjoint(newest_first[0].files)]
    return kept if any(each in kept for each in apart) else kept + apart[:1]


def copy(checkpoint: Checkpoint, target: Storage) -> None:
    """Copy a checkpoint unchanged to another storage, checking each blob's checksum on the way."""
    series = checkpoint.series
    manifest = series.path(documents.name_of(checkpoint.generation))
    document = series.storage.read(manifest)
    contents = {blob["file"]: checkpoint.content(name) for name, blob in checkpoint.blobs.items()}
    for file, content in contents.items():
        with target.staged(series.path(file)) as path:
            path.write_bytes(content)
    target.write(manifest, document)
