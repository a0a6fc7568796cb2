"""Remembers what was worked out for the latest queries, as most have been asked before."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any, TypeVar

_T = TypeVar("_T")

QUERIES, LONGEST = 4_096, 200
"""How many are kept, and their most characters. Longer ones are rare, and would fill the memory."""
LONGEST_TOKEN = 48


def remembered(work: Callable[[str], _T]) -> Callable[[str], _T]:
    cached = lru_cache(QUERIES)(work)
    return lambda query: cached(query) if len(query) <= LONGEST else work(query)


def keep(kept: dict[Any, _T], name: object, found: _T, query: str) -> None:
    """Remember under a name what was found for a query. When there are too many, start again."""
    if len(kept) >= QUERIES:
        kept.clear()
    if len(query) <= LONGEST:
        kept[name] = found


class ByToken(dict[str, _T]):
    """Maps each token or word to what `work` gives for it, and keeps up to `most` short ones."""

    def __init__(self, work: Callable[[str], _T], most: int) -> None:
        self._work, self._most = work, most

    def __missing__(self, token: str) -> _T:
        found = self._work(token)
        if len(token) <= LONGEST_TOKEN:
            if len(self) >= self._most:
                self.clear()
            self[token] = found
        return found
