"""Gives one key to queries that differ only in case, accents or punctuation, in any language.

It chooses an event's partition, and keyed the click counts of format 1. For a store's click counts,
use its `Analyzer`.
"""

import re

from solar_stream.analysis import text
from solar_stream.analysis.vectors import vectorise
from solar_stream.records import Query
from solar_stream.util import hashing

_SIGNS = re.compile(r"(?<=\w)[+#]+(?!\w)")  # C, C++ and C# are three queries.


def plain_key(query: Query) -> bytes:
    """Return the 8-byte hash of a query's normalised words, or of its vector."""
    if not isinstance(query, str):
        return hashing.key(b"\xff".join(vectorise(query))).to_bytes(8)
    signs = _SIGNS.findall(query) if "+" in query or "#" in query else []
    return hashing.key(" ".join(text.words(query) + signs) or query.strip()).to_bytes(8)
