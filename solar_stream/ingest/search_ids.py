"""The ids of tracked searches. Any host of a store can check one, with no state but the secret.

An id is 16 bytes in hex: four of the time when it was issued, six random ones, and a MAC of both.
"""

import hashlib
import hmac
import os
import re

_TIME, _RANDOM = 4, 6
_MAC = 6  # Short, as a guess can only be tried by calling a server, and would name no page.
_FORM = re.compile(rf"[0-9a-f]{{{2 * (_TIME + _RANDOM + _MAC)}}}")


def issue(secret: bytes, now: float) -> str:
    """Return a new id. `now` is in seconds since 1970."""
    body = int(now).to_bytes(_TIME) + os.urandom(_RANDOM)
    return (body + _mac(body, secret)).hex()


def issued_at(search_id: str, secret: bytes) -> int | None:
    """Return when an id was issued, or None if it was not issued with this secret."""
    if not _FORM.fullmatch(search_id):
        return None
    raw = bytes.fromhex(search_id)
    genuine = hmac.compare_digest(raw[-_MAC:], _mac(raw[:-_MAC], secret))
    return int.from_bytes(raw[:_TIME]) if genuine else None


def _mac(body: bytes, secret: bytes) -> bytes:
    return hashlib.blake2b(body, digest_size=_MAC, key=secret, person=b"search id").digest()
