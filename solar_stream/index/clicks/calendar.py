"""The clock by which counts decay. It runs only while the shop is sending events."""

import math
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from itertools import accumulate

_PAUSES_A_HALF_LIFE = 20  # A longer silence is idle time: 36 hours, at the default half-life.
_SPANS = 1_000


class Calendar:
    """The spans of time in which there were events. The time between two spans decays nothing.

    >>> calendar = Calendar([], half_life=100)
    >>> calendar.add([*range(101), 9_000])
    >>> calendar.decay(0, 9_000)
    0.5
    """

    def __init__(self, spans: Sequence[Sequence[float]], half_life: float) -> None:
        self.spans, self.half_life = [list(span) for span in spans], half_life
        self.longest_pause = half_life / _PAUSES_A_HALF_LIFE
        self.add(())

    def add(self, times: Iterable[float]) -> None:
        """Note that there were events at these times, which may be in any order."""
        merged: list[list[float]] = []
        for start, end in sorted([*self.spans, *([time, time] for time in set(times))]):
            if merged and start - merged[-1][1] <= self.longest_pause:
                merged[-1][1] = max(merged[-1][1], end)
            else:
                merged.append([start, end])
        if len(merged) > _SPANS:
            merged[: 1 - _SPANS] = [[merged[0][0], merged[-_SPANS][1]]]
        self.spans, self.starts = merged, [start for start, _ in merged]
        self.elapsed = [0.0, *accumulate(end - start for start, end in merged)]
        """The active seconds before each span, and then those of all of them."""

    @property
    def now(self) -> float:
        """The time of the newest event."""
        return self.spans[-1][1] if self.spans else 0.0

    def decay(self, since: float, until: float) -> float:
        """Return the factor by which a count shrinks between two times."""
        if since >= until:
            return 1.0
        return math.exp2((self._active(since) - self._active(until)) / self.half_life)

    def _active(self, time: float) -> float:
        if (span := bisect_right(self.starts, time) - 1) < 0:
            return 0.0
        return min(self.elapsed[span] + time - self.starts[span], self.elapsed[span + 1])
