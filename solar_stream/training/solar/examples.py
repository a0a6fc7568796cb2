"""A training example, packed so that a batch is one join and one kernel call.

It is a sequence of little-endian 32-bit words. The query comes first: the number of features, the
number of values, and the features and values of its `Vector`. The buckets of all its clicked
products follow: their number, the buckets, and the strength of each one's answer.
"""

import struct
from collections.abc import Mapping, Sequence
from itertools import chain, pairwise
from typing import NewType

import numpy as np

from solar_stream.analysis.vectors import Vector
from solar_stream.util import hashing

PackedQuery = NewType("PackedQuery", bytes)
Example = NewType("Example", bytes)

_SIZES, _COUNT = struct.Struct("<II"), struct.Struct("<I")


def pack_query(vector: Vector) -> PackedQuery:
    features, values = vector
    return PackedQuery(_SIZES.pack(len(features) // 4, len(values) // 4) + features + values)


class Answers:
    """Some queries, and the strength of each one's products. All chunks share it."""

    def __init__(
        self, queries: Sequence[PackedQuery], strengths: Sequence[Mapping[str, float]]
    ) -> None:
        self.queries, self.sizes = queries, [*map(len, strengths)]
        ids = [*chain.from_iterable(strengths)]
        self._ids = {id_: number for number, id_ in enumerate(dict.fromkeys(ids))}
        values = np.fromiter(chain.from_iterable(each.values() for each in strengths), np.float32)
        strongest_first = np.argsort(-values, kind="stable")
        self._values = values[strongest_first]
        self._numbers = np.fromiter(map(self._ids.__getitem__, ids), np.intp)[strongest_first]
        self._owners = np.repeat(np.arange(len(queries)), self.sizes)[strongest_first]

    def examples(self, seed: int, buckets: int) -> list[Example]:
        """Make one chunk's examples, where a bucket is as strong as its strongest product."""
        hashed = np.array(hashing.buckets(self._ids, seed, buckets), np.int64)
        pairs, first = np.unique(self._owners * buckets + hashed[self._numbers], return_index=True)
        own, values = (pairs % buckets).astype("<u4").tobytes(), self._values[first].tobytes()
        bounds = 4 * pairs.searchsorted(np.arange(len(self.queries) + 1) * buckets)
        return [
            Example(query + _COUNT.pack((end - start) // 4) + own[start:end] + values[start:end])
            for query, (start, end) in zip(self.queries, pairwise(bounds.tolist()), strict=True)
        ]


def buckets_of(example: Example) -> memoryview:
    start = len(query_of(example)) + _COUNT.size
    return memoryview(example)[start : (start + len(example)) // 2].cast("I")


def query_of(example: Example) -> PackedQuery:
    return PackedQuery(example[: _SIZES.size + 4 * sum(_SIZES.unpack_from(example))])
