"""The collector that orders the match set by fields."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from solar_stream.kernels import columns as kernels
from solar_stream.kernels.arrays import DocIds
from solar_stream.search.collectors import groups
from solar_stream.search.context import Context
from solar_stream.search.values.passing import readable

Key = NDArray[Any]


def keys_of(context: Context, doc_ids: DocIds) -> list[Key]:
    """Return a key for each field of the request's sort, in which less comes first."""
    return [_key(context, doc_ids, *each) for each in context.request.order]


def _key(context: Context, doc_ids: DocIds, name: str, descending: bool) -> Key:
    values = context.values
    if name != "title" and readable(values, name).type == "number":
        return kernels.least(values.column(name).cells, doc_ids, -1.0 if descending else 1.0)
    texts, ranks = np.unique(values.sort_keys(name, last=descending)[doc_ids], return_inverse=True)
    return np.where((texts == b"")[ranks], np.inf, -ranks if descending else ranks)


def first(
    context: Context, group_by: str | None, doc_ids: DocIds, keys: Sequence[Key], count: int
) -> DocIds:
    """Return the first products by these keys, with the first of each group. Hashes of their ids
    break ties, so that every host and every page has the same order."""
    keys, wanted = [*keys, context.products.keys[doc_ids]], count
    while True:
        order = _least(keys, np.arange(len(doc_ids)), wanted)
        found = doc_ids[order]
        if (own := groups.of(context, group_by, found)) is not None:
            found = found[np.sort(np.unique(own, return_index=True)[1])]
        if len(found) >= count or len(order) == len(doc_ids):
            return found[:count]
        wanted *= 4


def _least(keys: Sequence[Key], among: NDArray[np.int64], count: int) -> NDArray[np.int64]:
    """Return the first `count` indices in order, without sorting the others."""
    if len(among) > count and keys:
        own = keys[0] if len(among) == len(keys[0]) else keys[0][among]
        last = np.partition(own, count - 1)[count - 1]
        before = among[own < last]
        among = np.concatenate([before, _least(keys[1:], among[own == last], count - len(before))])
    return among[np.lexsort([key[among] for key in reversed(keys)])][:count] if keys else among
