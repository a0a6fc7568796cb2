"""Handles large messages in protobuf's wire format, where they take far less memory than parsed."""

from collections.abc import Iterable
from typing import Any

from google.protobuf.descriptor import Descriptor

from solar_stream import limits
from solar_stream.errors import InputError
from solar_stream.server.lanes import LARGE_BYTES
from solar_stream.server.v1 import solar_stream_pb2 as pb

_DELIMITED, _FIXED = 2, {1: 8, 5: 4}  # Wire types.


class BatchReply:
    """Stands for a BatchSearchResponse, and holds each of its responses serialised."""

    def __init__(self, responses: Iterable[pb.SearchResponse]) -> None:
        self.parts: list[bytes] = []
        """Each is a BatchSearchResponse with one response. Joined, they are one with all."""
        self.empty = size = 0
        """How many of the searches had no hit."""
        for each in responses:
            self.parts.append(pb.BatchSearchResponse(responses=[each]).SerializeToString())
            self.empty += not each.hits
            check_reply(size := size + len(self.parts[-1]))

    def SerializeToString(self) -> bytes:
        return b"".join(self.parts)


def check_reply(size: int) -> None:
    if size > limits.REPLY_BYTES:
        raise InputError(
            f"the reply would have more than {limits.REPLY_BYTES >> 20} MiB, which is the limit. "
            "Ask for fewer searches, hits or fields."
        )


def parse(kind: Descriptor, request: bytes) -> Any:
    """Parse a request, unless it is a flood of tiny items. Each would take a hundred bytes."""
    if len(request) > LARGE_BYTES and _has_too_many_items(request):
        raise InputError(f"the request has more than {limits.BATCH:,} items, which is the limit.")
    return getattr(pb, kind.name).FromString(request)


def _has_too_many_items(data: bytes) -> bool:
    at = 0
    for _ in range(2 * limits.BATCH):
        tag, at = _varint(data, at)
        if tag & 7 in _FIXED:
            at += _FIXED[tag & 7]
        else:
            value, at = _varint(data, at)
            at += value if tag & 7 == _DELIMITED else 0
        if at >= len(data):  # Any damage is for the parser to report.
            return False
    return True


def _varint(data: bytes, at: int) -> tuple[int, int]:
    value = 0
    for length, byte in enumerate(data[at : at + 10]):
        value |= (byte & 127) << 7 * length
        if byte < 128:
            return value, at + length + 1
    return 0, len(data)
