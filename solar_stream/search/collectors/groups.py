"""Tells which products are variants of one another, for many at once."""

from collections.abc import Callable

import numpy as np

from solar_stream.index import columns
from solar_stream.kernels import columns as kernels
from solar_stream.kernels.arrays import DocIds, Floats
from solar_stream.kernels.columns import Bits
from solar_stream.search.context import Context
from solar_stream.search.values.passing import Mask


def of(context: Context, group_by: str | None, doc_ids: DocIds) -> Bits | None:
    """Return a hash of each product's group, or None if each product counts alone.

    Any field but `group` is read from its column, so it must be filtered, and case is ignored.
    """
    if not group_by or (group_by != "group" and not context.values.field(group_by).filtered):
        return None
    column = context.values.column(columns.GROUPS if group_by == "group" else group_by)
    return kernels.groups(column.cells, doc_ids, context.products.keys)


def count(context: Context, group_by: str | None, doc_ids: DocIds) -> int:
    if (groups := of(context, group_by, doc_ids)) is None or not len(groups):
        return len(doc_ids)
    groups.sort()
    return 1 + int(np.count_nonzero(groups[1:] != groups[:-1]))


def others(context: Context, group_by: str | None, doc_ids: DocIds) -> Mask | None:
    """Return which allowed products share no group with these, or None if groups are not known."""
    if (taken := of(context, group_by, doc_ids)) is None:
        return None
    mask = (context.allowed if len(context.allowed) else context.values.present()).copy()
    allowed = np.flatnonzero(mask).astype(np.uint32)
    mask[allowed] = np.isin(of(context, group_by, allowed), np.unique(taken), invert=True)  # type: ignore[arg-type]
    return mask


def leaders(context: Context, group_by: str | None, doc_ids: DocIds, scores: Floats) -> Mask:
    """Return which of these products have the best score of their group."""
    if (groups := of(context, group_by, doc_ids)) is None:
        return np.ones(len(doc_ids), np.bool_)
    distinct, own = np.unique(groups, return_inverse=True)
    np.maximum.at(best := np.full(len(distinct), -np.inf, np.float32), own, scores)
    found: Mask = scores >= best[own]
    return found


def firsts(
    context: Context, group_by: str | None, ordered: Callable[[int], DocIds], count: int
) -> DocIds:
    """Return the first product of each of the first groups. `ordered` gives the first so many
    products of some order."""
    depth = count
    while True:
        found = leading = ordered(depth)
        if (own := of(context, group_by, leading)) is not None:
            found = leading[np.sort(np.unique(own, return_index=True)[1])]
        if len(found) >= count or len(leading) < depth:
            return found[:count]
        depth *= 4


def together(context: Context, group_by: str | None, doc_ids: DocIds) -> tuple[DocIds, DocIds]:
    """Return the doc ids with each group's next to each other, and their groups' numbers."""
    if (groups := of(context, group_by, doc_ids)) is None:
        return doc_ids, doc_ids
    order = np.argsort(groups)
    groups = groups[order]
    return doc_ids[order], (groups != np.roll(groups, 1)).cumsum(dtype=np.uint32)
