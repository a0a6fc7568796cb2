"""API keys. Their file holds only digests, one key a line: a name, its rights, and its SHA-256."""

import hashlib
import logging
import re
import secrets
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from solar_stream.errors import InputError, shown
from solar_stream.util import files

_logger = logging.getLogger(__name__)

PRIVATE_RIGHTS = ("search", "events", "catalog", "undo", "insights")
RIGHTS = (*PRIVATE_RIGHTS, "browser")
_NAME = r"[\w.-]{1,64}"
_RIGHT = f"(?:{'|'.join(RIGHTS)})"
_LINE = re.compile(rf"({_NAME})\s+({_RIGHT}(?:,{_RIGHT})*)\s+([0-9a-f]{{64}})", re.ASCII)
_CHECK_SECONDS = 1.0


class Key(NamedTuple):
    """The name and the rights of an API key, without its secret."""

    name: str
    rights: frozenset[str]

    @property
    def is_public(self) -> bool:
        """Whether its only right is `browser`, so that anyone may have it."""
        return self.rights.isdisjoint(PRIVATE_RIGHTS)


ANYONE = Key("anyone", frozenset(RIGHTS))


def _digest(secret: str) -> str:
    """Return a key's SHA-256. A key is 256 random bits, so a slow hash would add nothing."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def _parsed(path: Path, content: bytes) -> tuple[dict[str, Key], list[str]]:
    """Return a file's keys by digest, and a message for each bad line. A bad line is never quoted,
    as it may be a pasted key."""
    keys, problems = {}, []
    for number, line in enumerate(content.decode("utf-8-sig", "replace").splitlines(), 1):
        if match := _LINE.fullmatch(line := line.strip()):
            keys[match[3]] = Key(match[1], frozenset(match[2].split(",")))
        elif line and not line.startswith("#"):
            problems.append(f"{path}, line {number}: expected NAME RIGHTS DIGEST, from `add-key`.")
    return keys, problems


class Keys:
    """The keys in a file. It reads the file again at most once a second, so that a key can be added
    or revoked without a restart."""

    def __init__(self, path: Path) -> None:
        try:
            self._path, self._content = path, path.read_bytes()
        except OSError as error:
            raise InputError(f"cannot read the keys in {path}: {error.strerror}.") from None
        self._keys, problems = _parsed(path, self._content)
        if problems:
            raise InputError(problems[0])
        self._check_again = 0.0

    def find(self, authorization: str) -> Key | None:
        """Return the key for an authorization header, "Bearer KEY", or None if it is not valid."""
        if time.monotonic() >= self._check_again:
            self._check_again = time.monotonic() + _CHECK_SECONDS
            self._reload()
        scheme, _, secret = authorization.partition(" ")
        return self._keys.get(_digest(secret.strip())) if scheme.lower() == "bearer" else None

    def _reload(self) -> None:
        try:
            content, trouble = self._path.read_bytes(), []
        except OSError as error:
            content, trouble = b"", [f"No key is accepted, as {self._path}: {error.strerror}"]
        if content != self._content:
            self._content, (self._keys, problems) = content, _parsed(self._path, content)
            for problem in trouble + problems:
                _logger.warning("%s", problem)


@contextmanager
def _editing(path: Path) -> Iterator[list[str]]:
    with files.lock(path.with_name(f".{path.name}.lock")):
        lines = path.read_text("utf-8-sig", "replace").splitlines() if path.exists() else []
        yield lines
        files.replace(path, "".join(f"{line}\n" for line in lines).encode())


def add(path: Path, name: str, rights: Iterable[str]) -> str:
    """Make a key, add its digest to the file, and return its secret, which is stored nowhere."""
    if not re.fullmatch(_NAME, name, re.ASCII):
        raise InputError(f"a key's name must be of letters, digits and ._-, not {shown(name)}.")
    if not (chosen := set(rights)) or not chosen <= set(RIGHTS):
        raise InputError(f"the rights must be some of {','.join(RIGHTS)}, not {shown(rights)}.")
    secret = f"solar_{secrets.token_urlsafe(32)}"
    with _editing(path) as lines:
        if any(line.split()[:1] == [name] for line in lines):
            raise InputError(f"there is already a key called {name} in {path}.")
        lines.append(f"{name} {','.join(r for r in RIGHTS if r in chosen)} {_digest(secret)}")
    return secret


def remove(path: Path, name: str) -> None:
    with _editing(path) as lines:
        if (others := [line for line in lines if line.split()[:1] != [name]]) == lines:
            raise InputError(f"there is no key called {shown(name)} in {path}.")
        lines[:] = others
