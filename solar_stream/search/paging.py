"""Page tokens.

Scores change with every click, so an offset would repeat and skip hits. A token instead lists
what was already shown, and the next page is the best of the rest. Any server can honour it.
"""

import base64
import binascii
import hashlib
import zlib
from collections.abc import Sequence

import mmh3

from solar_stream import limits
from solar_stream.errors import InputError

_VERSION = b"\x01"
_MARK, _HEADER = 6, 5  # Bytes. The header is the version and the checksum.


def mark(name: str, secret: bytes = b"") -> bytes:
    """Return a short hash that stands for a product or a group in a token. With a secret, the
    token's holder cannot try out names to find which one it was."""
    if secret:
        return hashlib.blake2b(name.encode(), digest_size=_MARK, key=secret).digest()
    return mmh3.hash_bytes(name)[:_MARK]


def marks_of(ids: Sequence[str]) -> list[bytes]:
    """Return the marks of products that have no group."""
    return [mmh3.hash_bytes(f"id {id_}")[:_MARK] for id_ in ids]


def _header(query: bytes, marks: bytes) -> bytes:
    return _VERSION + zlib.crc32(marks, zlib.crc32(query)).to_bytes(4)


def write(query: bytes, shown: Sequence[bytes]) -> str:
    """Encode the marks of the hits shown so far as a token for this query. The token is empty once
    the limit on paging is reached."""
    if len(shown) >= limits.PAGED_HITS:
        return ""
    marks = b"".join(shown)
    return base64.urlsafe_b64encode(_header(query, marks) + marks).decode()


def read(query: bytes, token: str) -> list[bytes]:
    """Return the marks in a token, after checking that it is whole and belongs to this query."""
    if not token:
        return []
    try:
        raw = base64.urlsafe_b64decode(token)
    except (binascii.Error, ValueError, TypeError):
        raw = b""
    marks = raw[_HEADER:]
    if raw[:_HEADER] != _header(query, marks) or len(marks) >= _MARK * limits.PAGED_HITS:
        raise InputError("the page token is damaged, or belongs to another query.")
    return [marks[start : start + _MARK] for start in range(0, len(marks), _MARK)]
