"""Backs up a running store to a folder, and restores it."""

import shutil
from pathlib import Path

from solar_stream.checkpoints import blobs, cluster, documents, publishing
from solar_stream.checkpoints.series import Checkpoint
from solar_stream.checkpoints.storage import Folder, Storage
from solar_stream.errors import ConflictError, InputError, StoreError
from solar_stream.ingest import bridge_state
from solar_stream.log.embedded import EmbeddedLog
from solar_stream.node import CLUSTER_STATE, CONFIG, ModelCheckpoints, Node, creation
from solar_stream.util import files
from solar_stream.util.progress import Progress

_FORMAT = 1
_CONTENTS = "backup.json"
_SAVED_CONFIG = "store-config.json"  # Renamed, so that nothing opens a backup as a store.


def copy_checkpoints(model: ModelCheckpoints, target: Storage, progress: Progress) -> None:
    """Copy the newest whole checkpoint of each view to the target."""
    everything = [*model.chunks, model.ranker, model.clicks, *model.builds.values()]

    def copy(checkpoint: Checkpoint) -> None:
        publishing.copy(checkpoint, target)

    for done, series in enumerate(everything, 1):
        series.newest(copy)
        progress("Copying checkpoints", done, len(everything))


def back_up(node: Node, folder: Path, progress: Progress) -> int:
    """Write a backup to a new folder, and return its size in bytes. It holds every write that was
    acknowledged before it began."""
    if folder.resolve().is_relative_to(node.path):
        raise InputError(f"{folder} is inside the store. Choose another place.")
    if (folder / _CONTENTS).exists():
        raise InputError(f"there is already a backup at {folder}.")
    with creation.making(folder), files.lock(node.path / "locks/history"):
        basis = node.refresh(now=True)
        model, target = node.model, Folder(folder / "checkpoints")
        # Views come before the log, so that none can be ahead of it.
        copy_checkpoints(model, target, progress)
        bridge_state.copy_all(node.path, folder)
        node.catalog.db.copy(folder / "index/catalog")
        node.clicks.db.copy(folder / "index/clicks")
        if isinstance(node.log.raw, EmbeddedLog):
            node.log.raw.copy(folder / "log")
        if node.refresh(now=True) is not basis:
            raise ConflictError("the store was rebuilt or rolled back meanwhile. Run this again.")
        cluster.publish(target, basis)
        (folder / CLUSTER_STATE).write_bytes(basis.to_json())
        (folder / _SAVED_CONFIG).write_text(model.config.to_json())
        found = [path for path in _tree(folder) if path.is_file() and path.stat().st_size]
        sums = {str(path.relative_to(folder)): blobs.checksum_of(path) for path in found}
        _sync_tree(folder)
        files.replace(folder / _CONTENTS, documents.dumps(_FORMAT, {"xxh3_128": sums}))
    return sum(path.stat().st_size for path in found)


def restore(folder: Path, store: Path, progress: Progress) -> None:
    """Make a store from a backup, checking every file's checksum. The store cannot write until it
    is declared."""
    if not (folder / _CONTENTS).is_file():
        raise InputError(f"there is no finished backup at {folder}.")
    sums = documents.loads(_FORMAT, (folder / _CONTENTS).read_bytes(), str(folder / _CONTENTS))
    with creation.making(store):
        for done, (name, checksum) in enumerate(sums["xxh3_128"].items(), 1):
            if not (store / name).resolve().is_relative_to(store.resolve()):
                raise StoreError(f"{folder / _CONTENTS} names a file outside the backup.")
            if not (folder / name).is_file():
                raise StoreError(f"{folder / name} is missing.")
            (store / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(folder / name, store / name)
            if blobs.checksum_of(store / name) != checksum:
                raise StoreError(f"{folder / name} is damaged: its checksum is wrong.")
            progress("Restoring", done, len(sums["xxh3_128"]))
        _sync_tree(store)
        (store / _SAVED_CONFIG).rename(store / CONFIG)
        files.sync(store)


def _tree(folder: Path) -> list[Path]:
    return [folder, *sorted(folder.rglob("*"))]


def _sync_tree(folder: Path) -> None:
    for path in _tree(folder):
        files.sync(path)
