"""The numbered generations of one view's checkpoints, in a folder."""

import hashlib
import json
import logging
import os
import re
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from solar_stream import files
from solar_stream.checkpoints import blobs
from solar_stream.checkpoints.blobs import Arrays
from solar_stream.config import Config
from solar_stream.errors import ConflictError, StoreError, check_format
from solar_stream.log.cursor import Cursor

_logger = logging.getLogger(__name__)
_T = TypeVar("_T")

_FORMAT = 1
_MANIFEST = re.compile(r"(\d+)\.json")
_OURS = re.compile(r"(\d+)[-.]")


class ForeignCheckpointError(StoreError):
    """Whole, but not ours to read. Unlike damage, it is never passed over."""


@dataclass(frozen=True)
class Checkpoint:
    path: Path
    generation: int
    written: float
    cursor: Cursor
    info: Mapping[str, Any]
    blobs: Mapping[str, Mapping[str, str]]

    def arrays(self, name: str) -> Arrays:
        blob = self.blobs[name]
        return blobs.read(self.path.with_name(blob["file"]), blob["xxh3_128"])


class Series:
    def __init__(self, root: Path, config: Config, name: str) -> None:
        self.name = name
        self.folder = root / config.model_id / name
        self._owner = {"store": config.store_id, "model": config.model_id, "view": name}
        self._keep = config.training.checkpoints_kept

    def generations(self) -> list[int]:
        """Newest first."""
        try:
            names = os.listdir(self.folder)
        except FileNotFoundError:
            return []
        return sorted((int(m[1]) for n in names if (m := _MANIFEST.fullmatch(n))), reverse=True)

    def read(self, generation: int) -> Checkpoint:
        path = self._manifest(generation)
        try:
            manifest = json.loads(path.read_bytes())
            whole = manifest.pop("sha256") == _checksum(manifest)
        except (ValueError, KeyError, AttributeError, TypeError):
            whole = False
        if not whole:
            raise StoreError(f"{path} is damaged: its checksum is wrong.")
        try:
            check_format(str(path), manifest["format"], _FORMAT)
        except StoreError as error:
            raise ForeignCheckpointError(str(error)) from None
        for key, ours in self._owner.items():
            if manifest[key] != ours:
                raise ForeignCheckpointError(
                    f"{path} belongs to the {key} {manifest[key]}, not {ours}. Move it away."
                )
        cursor = Cursor.from_json(manifest["cursor"])
        return Checkpoint(
            path, generation, manifest["written"], cursor, manifest["info"], manifest["blobs"]
        )

    def newest(self, load: Callable[[Checkpoint], _T]) -> _T | None:
        """Load the newest checkpoint that is whole, passing over damaged ones with a warning."""
        generations = self.generations()
        for generation in generations:
            try:
                return load(self.read(generation))
            except ForeignCheckpointError:
                raise
            except (StoreError, FileNotFoundError) as error:
                if generation not in self.generations():  # Pruned while we read it.
                    return self.newest(load)
                _logger.warning("Passing over a checkpoint: %s", error)
        return None

    def latest(self) -> Checkpoint | None:
        return self.newest(lambda checkpoint: checkpoint)

    def publish(
        self,
        generation: int,
        cursor: Cursor,
        info: Mapping[str, Any],
        contents: Mapping[str, Arrays],
    ) -> None:
        """Store a generation atomically. Raises ConflictError if another writer got there."""
        if not self.folder.is_dir():
            self.folder.mkdir(parents=True, exist_ok=True)
            for parent in self.folder.parents[:3]:
                files.sync(parent)
        # 1. Write the blobs, under names that no rival would pick. Nothing refers to them yet.
        stem = f"{generation:08d}-{os.urandom(4).hex()}"
        paths = {name: self.folder / f"{stem}.{name}.safetensors" for name in contents}
        manifest: dict[str, Any] = {"format": _FORMAT, **self._owner, "written": time.time()}
        try:
            stored = {
                name: {"file": path.name, "xxh3_128": blobs.write(path, contents[name])}
                for name, path in paths.items()
            }
            manifest |= {"cursor": cursor.to_json(), "info": info, "blobs": stored}
            manifest["sha256"] = _checksum(manifest)
            files.sync(self.folder)
            # 2. A rival far ahead has pruned our number, so the link alone would not stop us.
            if max(self.generations(), default=0) >= generation:
                raise FileExistsError
            # 3. Linking the manifest is the commit.
            files.create_exclusively(self._manifest(generation), json.dumps(manifest).encode())
        except BaseException as error:
            lost = isinstance(error, FileExistsError)
            if lost or not self._manifest(generation).exists():
                for path in paths.values():
                    path.unlink(missing_ok=True)
            if lost:
                raise ConflictError(
                    f"another worker has published a newer checkpoint of {self.name}. "
                    "Run only one worker for it."
                ) from None
            raise
        # 4. Drop old generations, with whatever a killed writer left among them.
        self._prune()

    def _prune(self) -> None:
        oldest = self.generations()[: self._keep][-1]
        # Manifests go first, so that none is ever left without its blobs.
        for name in sorted(os.listdir(self.folder), key=lambda name: not name.endswith(".json")):
            numbered = _OURS.match(name)
            # safetensors writes through a temporary file, named .tmpXXXXXX.
            if (numbered and int(numbered[1]) < oldest) or name.startswith(".tmp"):
                (self.folder / name).unlink(missing_ok=True)

    def _manifest(self, generation: int) -> Path:
        return self.folder / f"{generation:08d}.json"


def _checksum(manifest: Mapping[str, Any]) -> str:
    return hashlib.sha256(json.dumps(manifest, sort_keys=True).encode()).hexdigest()
