"""Checks large requests in protobuf's wire format, where they take far less memory than parsed."""

from functools import cache
from typing import Any

import numpy as np
from google.protobuf.descriptor import Descriptor
from numpy.typing import NDArray

from solar_stream import limits
from solar_stream.errors import InputError
from solar_stream.kernels.protobuf import count_items
from solar_stream.server.lanes import LARGE_BYTES
from solar_stream.server.v1 import solar_stream_pb2 as pb


def parse(kind: Descriptor, request: bytes) -> Any:
    """Parse a request, unless it is a flood of tiny items. Each would take a hundred bytes."""
    if len(request) > LARGE_BYTES:
        top, items = count_items(np.frombuffer(request, np.uint8), _nesting(kind))
        if top > 2 * limits.BATCH:  # With fewer, the call gives their exact number.
            raise InputError(
                f"the request has more than {limits.BATCH:,} items, which is the limit."
            )
        limits.at_most("the request", items, limits.REQUEST_VALUES, "values at all levels")
    return getattr(pb, kind.name).FromString(request)


@cache
def _nesting(outermost: Descriptor) -> NDArray[np.int64]:
    """Return which kind of message each field of each kind holds, as `count_items` takes it."""
    kinds = [outermost]
    for kind in kinds:
        kinds += {each.message_type for each in kind.fields if each.message_type} - {*kinds}
    last = max((field.number for kind in kinds for field in kind.fields), default=0)
    nested = np.full((len(kinds), last + 1), -1)
    for row, kind in zip(nested, kinds, strict=True):
        for field in kind.fields:
            if field.message_type:
                row[field.number] = kinds.index(field.message_type)
    return nested
