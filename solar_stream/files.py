"""Writes that survive a crash, and locks that die with their process."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO


def sync(path: Path) -> None:
    """Flush a file, or a folder's list of names, to disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def create_exclusively(path: Path, content: bytes) -> None:
    """Make the file whole or not at all. Raises FileExistsError if another writer was first."""
    draft = path.with_name(f"{path.stem}-{os.urandom(4).hex()}.draft")
    try:
        draft.write_bytes(content)
        sync(draft)
        os.link(draft, path)
    finally:
        draft.unlink(missing_ok=True)
    sync(path.parent)


def _lock_file(path: Path) -> BinaryIO:
    path.parent.mkdir(exist_ok=True)
    return path.open("ab")


@contextmanager
def lock(path: Path) -> Iterator[None]:
    """Wait for the lock. It keeps out other threads as well as other processes."""
    with _lock_file(path) as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


def try_lock(path: Path) -> BinaryIO | None:
    """A file that holds the lock until it is closed, or None if someone else holds it."""
    file = _lock_file(path)
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        file.close()
        return None
    return file
