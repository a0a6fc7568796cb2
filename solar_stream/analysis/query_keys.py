"""The key by which queries that differ only in case, accents or punctuation are one query."""

import re

from solar_stream.analysis import text
from solar_stream.analysis.vectors import vectorise
from solar_stream.records import Query
from solar_stream.util import hashing

_SIGNS = re.compile(r"(?<=\w)[+#]+(?!\w)")  # C, C++ and C# are three queries.


def query_key(query: Query) -> bytes:
    if not isinstance(query, str):
        return hashing.key(b"\xff".join(vectorise(query))).to_bytes(8)
    signs = _SIGNS.findall(query) if "+" in query or "#" in query else []
    return hashing.key(" ".join(text.words(query) + signs) or query.strip()).to_bytes(8)
