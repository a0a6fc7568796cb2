"""Checkpoints: immutable, checksummed blobs under a small manifest, in a folder or on S3.

Read `series` first, which reads one view's checkpoints, and then `publishing`, which writes them.
`cluster` keeps the cluster state in the same storage.
"""

from pathlib import Path

from solar_stream.checkpoints.storage import Folder, Storage
from solar_stream.config import CheckpointSettings


def open_storage(store: Path, settings: CheckpointSettings) -> Storage:
    """Open the shared location if one is set, or else the store's own checkpoints folder."""
    if settings.location.startswith("s3://"):
        from solar_stream.checkpoints.s3 import S3

        return S3(settings.location, store / "cache", settings.timeout_seconds)
    if settings.location:
        return Folder(Path(settings.location), store / "cache")
    return Folder(store / "checkpoints")
