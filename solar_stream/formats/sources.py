"""The bytes and lines of files, folders and standard input, plain or gzipped."""

import codecs
import gzip
import io
import logging
import os
import re
import shutil
import sys
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property, partial
from pathlib import Path
from typing import IO, Any

from solar_stream import limits
from solar_stream.errors import InputError, shown
from solar_stream.formats.layout import Source, Sources
from solar_stream.util.progress import Progress

_logger = logging.getLogger(__name__)

LONGEST = 8 * limits.RECORD_BYTES  # JSON's escapes can make a line longer than its record.
_ALWAYS_ALLOWED = 32 * 2**20
_SUFFIXES = {"", ".csv", ".tsv", ".txt", ".json", ".jsonl", ".ndjson", ".parquet", ".xlsx", ".xml"}
_MARKS = codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE
_BEYOND_ASCII = re.compile(r"[^\0-\x7f]")
_SAMPLE = 200_000  # The bytes that chardet reads.


def check_expansion(name: str, size: int, compressed: int) -> None:
    """Refuse a small file that would fill the disk, or keep us reading for hours."""
    if size > max(_ALWAYS_ALLOWED, limits.EXPANSION * compressed):
        raise InputError(
            f"{name} expands to over {limits.EXPANSION} times its size, which is the limit. "
            "If it is genuine, save it without compression."
        )


def check_line(line: str) -> None:
    """Refuse a line that is too long, or has bytes that could not be decoded."""
    limits.at_most("the line", len(line), LONGEST, "characters or more")
    if not line.isascii():
        try:
            line.encode()
        except UnicodeEncodeError:
            raise InputError(
                "the line is not UTF-8, though others are. Save the file as UTF-8, or give "
                "--encoding."
            ) from None


class _Unzipped(io.RawIOBase):
    def __init__(self, file: IO[bytes], name: str) -> None:
        self._file, self._gzip, self._name = file, gzip.GzipFile(fileobj=file, mode="rb"), name

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        count = self._gzip.readinto1(buffer)
        check_expansion(self._name, self._gzip.tell(), self._file.tell())
        return count


class Input:
    """One file. It can be read again and again, by one reader at a time."""

    def __init__(
        self, name: str, file: IO[bytes], encoding: str | None, progress: Progress
    ) -> None:
        self.name, self._file, self._given, self.progress = name, file, encoding, progress
        self._size = file.seek(0, os.SEEK_END)
        file.seek(0)
        self._zipped = file.read(2) == b"\x1f\x8b"
        with self._bytes() as stream:
            self.head = stream.read(4_096)

    @contextmanager
    def _bytes(self) -> Iterator[IO[bytes]]:
        try:
            self._file.seek(0)
            file = self._file
            yield io.BufferedReader(_Unzipped(file, self.name)) if self._zipped else file
        except (EOFError, zlib.error, gzip.BadGzipFile, UnicodeError) as error:
            raise InputError(f"{self.name} is cut short or damaged: {error}.") from None

    @contextmanager
    def seekable(self) -> Iterator[IO[bytes]]:
        """Yield the file's bytes as a seekable stream, unzipped to a temporary file if need be."""
        with self._bytes() as stream, ExitStack() as opened:
            yield _copied(stream, opened) if self._zipped else stream

    @cached_property
    def encoding(self) -> str:
        """The encoding that the user named, unless the file has a byte-order mark, or else the one
        that chardet finds. In a file that is mostly UTF-8, a stray byte spoils only its line."""
        if self._given and not self.head.startswith(_MARKS):
            return self._given
        sample = self.head if b"\0" in self.head else self._sample()
        text = sample.decode(errors="replace")
        if b"\0" not in sample and 2 * text.count("\ufffd") <= len(_BEYOND_ASCII.findall(text)):
            return "utf-8"
        import chardet

        era = chardet.EncodingEra.MODERN_WEB
        found = chardet.detect(sample, encoding_era=era, prefer_superset=True)["encoding"]
        _logger.warning(
            "%s is not UTF-8, and was read as %s. If that is wrong, --encoding changes it",
            *(self.name, found := found or "utf-8"),
        )
        return found

    def _sample(self) -> bytes:
        """Return the first lines that tell of the encoding. They may come late in the file."""
        sample = b""
        with self._bytes() as stream:
            while len(sample) < _SAMPLE and (block := stream.read(2**16) + stream.readline(2**16)):
                if _tells(block):
                    sample += b"".join(line for line in block.splitlines(True) if _tells(line))
        return sample

    def pieces(self, most: int) -> Iterator[tuple[int, str]]:
        """Yield the text line by line, with line numbers, in pieces of at most `most` characters.

        Bytes that cannot be decoded come through as lone surrogates, so that the caller can refuse
        one line and go on.
        """
        encoding, number = self.encoding, 1
        with self._bytes() as stream:
            text = io.TextIOWrapper(stream, encoding, "surrogateescape")
            try:
                for count, piece in enumerate(iter(partial(text.readline, most), ""), 1):
                    if count % 256 == 0:
                        self.progress("Reading", self._file.tell(), self._size)
                    # Files that were joined with `cat` have a byte-order mark wherever one began.
                    yield number, piece.lstrip("\ufeff")
                    number += piece[-1] == "\n"
                self.progress("Reading", self._size, self._size)
            finally:
                if not text.closed:
                    text.detach()

    def lines(self) -> Iterator[tuple[int, str]]:
        """Yield each line with its number.

        An overlong line is cut just past `LONGEST`, for `check_line` to refuse.
        """
        last = 0
        for number, piece in self.pieces(LONGEST + 1):
            if number != last:
                yield number, piece
            last = number


