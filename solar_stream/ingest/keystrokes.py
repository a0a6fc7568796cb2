"""Holds back the pages of searches that are made as a shopper types, until the typing stops.

So "r", "re" and "red" are logged as one search for "red". A server process knows only of the
keystrokes that reach it, which are all of a shopper's while their browser keeps its connection.
"""

import time
from itertools import takewhile
from typing import NamedTuple

from rapidfuzz.distance import Levenshtein

from solar_stream.log.interface import Message

PAUSE_SECONDS = 3.0
_EDITS = 2
_PAGES, _PAGE_BYTES = 20_000, 2**25


class _Typed(NamedTuple):
    due: float
    query: str
    search_id: str


class Keystrokes:
    """Each method returns the pages that are now to be logged. Its caller must hold a lock."""

    def __init__(self) -> None:
        self._last: dict[str, _Typed] = {}
        """Of each shopper who is typing, oldest first."""
        self._pages: dict[str, Message] = {}
        """By search id. Overtaken ones stay for a while, as a browser may show one again."""
        self._bytes = 0

    def overtake(self, typist: str, query: str) -> list[Message]:
        """A shopper's last page was a keystroke if the next query extends, cuts or mends it."""
        if (last := self._last.pop(typist, None)) is None:
            return []
        shorter, longer = sorted((last.query.lower(), query.lower()), key=len)
        near = Levenshtein.distance(shorter, longer, score_cutoff=_EDITS) <= _EDITS
        return [] if near or longer.startswith(shorter) else self.take(last.search_id)

    def hold(self, typist: str, query: str, search_id: str, page: Message) -> None:
        self._last[typist] = _Typed(time.monotonic() + PAUSE_SECONDS, query, search_id)
        self._pages[search_id] = page
        self._bytes += len(page.value or b"")
        while len(self._pages) > _PAGES or self._bytes > _PAGE_BYTES:
            self.take(next(iter(self._pages)))

    def take(self, search_id: str) -> list[Message]:
        if (page := self._pages.pop(search_id, None)) is None:
            return []
        self._bytes -= len(page.value or b"")
        return [page]

    def settled(self, *, everything: bool = False) -> list[Message]:
        """Give up the pages of those who have stopped typing."""
        now = time.monotonic()
        typists = list(takewhile(lambda t: everything or self._last[t].due <= now, self._last))
        return [page for each in typists for page in self.take(self._last.pop(each).search_id)]

    def patience(self) -> float | None:
        """Return the seconds until the next page is settled, or None if nobody is typing."""
        return next((last.due - time.monotonic() for last in self._last.values()), None)
