"""Opens LMDB environments safely, and turns LMDB's errors into ours."""

from __future__ import annotations

import os
import shutil
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, TypeAlias

import lmdb
import msgpack

from solar_stream.errors import StoreError, UnavailableError, check_format

if TYPE_CHECKING:
    Transaction: TypeAlias = lmdb.Transaction[bytes]
    Table: TypeAlias = lmdb._Database
else:
    Transaction = Table = Any

# Growing a map that other processes use is risky, so it starts huge. It is sparse, so uses no disk.
MAP_SIZE = 1 << 40
_READERS = 2_048
_NEARLY_FULL = 2**20


def _reserve_slots(lock_file: Path) -> None:
    """Allocate LMDB's file of reader slots on disk.

    LMDB would map it as a sparse file, and taking a new slot on a full disk would then kill the
    process with SIGBUS.
    """
    if not lock_file.exists():
        with lock_file.open("ab") as file:
            os.posix_fallocate(file.fileno(), 0, 128 + 64 * _READERS)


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
        with self._errors():
            _reserve_slots(path / "lock.mdb")
            self._env = lmdb.open(
                str(path),
                map_size=MAP_SIZE,
                max_dbs=32,
                max_readers=_READERS,
                mode=0o777,
                lib_version=0,  # LMDB 0.9. The files of 1.0 differ.
            )
        self.page_size: int = self._env.stat()["psize"]
        try:
            with self.write() as txn:
                self._meta = self._env.open_db(b"meta", txn)
                check_format(str(path), self.get(txn, "format", version), version)
                if self.get(txn, "format") != version:  # From now on, older releases refuse it.
                    self.put(txn, "format", version)
                self.tables = {name: self._env.open_db(name.encode(), txn) for name in tables}
        except BaseException:
            self._env.close()
            raise

    @classmethod
    def open(cls, path: Path, tables: Sequence[str], version: int) -> Database:
        """Open or create the environment, or share it if this process has it open already.

        Each call needs its own `close`.
        """
        path.mkdir(parents=True, exist_ok=True)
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
                self._env.close()

    def read(self) -> Transaction:
        """Begin a read transaction. Keep it short: while it lives, freed pages are not reused."""
        return self._env.begin()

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

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except lmdb.Error as error:
            # LMDB reports a write that was cut short as an I/O error.
            if (
                isinstance(error, lmdb.DiskError)
                or shutil.disk_usage(self.path).free < _NEARLY_FULL
            ):
                raise UnavailableError(f"cannot write {self.path}: the disk is full.") from error
            raise StoreError(f"cannot use {self.path}: {error}") from error
