"""Answers a usual search with one compiled call, from its text to its hits.

`Results` can answer any search, but goes back to Python between its kernels. This is for the first
page for a text, with any filters, from the built-in matchers and features.
"""

from collections.abc import Sequence
from functools import lru_cache
from itertools import starmap

import msgpack
import numpy as np

from solar_stream.records import Query
from solar_stream.search import features, paging, ranker
from solar_stream.search.collectors import hits
from solar_stream.search.context import Context
from solar_stream.search.fused import kernel, packing
from solar_stream.search.matchers import ALWAYS_ON
from solar_stream.search.request import Hit, SearchResult
from solar_stream.search.rules import NO_RULES

_IS_COMPLETE = (ALWAYS_ON, features.ALWAYS_ON_GROUPS) == (packing.MATCHERS, kernel.GROUPS)
"""False if a matcher or a feature has been added that the kernel does not call."""


def search(context: Context, queries: Sequence[Query]) -> list[SearchResult | None]:
    """Answer each query under the context's request, or give None if it needs `Results`."""
    request, products, models = context.request, context.products, context.models
    names, schema = request.matchers or ALWAYS_ON + models.optional, products.schema
    found: list[SearchResult | None] = [None] * len(queries)
    if not (request.is_usual and (used := _bits_of(*names))):
        return found
    returned = hits.returned(schema, request.fields)
    if hits.grouping(schema, request.group_by):
        return found
    taken, variant = {}, None
    for place, query in enumerate(queries):
        if isinstance(query, str) and query.strip():
            applied = products.rules.applied(query, request) if products.rules else NO_RULES
            if not applied.rules:
                taken[place], variant = packing.Asked.of(context, query, used), applied.variant
    with_fields, boost = returned is None or bool(returned), context.settings.new_product_boost
    pages = kernel.search(
        products.tables,
        (products.words, products.reader.thesaurus, bool(request.prefix)),
        context.click_view.tables,
        models.nets.table if products.buckets and "solar" in names else kernel.NO_NETS,
        ranker.fitted_for(models, names).get((), ranker.UNFITTED),
        (request.k, used, bool(request.strict), with_fields, context.passing, float(boost)),
        context.allowed,
        np.frombuffer(b"".join([each.content for each in taken.values()]), np.uint8),
    )
    for (place, asked), (outcome, total, chunks, rows, *read) in zip(
        taken.items(), msgpack.unpackb(pages), strict=True
    ):
        own = asked.known or asked.remember(context, *read)
        if outcome == kernel.TOO_FEW:
            continue
        page = [*starmap(Hit, rows)]
        for hit in page if with_fields else ():
            hit.fields = schema.converted(schema.visible(hit.fields, returned))
        more = outcome == kernel.MORE
        token = paging.write(own.key, paging.marks_of([row[0] for row in rows])) if more else ""
        result = found[place] = SearchResult(page, chunks, token, "", total, {**own.corrections})
        result.variant = variant or request.variant or ""
    return found


@lru_cache(64)
def _bits_of(*names: str) -> int:
    """Return a bit for each matcher, or 0 if the kernel lacks one."""
    known = _IS_COMPLETE and set(names) <= set(packing.MATCHERS)
    return sum(1 << packing.MATCHERS.index(name) for name in set(names)) if known else 0
