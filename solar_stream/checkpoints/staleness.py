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
    # Bad records are counted too, as a worker of format 1 takes the newer events for those.
    read = {chunk: cursor.events + cursor.rejected for chunk, cursor in cursors.items()}
    middle = sorted(read, key=read.__getitem__)[len(read) // 2]

    def is_far(chunk: int) -> bool:
        older = cursors[middle].time - cursors[chunk].time
        return read[middle] - read[chunk] >= _EVENTS and (
            read[chunk] < _SHARE * read[middle] or older > stale_seconds
        )

    return {
        chunk
        for chunk in read
        if read[chunk] < read[middle]
        and (is_far(chunk) or (not has_worker(chunk) and has_worker(middle)))
    }
