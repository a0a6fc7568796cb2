"""Keyed hashes of shoppers' ids. Nothing that a store writes holds the id itself."""

import hashlib
import re

_PREFIX, _BYTES = "hashed:", 12
_FORM = re.compile(rf"{_PREFIX}[0-9a-f]{{{2 * _BYTES}}}")
_FORM_IN_BYTES = re.compile(_FORM.pattern.encode())


def of(user: str, secret: bytes) -> str:
    """Return a user's pseudonym. A pseudonym stays as it is, so an operator may give either."""
    if _FORM.fullmatch(user):
        return user
    digest = hashlib.blake2b(user.encode(), digest_size=_BYTES, key=secret, person=b"user")
    return _PREFIX + digest.hexdigest()


def within(packed: bytes) -> list[str]:
    """Return everything in a stored record that has the form of a pseudonym."""
    return [found.decode() for found in _FORM_IN_BYTES.findall(packed)]
