"""The collector that counts the values of fields over the match set."""

from collections.abc import Sequence
from functools import cache, reduce

import numpy as np
from numpy.typing import NDArray

from solar_stream.analysis import text
from solar_stream.analysis.filters import Filter, Range, Scalar, predicates_in
from solar_stream.index import columns
from solar_stream.kernels import columns as kernels
from solar_stream.kernels.arrays import DocIds
from solar_stream.kernels.columns import Bits
from solar_stream.schema import Field, holds_paths
from solar_stream.search.collectors import groups
from solar_stream.search.context import Context
from solar_stream.search.request import FacetValue, SearchResult
from solar_stream.search.values.mirror import LEVEL, Column
from solar_stream.search.values.passing import readable

_TIES = 1_000  # Past this many values with the last count, their hashes choose among them.
_BOOLEANS = {columns.bits(each): each for each in (True, False)}


def selects(condition: Filter, facet: str) -> bool:
    """Whether a filter is a selection within a facet, as it names that field alone."""
    return all(predicate.field == facet for predicate in predicates_in(condition))


def has_selection(context: Context) -> bool:
    """Whether some facet counts products that the filters rule out."""
    request = context.request
    pairs = ((each, facet) for each in request.conditions for facet in request.facets)
    return not request.literal_facets and any(selects(*pair) for pair in pairs)


def collect(context: Context, group_by: str | None, matched: DocIds, into: SearchResult) -> None:
    """Fill in the facets and their ranges. `matched` has yet to be filtered."""
    request, facets, ranges = context.request, dict[str, list[FacetValue]](), dict[str, Range]()

    @cache
    def passing(kept: tuple[int, ...]) -> tuple[DocIds, DocIds]:
        masks = (context.masks[at][matched] for at in kept)
        doc_ids = matched[reduce(np.logical_and, masks)] if kept else matched
        return groups.together(context, group_by, doc_ids)

    for name in request.facets:
        field = readable(context.values, name)
        own = [not request.literal_facets and selects(each, name) for each in request.conditions]
        others = tuple(at for at in range(len(context.masks)) if at >= len(own) or not own[at])
        column = _column(context, field)
        doc_ids, units = passing(others)
        if units is doc_ids and len(doc_ids) == context.products.size:
            values, counts, _ = context.values.census(column)
        else:
            values, counts, _ = kernels.counted(column.cells, doc_ids, units)
        if field.type in ("number", "boolean"):  # Leave out any value that does not fit.
            fit = np.isin(values, [*_BOOLEANS]) if field.type == "boolean" else _is_number(values)
            values, counts = values[fit], counts[fit]
        if field.type == "number" and len(numbers := values.view(np.float64)):
            ranges[name] = Range(gte=_plain(numbers.min()), lte=_plain(numbers.max()))
        facets[name] = _commonest(context, field, column, values, counts)
    into.facets, into.ranges = facets, ranges


def _column(context: Context, field: Field) -> Column:
    """A product counts under its category, and under each one above that."""
    paths = holds_paths(field)
    if paths and not (context.request.literal_facets or LEVEL.fullmatch(field.name)):
        return context.values.paths(field.name)
    return context.values.column(field.name)


def _commonest(
    context: Context, field: Field, column: Column, values: Bits, counts: NDArray[np.uint32]
) -> list[FacetValue]:
    most = context.request.facet_values
    if typed := text.words(context.request.facet_query):
        if field.type in ("text", "object") and not column.labels.keys() >= {*values.tolist()}:
            context.values.distinct(field.name)  # It holds to the limit.
        fits = [_has_starts(each, typed) for each in _labels(context, field, column, values)]
        values, counts = values[np.array(fits, np.bool_)], counts[np.array(fits, np.bool_)]
    if len(values) > most:
        kept = np.flatnonzero(counts >= np.partition(counts, -most)[-most])
        if len(kept) > most + _TIES or field.type == "number":
            keys = values.view(np.float64) if field.type == "number" else values
            kept = kept[np.lexsort((keys[kept], ~counts[kept]))[:most]]
        values, counts = values[kept], counts[kept]
    found = map(FacetValue, _labels(context, field, column, values), counts.tolist())
    return sorted(found, key=_by_count_then_value)[:most]


def _labels(context: Context, field: Field, column: Column, values: Bits) -> Sequence[Scalar]:
    if field.type == "number":
        return list(map(_plain, values.view(np.float64).tolist()))
    if field.type == "boolean":
        return [_BOOLEANS[bits] for bits in values.tolist()]
    if None in (known := list(map(column.labels.get, values.tolist()))):
        return context.values.labels(field.name, values)
    return known  # type: ignore[return-value]


def _by_count_then_value(each: FacetValue) -> tuple[int, Scalar]:
    return -each.count, each.value.casefold() if isinstance(each.value, str) else each.value


def _has_starts(label: Scalar, typed: Sequence[str]) -> bool:
    """Whether each typed word starts a word of the label, or is within a phrase with no spaces."""
    spaced = f" {' '.join(text.words(str(label)))}"
    return all((each if text.is_unspaced(each) else f" {each}") in spaced for each in typed)


def _is_number(values: Bits) -> NDArray[np.bool_]:
    return ~np.isnan(values.view(np.float64))


def _plain(number: float) -> float:
    return int(number) if number.is_integer() and abs(number) < 2**53 else float(number)
