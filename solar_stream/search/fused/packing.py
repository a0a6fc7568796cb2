"""All that the matchers read from a query's text, as one run of bytes.

The kernel packs each query that it is given as text, and returns the result, which is remembered.
"""

import struct
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numba import carray
from numpy.typing import NDArray

from solar_stream.analysis.analyzer import analyzer_for
from solar_stream.kernels import nets, strings
from solar_stream.kernels.clauses import no_terms
from solar_stream.kernels.jit import kernel
from solar_stream.kernels.memory import i64, pointer
from solar_stream.kernels.strings import SPACE, Bytes, Text
from solar_stream.search.context import Context
from solar_stream.search.reading import clause_list, hashes, reader
from solar_stream.search.reading import language as lang
from solar_stream.util import remembering

MATCHERS = ("solar", "lexical", "clicks")
"""The matchers that the kernel has, in order."""
SOLAR, LEXICAL, CLICKS = (1 << place for place in range(len(MATCHERS)))

_HEADER = struct.Struct("<6q")  # The named product, and the bytes of each array.
_START, _UNREAD = _HEADER.size, -2  # That stands for the named product in a query as text.
_WIDTHS = 8, 8, 8, 4, 1  # Of the items in each array.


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


class Asked(NamedTuple):
    """A query on its way to the kernel."""

    content: bytes
    name: tuple[str, bytes, bool, int, str]
    known: Packed | None
    """None unless it has been packed since the catalog's words last changed."""

    @staticmethod
    def of(context: Context, query: str, used: int) -> "Asked":
        """`used` has a bit for each matcher."""
        current, models, keys = context.products.reader, context.models, context.clicks.keys
        key = b"" if keys.come_from(current.analyzer) else keys.of(context.clicks_txn, query)
        name = query, key, context.request.prefix, used, models.language
        known: Packed | None = current.packed.get(name)
        if known is None or (known.corrections and known.nets != models.nets.serial):
            return Asked(_as_text(context, query, key), name, None)
        return Asked(known.content, name, known)

    def remember(self, context: Context, content: bytes, key: bytes, corrected: bytes) -> Packed:
        """Keep what `pack` gave for it."""
        corrections = reader.corrections_in(corrected).items() if corrected else ()
        spelt = {typed.spelling: meant.spelling for typed, meant in corrections}
        found = Packed(content, key[::-1], spelt, context.models.nets.serial)
        remembering.keep(context.products.reader.packed, self.name, found, self.name[0])
        return found


def _as_text(context: Context, query: str, key: bytes) -> bytes:
    """The kernel works out the key if that is empty, and the words for the models unless they have
    another language than the catalog."""
    analyzer, words = analyzer_for(context.models.language), ""
    if analyzer is not context.products.reader.analyzer:
        words = f"{analyzer.normalised(query)} "
    parts = key[::-1], query.encode(strings.CODEC), words.encode(strings.CODEC)
    content = b"".join([_HEADER.pack(_UNREAD, *map(len, parts), 0, 0), *parts])
    return content + bytes(-len(content) % 8)


@kernel
def end_of(at: int) -> int:
    """Return where the next query starts, after the one at an address."""
    size = _START
    for n in range(1, len(_WIDTHS) + 1):
        size += i64(at + 8 * n)
    return at + size + -size % 8


@kernel
def is_text(at: int) -> bool:
    return bool(i64(at) == _UNREAD)


@kernel
def pack(
    sources: reader.Sources, table: nets.Table, used: int, prefix: bool, at: int
) -> tuple[Bytes, Bytes, Bytes]:
    """Read the query that `_as_text` put at an address, for the matchers that have these bits.
    Return it packed, its key with the lowest byte first, and its corrections as
    `reader.corrections_in` takes them."""
    language, start = sources[0][0], at + _START + i64(at + 8)
    query = carray(pointer(start), i64(at + 16) // 4, np.uint32)
    for_models = carray(pointer(start + i64(at + 16)), i64(at + 24) // 4, np.uint32)
    split = _, _, words = clause_list.split(language, query)
    key = np.uint64(i64(at + _START)) if i64(at + 8) else lang.key(language, query, words)
    named, title, text, corrections = -1, no_terms(), no_terms(), strings.no_texts()
    keys, features, bits = no_terms(), no_terms(), no_terms()
    if used & LEXICAL:
        named, title, text, corrections = reader.read(sources, query, split, prefix)
    if used & CLICKS:
        keys.append(int(np.int64(key)))
    if used & SOLAR:
        normal = lang.split(language, for_models) if len(for_models) else [w[0] for w in words]
        hashes.add_features(features, language, _corrected(table, normal, corrections))
    hashes.add_word_bits(bits, language, query)
    content = _written(named, [keys, title, text, features, bits])
    spaced = strings.encoded(strings.joined(corrections, strings.letter(SPACE)))
    return content, np.full(1, key, np.uint64).view(np.uint8), spaced


@kernel
def _corrected(table: nets.Table, words: list[Text], corrections: list[Text]) -> list[Text]:
    """As `Context.normalised`."""
    found = words[:]
    for at in range(0, len(corrections), 4):
        feature = np.full(1, hashes.word_feature(corrections[at]), np.uint32)
        if not len(nets.activate(table, feature, np.empty(0, np.float32))[nets.ANSWERING]):
            for n in range(len(words)):
                if strings.same(words[n], corrections[at]):
                    found[n] = corrections[at + 2]
    return found


@kernel
def _written(named: int, arrays: list[list[int]]) -> Bytes:
    header, size = [named], _START
    for n in range(len(arrays)):
        header.append(_WIDTHS[n] * len(arrays[n]))
        size += header[-1]
    out, at = np.zeros(size + -size % 8, np.uint8), 0
    for n in range(-1, len(arrays)):
        for number in arrays[n] if n >= 0 else header:
            for byte in range(_WIDTHS[n] if n >= 0 else 8):
                out[at], at = number >> 8 * byte & 0xFF, at + 1
    return out


@kernel
def unpacked(at: int) -> Unpacked:
    """Read the packed query at an address, in place."""
    keys = at + _START
    title = keys + i64(at + 8)
    text = title + i64(at + 16)
    hashed = text + i64(at + 24)
    bits = hashed + i64(at + 32)
    return Unpacked(
        i64(at),
        carray(pointer(keys), (title - keys) // 8, np.uint64),
        carray(pointer(title), (text - title) // 8, np.uint64),
        carray(pointer(text), (hashed - text) // 8, np.uint64),
        carray(pointer(hashed), (bits - hashed) // 4, np.uint32),
        carray(pointer(bits), i64(at + 40), np.uint8),
    )
