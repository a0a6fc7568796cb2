"""The collector that orders the match set by fields."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from solar_stream.kernels import columns as kernels
from solar_stream.kernels.arrays import DocIds
from solar_stream.search.context import Context
from solar_stream.search.values.passing import readable

Key = NDArray[Any]


def by_fields(context: Context, doc_ids: DocIds) -> Callable[[int], DocIds]:
    """Return a function that gives the first so many products, in the request's order."""
    keys = [_key(context, doc_ids, *each) for each in context.request.order]
    return lambda count: doc_ids[first(context, doc_ids, keys, count)]


def _key(context: Context, doc_ids: DocIds, name: str, descending: bool) -> Key:
    values = context.values
    if name != "title" and readable(values, name).type == "number":
        return kernels.least(values.column(name).cells, doc_ids, -1.0 if descending else 1.0)
    texts, ranks = np.unique(values.sort_keys(name, last=descending)[doc_ids], return_inverse=True)
    return np.where((texts == b"")[ranks], np.inf, -ranks if descending else ranks)


def first(context: Context, doc_ids: DocIds, keys: Sequence[Key], count: int) -> NDArray[np.int64]:
    """Return the indices of the products with the least keys. Hashes of their ids break ties, so
    that every host and every page has the same order."""
    return _least([*keys, context.products.keys[doc_ids]], np.arange(len(doc_ids)), count)


def _least(keys: Sequence[Key], among: NDArray[np.int64], count: int) -> NDArray[np.int64]:
    """Return the first `count` indices in order, without sorting the others."""
    if len(among) > count and keys:
        own = keys[0] if len(among) == len(keys[0]) else keys[0][among]
        last = np.partition(own, count - 1)[count - 1]
        before = among[own < last]
        among = np.concatenate([before, _least(keys[1:], among[own == last], count - len(before))])
    return among[np.lexsort([key[among] for key in reversed(keys)])][:count] if keys else among
