"""What a search can ask for, and what it returns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypedDict

from solar_stream import limits
from solar_stream.errors import InputError, shown

MATCHERS = ("solar",)


class SearchOptions(TypedDict, total=False):
    """Keyword arguments of `Store.search`, `search_batch` and `evaluate`."""

    matchers: Sequence[str]
    """Which matchers propose candidates. The default is all of them."""
    m: int | None
    """How many buckets to take from each chunk. The default follows k."""
    scoring: Literal["log", "paper"]
    """Sum log-probabilities over all chunks, or probabilities over the top m, as the paper does."""
    exhaustive: bool
    """Score every product, not only those in the top m buckets."""


@dataclass(frozen=True)
class Request:
    """Checked options."""

    k: int = 10
    matchers: Sequence[str] = ()
    m: int | None = None
    scoring: str = "log"
    exhaustive: bool = False

    def __post_init__(self) -> None:
        limits.whole_number("k", self.k, 1, limits.HITS)
        if isinstance(self.matchers, str):
            raise InputError(f"matchers must be a list, such as [{shown(self.matchers)}].")
        for name in self.matchers:
            if name not in MATCHERS:
                raise InputError(f"there is no matcher {shown(name)}; use {', '.join(MATCHERS)}.")
        if self.m is not None:
            limits.whole_number("m", self.m, 1, 2**20)
        if self.scoring not in ("log", "paper"):
            raise InputError(f"scoring must be log or paper, not {shown(self.scoring)}.")


@dataclass(frozen=True, slots=True)
class Hit:
    id: str
    score: float
    title: str
    fields: Mapping[str, Any]


@dataclass(frozen=True, slots=True)
class SearchResult:
    hits: Sequence[Hit]
    """Best first. Equal scores are in order of id."""
    chunks_answered: int
    """How many of the K chunks took part."""
