"""Remembers what was worked out for the latest queries, as most have been asked before."""

from collections.abc import Callable
from functools import lru_cache
from typing import TypeVar

_T = TypeVar("_T")

QUERIES, LONGEST = 4_096, 200
"""How many are kept, and their most characters. Longer ones are rare, and would fill the memory."""


def remembered(work: Callable[[str], _T]) -> Callable[[str], _T]:
    cached = lru_cache(QUERIES)(work)
    return lambda query: cached(query) if len(query) <= LONGEST else work(query)
