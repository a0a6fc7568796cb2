"""All that the matchers read from a query's text, as one run of bytes for the kernel."""

import struct
from collections.abc import Container, Mapping
from typing import NamedTuple

import numpy as np
from numba import carray
from numpy.typing import NDArray

from solar_stream.analysis import features
from solar_stream.index.clicks.products import word_bits
from solar_stream.kernels.jit import kernel
from solar_stream.kernels.memory import i64, pointer
from solar_stream.search.context import Context
from solar_stream.search.matchers.lexical import named_product
from solar_stream.util import remembering

_HEADER = struct.Struct("<6q")  # The named product, and the bytes of each array.
_START = _HEADER.size


class Packed(NamedTuple):
    content: bytes
    key: bytes
    corrections: Mapping[str, str]
    nets: int
    """The serial number of the nets that it was packed for. It matters only with corrections."""


class Unpacked(NamedTuple):
    """A query within the kernel. The arrays of a matcher that is not used are empty."""

    named: int
    """The doc id of the product that it names outright, or -1."""
    keys: NDArray[np.uint64]
    """Its key in the click counts."""
    title: NDArray[np.uint64]
    text: NDArray[np.uint64]
    features: NDArray[np.uint32]
    bits: NDArray[np.uint8]
    """As `word_bits` gives them."""


def packed(context: Context, query: str, matchers: Container[str], used: int) -> Packed:
    """Pack a query for the matchers that have these bits, unless that was done since the catalog's
    words last changed."""
    known, models = context.products.reader.packed, context.models
    key = (
        context.key if query is context.query else context.clicks.keys.of(context.clicks_txn, query)
    )
    name = query, key, context.request.prefix, used, models.language
    found: Packed | None = known.get(name)
    if found is None or (found.corrections and found.nets != models.nets.serial):
        found = _pack(context if query is context.query else context.for_query(query), matchers)
        if len(known) >= remembering.QUERIES:
            known.clear()
        if len(query) <= remembering.LONGEST:
            known[name] = found
    return found


def _pack(context: Context, matchers: Container[str]) -> Packed:
    named, title, text = None, b"", b""
    if "lexical" in matchers:
        named, reading = named_product(context), context.reading
        title, text = reading.title.tobytes(), reading.text.tobytes()
    key = context.key[::-1] if "clicks" in matchers else b""
    hashed = features.of(str(context.normalised())) if "solar" in matchers else b""
    parts = key, title, text, hashed, word_bits(context.query)
    content = b"".join([_HEADER.pack(-1 if named is None else named, *map(len, parts)), *parts])
    corrections, nets = context.corrections, context.models.nets
    spelt = {a.spelling: b.spelling for a, b in corrections.items()}
    return Packed(content + bytes(-len(content) % 8), context.key, spelt, nets.serial)


@kernel
def unpacked(at: int) -> tuple[Unpacked, int]:
    """Read the query at an address, in place. Also return where the next one starts."""
    keys = at + _START
    title = keys + i64(at + 8)
    text = title + i64(at + 16)
    hashed = text + i64(at + 24)
    bits = hashed + i64(at + 32)
    end = bits + i64(at + 40)
    query = Unpacked(
        i64(at),
        carray(pointer(keys), (title - keys) // 8, np.uint64),
        carray(pointer(title), (text - title) // 8, np.uint64),
        carray(pointer(text), (hashed - text) // 8, np.uint64),
        carray(pointer(hashed), (bits - hashed) // 4, np.uint32),
        carray(pointer(bits), end - bits, np.uint8),
    )
    return query, end + -(end - at) % 8
