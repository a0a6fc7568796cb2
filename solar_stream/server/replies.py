"""Search results in protobuf's wire format. Messages that are joined there are merged, so most of
a hit can be encoded once and kept."""

import struct
from collections.abc import Iterable
from functools import lru_cache

import msgpack

from solar_stream import limits
from solar_stream.errors import InputError
from solar_stream.search.request import Hit, SearchResult
from solar_stream.server import messages
from solar_stream.server.v1 import solar_stream_pb2 as pb

_LARGEST_KEPT = 2_048  # Bytes.
_FIRST_TAG, _SCORE_TAG = 0x0A, 0x11  # Those of `hits` and `responses`, and of `Hit.score`.
_SCORE = struct.Struct("<Bd")


class SearchReply:
    """Stands for a SearchResponse."""

    def __init__(self, result: SearchResult) -> None:
        pack, parts = msgpack.Packer().pack, [messages.write_all_but_hits(result)]
        for hit in result.hits:
            packed = pack((hit.id, hit.title, hit.match, hit.fields))
            encode = _lasting if len(packed) <= _LARGEST_KEPT else _lasting.__wrapped__
            start, end = encode(packed), _SCORE.pack(_SCORE_TAG, hit.score)
            if hit.explanation or hit.highlights or hit.snippets:
                end += _details(hit)
            parts += _header(len(start) + len(end)), start, end
        self.content, self.is_empty = b"".join(parts), not result.hits

    def SerializeToString(self) -> bytes:
        return self.content


class BatchReply:
    """Stands for a BatchSearchResponse. As objects, its hits would take ten times the memory."""

    def __init__(self, results: Iterable[SearchResult]) -> None:
        self.replies: list[SearchReply] = []
        size = 0
        for each in map(SearchReply, results):
            self.replies.append(each)
            check_size(size := size + len(each.content))

    def SerializeToString(self) -> bytes:
        contents = (each.content for each in self.replies)
        return b"".join([part for each in contents for part in (_header(len(each)), each)])


def check_size(size: int) -> None:
    if size > limits.REPLY_BYTES:
        raise InputError(
            f"the reply would have more than {limits.REPLY_BYTES >> 20} MiB, which is the limit. "
            "Ask for fewer searches, hits or fields."
        )


@lru_cache(maxsize=1 << 14)
def _lasting(packed: bytes) -> bytes:
    """Encode the part of a hit that other searches share. It is cached because protobuf fills a
    Struct in Python, which for ten hits takes longer than finding them."""
    return messages.write_hit(*msgpack.unpackb(packed)).SerializeToString()


def _details(hit: Hit) -> bytes:
    details = pb.Hit(explanation=hit.explanation, highlights=hit.highlights, snippets=hit.snippets)
    return details.SerializeToString()


@lru_cache(maxsize=1 << 12)
def _header(size: int) -> bytes:
    """Return what comes before a message of this size in another's first field."""
    header = [_FIRST_TAG]
    while size >= 0x80:
        header.append(size & 0x7F | 0x80)
        size >>= 7
    return bytes([*header, size])
