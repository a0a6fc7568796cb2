"""Which chunks are so far behind that their old weights would veto what the others have learnt."""

from collections.abc import Mapping

from solar_stream.log.cursor import Cursor

_SHARE = 0.8
_EVENTS = 100


def far_behind(cursors: Mapping[int, Cursor], stale_seconds: float) -> set[int]:
    """The chunks to leave out of Search, of those that have a checkpoint.

    Each is compared with the median chunk, so at least half always answer, and one that races
    ahead cannot silence the rest. It must lack a hundred events, so that a quiet shop's chunks,
    which publish a moment apart, are never left out. And those must be a fifth of all events, or
    span `stale_seconds` of the log.
    """
    if not cursors:
        return set()
    median = sorted(cursors.values(), key=lambda cursor: cursor.events)[len(cursors) // 2]
    return {
        chunk
        for chunk, cursor in cursors.items()
        if median.events - cursor.events >= _EVENTS
        and (cursor.events < _SHARE * median.events or median.time - cursor.time > stale_seconds)
    }
