"""The interface of the storage that holds checkpoints, and its implementation on a folder."""

import os
import shutil
from abc import ABC, abstractmethod
from collections.abc import Container, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from solar_stream.errors import UnavailableError
from solar_stream.util import files


@contextmanager
def disk_errors(path: object) -> Iterator[None]:
    """Turn disk errors in the block into UnavailableError.

    A disk may be freed or mounted again, so workers wait for it as they do for Kafka.
    FileNotFoundError and FileExistsError pass through.
    """
    try:
        yield
    except (FileNotFoundError, FileExistsError):
        raise
    except OSError as error:
        raise UnavailableError(f"cannot use {path}: {error.strerror or error}.") from error


class Storage(ABC):
    """Holds files under names such as "model/chunk-00/00000001.json".

    Calls raise FileNotFoundError and FileExistsError as a file system would, and UnavailableError
    for anything else. With a `cache`, the place is shared with other hosts, and large files are
    read from a local copy: a mapped file that another host deleted would crash this one.
    """

    def __init__(self, location: str, cache: Path | None) -> None:
        self.location, self.cache = location.rstrip("/"), cache
        self.poll_seconds = 2.0 if cache else 0.25

    def where(self, name: str) -> str:
        """Return the full path or URL of a name."""
        return f"{self.location}/{name}"

    @abstractmethod
    def names(self, folder: str) -> list[str]:
        """List the names of the files and folders in a folder. A missing folder has none."""

    @abstractmethod
    def read(self, name: str) -> bytes: ...

    def names_recent(self, folder: str) -> list[str]:
        """Like `names`, for a caller that keeps asking. It may lag a signalled change by a moment,
        and any other by minutes."""
        return self.names(folder)

    def read_recent(self, name: str) -> bytes:
        """Like `read`, with the lag of `names_recent`."""
        return self.read(name)

    def signal_change(self) -> None:  # noqa: B027
        """Tell every host's recent reads that something was committed."""

    def check_for_changes(self) -> None:  # noqa: B027
        """Make recent reads show every change that has been signalled so far."""

    @abstractmethod
    def write(self, name: str, content: bytes) -> None:
        """Write a file atomically, replacing any that has the name."""

    @abstractmethod
    def create(self, name: str, content: bytes) -> None:
        """Create a file atomically. Raises FileExistsError if the name is taken."""

    @abstractmethod
    def delete(self, name: str) -> None:
        """Delete a file, if it exists."""

    @abstractmethod
    def delete_folder(self, folder: str) -> None: ...

    @abstractmethod
    def download(self, name: str, path: Path) -> None: ...

    @abstractmethod
    def upload(self, path: Path, name: str) -> None: ...

    def open(self, name: str, *, afresh: bool = False, beside: Container[str] = ()) -> BinaryIO:
        """Open a blob as a local file, downloading it if it is not cached or `afresh` is set.

        A download also drops the cached files of earlier generations, except those `beside` it.
        """
        assert self.cache is not None
        path = self.cache / name
        with disk_errors(path):
            if not afresh:
                with suppress(FileNotFoundError):
                    return path.open("rb")
            path.parent.mkdir(parents=True, exist_ok=True)
            with files.lock(path.with_name("lock")):  # Several server processes fetch it once.
                if afresh or not path.exists():
                    self.download(name, path.with_name("draft"))
                    path.with_name("draft").replace(path)
                for other in path.parent.glob("*-*"):
                    if other.name < path.name.partition("-")[0] and other.name not in beside:
                        other.unlink()
                return path.open("rb")

    @contextmanager
    def staged(self, name: str) -> Iterator[Path]:
        """Yield a local path to write a large file to. It is stored durably when the block ends."""
        assert self.cache is not None
        folder = (self.cache / name).with_name("staged")
        shutil.rmtree(folder, ignore_errors=True)  # Left behind if the last writer was killed.
        try:
            with disk_errors(folder):
                folder.mkdir(parents=True)
                yield folder / "blob"
            self.upload(folder / "blob", name)
        finally:
            shutil.rmtree(folder, ignore_errors=True)


class Folder(Storage):
    """Storage in a folder: the store's own, or with a `cache` one that other hosts share."""

    def __init__(self, root: Path, cache: Path | None = None) -> None:
        super().__init__(str(root), cache)
        self.root = root

    def names(self, folder: str) -> list[str]:
        with suppress(FileNotFoundError), disk_errors(self.root):
            return os.listdir(self.root / folder)
        return []

    def read(self, name: str) -> bytes:
        with disk_errors(self.root / name):
            return (self.root / name).read_bytes()

    def write(self, name: str, content: bytes) -> None:
        with self._writing(name) as path:
            files.replace(path, content)

    def create(self, name: str, content: bytes) -> None:
        with self._writing(name) as path:
            files.create_exclusively(path, content)

    def delete(self, name: str) -> None:
        with disk_errors(self.root / name):
            (self.root / name).unlink(missing_ok=True)

    def delete_folder(self, folder: str) -> None:
        shutil.rmtree(self.root / folder, ignore_errors=True)

    def download(self, name: str, path: Path) -> None:
        with disk_errors(self.root / name):
            shutil.copyfile(self.root / name, path)

    def upload(self, path: Path, name: str) -> None:
        with self._durably(name) as target:
            shutil.copyfile(path, target)

    def open(self, name: str, *, afresh: bool = False, beside: Container[str] = ()) -> BinaryIO:
        if self.cache:
            return super().open(name, afresh=afresh, beside=beside)
        with disk_errors(self.root / name):
            return (self.root / name).open("rb")

    def staged(self, name: str) -> AbstractContextManager[Path]:  # type: ignore[override]
        return super().staged(name) if self.cache else self._durably(name)

    @contextmanager
    def _writing(self, name: str) -> Iterator[Path]:
        path = self.root / name
        with disk_errors(path):
            files.make_folder(path.parent)
            yield path

    @contextmanager
    def _durably(self, name: str) -> Iterator[Path]:
        with self._writing(name) as path:
            yield path
            files.sync(path)
            files.sync(path.parent)
