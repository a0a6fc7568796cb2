"""Finds chunks so far behind that their old weights would veto what the others have learnt."""

from collections.abc import Callable, Mapping

from solar_stream.log.cursor import Cursor

_SHARE = 0.8
_EVENTS = 100


def far_behind(
    cursors: Mapping[int, Cursor], stale_seconds: float, has_worker: Callable[[int], bool]
) -> set[int]:
    """Return the chunks that a search should leave out, of those that have a checkpoint.

    Each is compared with the median chunk, so at least half always answer, and one that races ahead
    cannot silence the rest. A chunk whose worker has stopped, while the median's runs, is left out
    as soon as it lacks an event. Any other must lack a hundred, so that chunks that publish a
    moment apart are never left out. And those must be a fifth of all events, or span
    `stale_seconds` of the log.
    """
    if not cursors:
        return set()
    middle = sorted(cursors, key=lambda chunk: cursors[chunk].events)[len(cursors) // 2]
    median = cursors[middle]

    def is_far(cursor: Cursor) -> bool:
        return median.events - cursor.events >= _EVENTS and (
            cursor.events < _SHARE * median.events or median.time - cursor.time > stale_seconds
        )

    return {
        chunk
        for chunk, cursor in cursors.items()
        if cursor.events < median.events
        and (is_far(cursor) or (not has_worker(chunk) and has_worker(middle)))
    }
