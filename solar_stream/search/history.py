"""Each product's history of clicks under any query, which the ranker sees beside the matchers."""

import numpy as np
from numpy.typing import NDArray

from solar_stream.index.clicks import COUNT_AT, EVENTS_AT, TIME_AT
from solar_stream.kernels.arrays import DocIds, Floats
from solar_stream.kernels.btree import BTree, find
from solar_stream.kernels.jit import kernel
from solar_stream.kernels.memory import f64, i64
from solar_stream.search.context import Context

POPULARITY, EVENTS, NEW, _WIDTH = range(4)
"""The columns of a product's history: the decayed count of its clicks, the undecayed number of its
events, and whether it is too new for a lack of clicks to mean anything."""


def history_of(context: Context, doc_ids: DocIds) -> Floats:
    """Return a row for each product, as if the context's held-out clicks had not happened."""
    products, view = context.products, context.click_view
    times = view.clock, view.midpoint, context.clicks.half_life
    rows = _read(doc_ids, products.keys, products.added, view.popularity, times)
    for click in context.held_out:
        own = set(context.catalog.present(context.txn, click.event.products).values())
        places = [place for place, doc_id in enumerate(doc_ids.tolist()) if doc_id in own]
        rows[places, POPULARITY] -= np.float64(context.weight_now(click))
        rows[places, EVENTS] -= 1
        rows[rows[:, EVENTS] <= 0, POPULARITY] = 0
    return rows.clip(min=0) if context.held_out else rows


@kernel
def _read(
    doc_ids: DocIds,
    keys: NDArray[np.uint64],
    added: NDArray[np.float64],
    popularity: BTree,
    times: tuple[float, float, float],
) -> Floats:
    (clock, midpoint, half_life), (addresses, sizes) = times, find(popularity, keys[doc_ids])
    rows = np.zeros((len(doc_ids), _WIDTH), np.float32)
    for i, at in enumerate(addresses):
        rows[i, NEW] = added[doc_ids[i]] > midpoint
        if sizes[i]:
            decay = np.exp2(np.float32((f64(at + TIME_AT) - clock) / half_life))
            rows[i, POPULARITY], rows[i, EVENTS] = f64(at + COUNT_AT) * decay, i64(at + EVENTS_AT)
    return rows
