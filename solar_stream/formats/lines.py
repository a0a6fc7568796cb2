"""The lines of a text file or of standard input, plain or gzipped."""

import codecs
import gzip
import io
import os
import sys
import zlib
from collections.abc import Iterator
from contextlib import ExitStack
from typing import Any, BinaryIO, TypeAlias

from solar_stream import limits
from solar_stream.errors import InputError
from solar_stream.progress import Progress

Source: TypeAlias = str | os.PathLike[str]
"""A path, or "-" for standard input."""

LONGEST = 8 * limits.RECORD_BYTES  # JSON's escapes can make a line longer than its record.
_ALWAYS_ALLOWED = 32 * 2**20


class _Counted:
    def __init__(self, file: BinaryIO) -> None:
        self._file, self.count = file, 0

    def read(self, size: int = -1) -> bytes:
        content = self._file.read(size)
        self.count += len(content)
        return content


class _Unzipped(io.RawIOBase):
    """Refuses a small file that would fill the disk, or keep us reading for hours."""

    def __init__(self, file: BinaryIO, name: str) -> None:
        source: Any = _Counted(file)
        self._source: _Counted = source
        self._gzip, self._name, self._count = gzip.GzipFile(fileobj=source), name, 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        count = self._gzip.readinto1(buffer)
        self._count += count
        if self._count > max(_ALWAYS_ALLOWED, limits.EXPANSION * self._source.count):
            raise InputError(
                f"{self._name} expands to over {limits.EXPANSION} times its size, which is the "
                "limit. If it is genuine, unzip it first."
            )
        return count


def name_of(source: Source) -> str:
    return "standard input" if source == "-" else os.fspath(source)


def read_lines(source: Source, progress: Progress) -> Iterator[tuple[int, str]]:
    """Each line that is not blank, with its number.

    Bytes that cannot be decoded come through as lone surrogates, and an endless line is cut just
    past `LONGEST`, so that the caller can refuse that one line and go on.
    """
    name, number = name_of(source), 0
    try:
        with ExitStack() as opened:
            raw: Any = (
                sys.stdin.buffer if source == "-" else opened.enter_context(open(source, "rb"))
            )
            size = os.fstat(raw.fileno()).st_size if raw.seekable() else None
            zipped = raw.peek(2)[:2] == b"\x1f\x8b"
            stream = io.BufferedReader(_Unzipped(raw, name)) if zipped else raw
            wide = stream.peek(2)[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
            text = io.TextIOWrapper(stream, "utf-16" if wide else "utf-8", "surrogateescape")
            opened.callback(text.detach)
            while line := text.readline(LONGEST + 1):
                number += 1
                rest = line
                while len(rest) > LONGEST and not rest.endswith("\n"):
                    rest = text.readline(LONGEST + 1)
                if number % 256 == 0:
                    progress("Reading", raw.tell() if size else number, size)
                # Files that were joined with `cat` have a byte-order mark wherever one began.
                if line := line.lstrip("\ufeff").strip():
                    yield number, line
            progress("Reading", size or number, size or number)
    except (EOFError, zlib.error, gzip.BadGzipFile, UnicodeError) as error:
        raise InputError(f"{name} is cut short or damaged after line {number}: {error}.") from None
    except OSError as error:
        raise InputError(f"cannot read {name}: {error.strerror}.") from None
