import struct

from solar_stream.analysis.vectors import vectorise
from solar_stream.training.solar.examples import pack_query


def example_of(query, weights):
    """A chunk's example, from the weight of each of its buckets."""
    layout = f"<{len(weights) + 1}I{len(weights)}f"
    buckets = struct.pack(layout, len(weights), *weights, *weights.values())
    return pack_query(vectorise(query)) + buckets
