"""The two records that `forget` writes to the events topic: an erasure, and a blanked event."""

from collections.abc import Sequence
from typing import NamedTuple

from solar_stream.errors import InputError
from solar_stream.log import codec
from solar_stream.log.interface import Entry, Message, Position
from solar_stream.records import Event

# An event's key is UTF-8 or eight bytes long, so nothing that is sent as an event can have this.
KEY = b"\xffforget users"


class Erasure(NamedTuple):
    """Says that these users' events before a position are to be forgotten."""

    users: Sequence[str]
    """Their pseudonyms."""
    before: Position


def encode(erasure: Erasure) -> Message:
    return Message(KEY, codec.pack({"forget": erasure.users, "before": [*erasure.before.items()]}))


def decode(entry: Entry) -> Erasure | None:
    """Return the entry's erasure, or None if it is anything else."""
    if entry.key != KEY:
        return None
    try:
        record = codec.unpack(entry.value)
        before = {int(partition): int(offset) for partition, offset in record["before"]}
        return Erasure([str(user) for user in record["forget"]], before)
    except (InputError, KeyError, TypeError, ValueError, OverflowError):
        return None


def blanked(entry: Entry) -> Message:
    """Return an event that says nothing, but that a cursor counts just as it did this one."""
    event = codec.decode_event(entry)
    blank = Event(search_id="erased", shown=(), weight=0, source=event.source, seq=event.seq)
    return Message(None, codec.pack(blank.to_record()))
