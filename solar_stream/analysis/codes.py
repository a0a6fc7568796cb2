"""Codes, such as ids, SKUs, EANs and ISBNs. People write them with any separators, or none."""

import re
from collections.abc import Sequence

from solar_stream.analysis import text

SHORTEST, SHORTEST_NUMBER, LONGEST = 4, 5, 64
"""A shorter code is more likely to be a word, a size or a year."""

_NOT_ALPHANUMERIC = re.compile(r"[\W_]+")


def squashed(code: str) -> str:
    """Return just a code's letters and digits, in lower case."""
    code = text.tidied(code)
    return code if code.isalnum() else _NOT_ALPHANUMERIC.sub("", code)


def is_distinctive(code: str) -> bool:
    """Whether a squashed code is of a length that is worth looking for within others."""
    return (SHORTEST_NUMBER if code.isdigit() else SHORTEST) <= len(code) <= LONGEST


def of_product(id_: str, values: Sequence[str]) -> tuple[str, ...]:
    """Return a product's squashed codes. An id such as "fjord-sweater" is a name, and no code."""
    code = squashed(id_)
    own = (code,) if (id_.isupper() or not code.isalpha()) and is_distinctive(code) else ()
    return (*own, *filter(is_distinctive, map(squashed, values))) if values else own
