"""File writes that survive a crash, and locks that are released when their process dies."""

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


def make_folder(path: Path) -> None:
    """Make the folder and its parents, durably."""
    if not path.is_dir():
        make_folder(path.absolute().parent)
        path.mkdir(exist_ok=True)
        sync(path.absolute().parent)


@contextmanager
def draft(path: Path) -> Iterator[Path]:
    """Yield a temporary name beside the path, which no other writer would pick.

    Whatever is still at that name afterwards is deleted.
    """
    drafted = path.with_name(f"{path.stem}-{os.urandom(4).hex()}.draft")
    try:
        yield drafted
    finally:
        drafted.unlink(missing_ok=True)


def create_exclusively(path: Path, content: bytes) -> None:
    """Create the file atomically. Raises FileExistsError if another writer was first."""
    with draft(path) as drafted:
        drafted.write_bytes(content)
        sync(drafted)
        os.link(drafted, path)
    sync(path.parent)


def replace(path: Path, content: bytes) -> None:
    """Write the file atomically, so that a crash leaves either the old content or the new."""
    with draft(path) as drafted:
        drafted.write_bytes(content)
        sync(drafted)
        drafted.replace(path)
    sync(path.parent)


def _lock_file(path: Path) -> BinaryIO:
    path.parent.mkdir(exist_ok=True)
    return path.open("ab")


@contextmanager
def lock(path: Path) -> Iterator[None]:
    """Wait for the lock and hold it for the block. It excludes other threads and processes."""
    with _lock_file(path) as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


def is_locked(path: Path) -> bool:
    """Return whether anyone holds the lock.

    The check takes the lock for an instant, so its owner must acquire it with `lock`: `try_lock`
    could fail by chance.
    """
    try:
        with path.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except (BlockingIOError, FileNotFoundError) as error:
        return isinstance(error, BlockingIOError)
    return False


def try_lock(path: Path) -> BinaryIO | None:
    """Return a file that holds the lock until it is closed, or None if the lock is taken."""
    file = _lock_file(path)
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        file.close()
        return None
    return file
