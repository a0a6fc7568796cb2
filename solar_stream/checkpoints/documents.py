"""Small JSON documents that carry their format version and their own checksum."""

import hashlib
import json
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from solar_stream.errors import StoreError, check_format, shown

_NUMBERED = re.compile(r"(\d+)\.json")
_MALFORMED = ValueError, LookupError, AttributeError, TypeError, RecursionError, ArithmeticError


class ForeignError(StoreError):
    """A document is intact, but belongs to another store, model or view, or has another format.

    Unlike a damaged one, it is never skipped.
    """


def dumps(version: int, content: Mapping[str, Any]) -> bytes:
    """Serialise the content as JSON, adding the format version and a checksum."""
    document = json.loads(json.dumps({"format": version, **content}))  # As it will be read.
    return json.dumps(document | {"sha256": _checksum(document)}).encode()


def loads(version: int, content: bytes, where: str) -> dict[str, Any]:
    """Parse a document, and check its checksum and format. `where` names it in errors."""
    try:
        document: dict[str, Any] = json.loads(content)
        whole = document.pop("sha256") == _checksum(document)
    except _MALFORMED:
        whole = False
    if not whole:
        raise StoreError(f"{where} is damaged: its checksum is wrong.")
    try:
        check_format(where, document.pop("format", None), version)
    except StoreError as error:
        raise ForeignError(str(error)) from None
    return document


@contextmanager
def interpreting(where: str) -> Iterator[None]:
    """Report content that the block cannot make sense of as damage. A checksum proves only that a
    file is as it was written."""
    try:
        yield
    except _MALFORMED as error:
        raise StoreError(f"{where} is damaged: {shown(error)}.") from None


def _checksum(document: Mapping[str, Any]) -> str:
    return hashlib.sha256(json.dumps(document, sort_keys=True).encode()).hexdigest()


def name_of(generation: int) -> str:
    """Return the file name of a generation's document."""
    return f"{generation:08d}.json"


def generations(names: Iterable[str]) -> list[int]:
    """Return the generations of the numbered documents among these file names, newest first."""
    return sorted((int(m[1]) for name in names if (m := _NUMBERED.fullmatch(name))), reverse=True)
