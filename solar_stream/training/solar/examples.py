"""A training example, packed so that a batch is one join and one kernel call.

It is a sequence of little-endian 32-bit words. The query comes first: the number of features, the
number of values, and the features and values of its `Vector`. The buckets of all its clicked
products follow: their number, the buckets, and the strength of each one's answer.
"""

import struct
from collections.abc import Mapping
from typing import NewType

from solar_stream.analysis.vectors import Vector

PackedQuery = NewType("PackedQuery", bytes)
Example = NewType("Example", bytes)

_SIZES = struct.Struct("<II")


def pack_query(vector: Vector) -> PackedQuery:
    features, values = vector
    return PackedQuery(_SIZES.pack(len(features) // 4, len(values) // 4) + features + values)


def pack(query: PackedQuery, weights: Mapping[int, float]) -> Example:
    """Make an example from a query and the weight of each of its buckets."""
    count = len(weights)
    buckets = struct.pack(f"<{count + 1}I{count}f", count, *weights, *weights.values())
    return Example(query + buckets)


def query_of(example: Example) -> PackedQuery:
    return PackedQuery(example[: _SIZES.size + 4 * sum(_SIZES.unpack_from(example))])
