"""Opens LMDB environments safely, and turns LMDB's errors into ours."""

from __future__ import annotations

import fcntl
import os
import re
import shutil
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, ClassVar, TypeAlias

import lmdb
import msgpack

from solar_stream.errors import ConflictError, StoreError, UnavailableError, check_format
from solar_stream.util import address_space, files

if TYPE_CHECKING:
    Transaction: TypeAlias = lmdb.Transaction[bytes]
    Table: TypeAlias = lmdb._Database
else:
    Transaction = Table = Any

_READERS = 2_048
_NEARLY_FULL = 2**20


def _reserve_slots(lock_file: Path) -> None:
    """Allocate LMDB's file of reader slots on disk.

    LMDB would map it as a sparse file, and taking a new slot on a full disk would then kill the
    process with SIGBUS. The zeros are written, as not every file system can just reserve them.
    """
    if not lock_file.exists():
        with suppress(FileExistsError):
            files.create_exclusively(lock_file, bytes(128 + 64 * _READERS))


def _claim_process_id(lock_file: Path) -> BinaryIO:
    """Take LMDB's own lock on this process's id, before LMDB can act on a namesake's readers.

    Closing the file releases all of the process's locks on it, so it must outlive the environment.
    """
    file = lock_file.open("ab")
    try:
        fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, os.getpid())
    except (BlockingIOError, PermissionError):
        file.close()
        raise ConflictError(
            f"a process in another container has {lock_file.parent} open under this one's id, "
            f"{os.getpid()}, and LMDB cannot tell the two apart. Run both in one container, or let "
            "them share ids: `docker run --pid container:NAME`, or a pod's shareProcessNamespace."
        ) from None
    return file


class Database:
    """An LMDB environment of named tables.

    Its `meta` table holds small msgpack values, among them the format version. LMDB forbids opening
    an environment twice in one process, so `open` shares them.
    """

    _opened: ClassVar[dict[tuple[int, int], Database]] = {}
    _opening = threading.Lock()

    def __init__(self, path: Path, tables: Sequence[str], version: int) -> None:
        self.path = path
        self._users = 0
        self.map_size = address_space.map_size(sum(f.stat().st_size for f in path.glob("data.mdb")))
        _reserve_slots(path / "lock.mdb")
        self._connect()
        # A restarted container often has the id of one that was killed while it read. LMDB takes
        # that one's readers for ours, and they would pin their pages until we close.
        if re.search(rf"^ *{os.getpid()} +\w+ +\d", self._env.readers(), re.MULTILINE):
            self.read().abort()
            self._connection.close()
            self._connect()
        self.map_size = self._env.info()["map_size"]
        self.page_size: int = self._env.stat()["psize"]
        try:
            with self.write() as txn:
                self._meta = self._env.open_db(b"meta", txn)
                check_format(str(path), self.get(txn, "format", version), version)
                if self.get(txn, "format") != version:  # From now on, older releases refuse it.
                    self.put(txn, "format", version)
                self.tables = {name: self._env.open_db(name.encode(), txn) for name in tables}
            files.sync(path)  # LMDB flushes a new file, but not its name.
        except BaseException:
            self._connection.close()
            raise

    def _connect(self) -> None:
        with ExitStack() as opened, self._errors():
            opened.enter_context(_claim_process_id(self.path / "lock.mdb"))
            self._env = lmdb.open(
                str(self.path),
                map_size=self.map_size,
                max_dbs=32,
                max_readers=_READERS,
                mode=0o777,
                lib_version=0,  # LMDB 0.9. The files of 1.0 differ.
            )
            opened.callback(self._env.close)
            self._connection = opened.pop_all()

    @classmethod
    def open(cls, path: Path, tables: Sequence[str], version: int) -> Database:
        """Open or create the environment, or share it if this process has it open already.

        Each call needs its own `close`.
        """
        files.make_folder(path)
        stat = path.stat()
        identity = (stat.st_dev, stat.st_ino)
        with cls._opening:
            if identity not in cls._opened:
                cls._opened[identity] = cls(path, tables, version)
            cls._opened[identity]._users += 1
            return cls._opened[identity]

    def close(self) -> None:
        with self._opening:
            self._users -= 1
            if not self._users:
                del self._opened[next(k for k, v in self._opened.items() if v is self)]
                self._connection.close()

    def read(self) -> Transaction:
        """Begin a read transaction. Keep it short: while it lives, freed pages are not reused."""
        try:
            return self._env.begin()
        except lmdb.MapResizedError:
            raise self._too_large() from None

    @contextmanager
    def write(self) -> Iterator[Transaction]:
        """Run the block in a write transaction, which commits unless the block raises."""
        with self._errors():
            self._env.reader_check()  # A killed reader would pin its pages for ever.
            with self._env.begin(write=True) as txn:
                yield txn

    def get(self, txn: Transaction, name: str, default: Any = None) -> Any:
        """Return a value from the `meta` table."""
        value = txn.get(name.encode(), db=self._meta)
        return default if value is None else msgpack.unpackb(value, strict_map_key=False)

    def put(self, txn: Transaction, name: str, value: object) -> None:
        """Store a value in the `meta` table."""
        txn.put(name.encode(), msgpack.packb(value), db=self._meta)

    def copy(self, folder: Path) -> None:
        """Write a consistent, compact copy into a new folder, while others go on writing."""
        folder.mkdir(parents=True)
        with self._errors():
            self._env.copy(str(folder), compact=True)

    def _too_large(self) -> StoreError:
        return StoreError(
            f"{self.path} needs more than the {self.map_size >> 20:,} MiB of address space that "
            "this process could give it. Start it again, with a higher `ulimit -v` or none."
        )

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except (lmdb.MapFullError, lmdb.MapResizedError, lmdb.MemoryError):
            raise self._too_large() from None
        except lmdb.Error as error:
            # LMDB reports a write that was cut short as an I/O error.
            if (
                isinstance(error, lmdb.DiskError)
                or shutil.disk_usage(self.path).free < _NEARLY_FULL
            ):
                raise UnavailableError(f"cannot write {self.path}: the disk is full.") from error
            raise StoreError(f"cannot use {self.path}: {error}") from error
