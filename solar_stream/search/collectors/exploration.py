"""Bounded exploration: now and then, one place on a tracked page goes to a product from further
down. What is never shown is never chosen, so a good product could otherwise stay buried."""

import os
from collections.abc import Iterator

import numpy as np

from solar_stream.index.clicks.tally import GUARDED
from solar_stream.kernels import bm25, evidence
from solar_stream.kernels.arrays import DocIds
from solar_stream.search.context import Context
from solar_stream.search.matching import Scored
from solar_stream.util import hashing

_KNOWN = 4.0  # A product that this many shoppers have looked at has had its chance.
_SOFTNESS = 0.35  # A product's odds in the lottery are this power of its probability.


def lottery(context: Context) -> int | None:
    """Return the seed of this page's lottery, or None if the page does not explore.

    It depends only on the user and the query, so a user who searches again sees the same page.
    """
    request = context.request
    if not request.track or request.page_token or request.ids is not None:
        return None
    drawn = hashing.key(context.key + (request.user.encode() if request.user else os.urandom(8)))
    return drawn % 2**32 if drawn < context.settings.exploration * 2**64 else None


def place(scored: Scored, page: list[int]) -> int:
    """Return the place to give away: the first after the guarded ones and every exact match.
    `page` holds the index of each hit among the candidates."""
    exact = np.flatnonzero(scored.signals["lexical"][page, bm25.EXACT])
    return int(max(GUARDED, exact.max(initial=0) + 1))


def winners(context: Context, seed: int, doc_ids: DocIds, scored: Scored) -> Iterator[int]:
    """Yield the index of each candidate that has yet to be tried, in the order of their lots.

    A product's lot comes from its id, so it does not depend on the host or on the other candidates.
    """
    mixed = hashing.mix(context.products.keys[doc_ids], np.uint64(seed))
    uniform = ((mixed >> np.uint64(12)) + 0.5) / 2**52
    lots = _SOFTNESS * scored.scores - np.log(-np.log(uniform))  # Gumbel's trick.
    chances = scored.signals["clicks"][:, evidence.CHANCES]
    untried = np.flatnonzero(chances - chances.min() < _KNOWN)
    yield from untried[np.argsort(-lots[untried])].tolist()
