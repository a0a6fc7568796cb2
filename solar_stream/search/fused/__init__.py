"""Ranks the first page of a usual search in one compiled call, which holds no GIL.

`Page` can rank any search, but goes back to Python between its kernels. This is for text, with the
built-in matchers and features, and any filters.
"""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from solar_stream.search import features, ranker
from solar_stream.search.context import Context
from solar_stream.search.fused import kernel
from solar_stream.search.fused.packing import Packed, pack
from solar_stream.search.matchers import ALWAYS_ON
from solar_stream.util import remembering

_IS_COMPLETE = (ALWAYS_ON, features.ALWAYS_ON_GROUPS) == (kernel.MATCHERS, kernel.GROUPS)
"""False if a matcher or a feature has been added that the kernel does not call."""


class FirstPage(NamedTuple):
    ranked: kernel.Ranked
    corrections: Mapping[str, str]


def can_rank(context: Context) -> bool:
    request = context.request
    names = request.matchers or (*ALWAYS_ON, *context.models.optional)
    unusual = request.explain or request.exhaustive or request.m or request.page_token
    usual = request.learning and request.ids is None and request.scoring == "log" and not unusual
    return usual and isinstance(context.query, str) and _bits_of(*names) > 0


@lru_cache(64)
def _bits_of(*names: str) -> int:
    known = _IS_COMPLETE and set(names) <= set(kernel.MATCHERS)
    return sum(1 << kernel.MATCHERS.index(name) for name in set(names)) if known else 0


def rank(contexts: Sequence[Context]) -> list[FirstPage]:
    """The contexts must differ only in their queries."""
    context = contexts[0]
    request, products, models = context.request, context.products, context.models
    names = request.matchers or ALWAYS_ON
    used, boost = _bits_of(*names), float(context.settings.new_product_boost)
    queries = [_packed(each, names, used) for each in contexts]
    found = kernel.search(
        products.tables,
        context.click_view.tables,
        models.nets.table[: None if products.buckets and "solar" in names else 0],
        ranker.weights_for(ranker.fitted_for(models, names), frozenset()),
        (request.k, used, request.strict, context.passing, boost),
        context.allowed,
        np.frombuffer(b"".join([each.content for each in queries]), np.uint8),
    )
    return [FirstPage(page, each.corrections) for page, each in zip(found, queries, strict=True)]


def _packed(context: Context, names: Sequence[str], used: int) -> Packed:
    """Pack a query, unless that was done since the catalog's words last changed."""
    known, models = context.products.reader.packed, context.models
    key = context.query, context.key, context.request.prefix, used, models.language
    found: Packed | None = known.get(key)
    if found is None or (found.corrections and found.nets != models.nets.serial):
        found = pack(context, names)
        if len(known) >= remembering.QUERIES:
            known.clear()
        if len(str(context.query)) <= remembering.LONGEST:
            known[key] = found
    return found