def _tells(text: bytes) -> bool:
    return not text.isascii() or text.startswith(b"<?xml")


def _copied(stream: IO[bytes], opened: ExitStack) -> IO[bytes]:
    copy = opened.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
    shutil.copyfileobj(stream, copy)
    copy.seek(0)
    return copy


class Inputs:
    """The files that some sources name. A pipe is copied to disk, so that it can be read again."""

    def __init__(self, sources: Sources, encoding: str | None, progress: Progress) -> None:
        given = [sources] if isinstance(sources, str | os.PathLike) else list(sources)
        self._paths = list(dict.fromkeys(path for each in given for path in _expanded(each)))
        self._encoding, self._progress = encoding, progress
        self._opened, self._pipes = ExitStack(), dict[str, IO[bytes]]()

    def __iter__(self) -> Iterator[Input]:
        """Yield each file, which stays open until the next is asked for."""
        for path in self._paths:
            name = "standard input" if path == "-" else path
            with ExitStack() as opened:
                try:
                    file = self._pipes.get(path) or self._open(path, opened)
                except OSError as error:
                    raise InputError(f"cannot read {name}: {error.strerror}.") from None
                yield Input(name, file, self._encoding, self._progress)

    def _open(self, path: str, opened: ExitStack) -> IO[bytes]:
        file = sys.stdin.buffer if path == "-" else opened.enter_context(open(path, "rb"))  # noqa: SIM115
        if path != "-" and file.seekable():
            return file
        return self._pipes.setdefault(path, _copied(file, self._opened))

    def close(self) -> None:
        self._opened.close()


def _expanded(source: Source) -> list[str]:
    """Return the paths that a source names.

    A folder gives its data files in order of name, without hidden ones and markers such as Spark's
    _SUCCESS.
    """
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"expected a path, not {shown(source)}.")
    if source == "-" or not (folder := Path(source)).is_dir():
        return [os.fspath(source)]
    found = []
    for path in sorted(folder.rglob("*")):
        if path.is_dir() or any(part[0] in "._~" for part in path.relative_to(folder).parts):
            continue
        if Path(path.name.lower().removesuffix(".gz")).suffix in _SUFFIXES:
            found.append(str(path))
        else:
            _logger.warning("Passing over %s, whose name is not that of a data file", path)
    if not found:
        raise InputError(f"the folder {folder} holds no data file.")
    return found
