"""The click matcher: the products that this very query has led to. And each product's history."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from solar_stream.index.clicks import Click
from solar_stream.kernels.arrays import NO_DOCS, DocIds, Floats
from solar_stream.kernels.btree import BTree, find
from solar_stream.kernels.jit import kernel
from solar_stream.kernels.memory import f64, i64
from solar_stream.search.context import Context


class ClickMatch:
    """With `without`, as if those clicks had not happened, which is how the ranker must learn."""

    def __init__(self, context: Context, without: Sequence[Click] = ()) -> None:
        counts = context.clicks.counts(context.clicks_txn, context.query)
        for click in without:
            own = _decayed(context, click) * 1.001  # Rounding must leave no trace of it.
            counts |= {id_: counts[id_] - own for id_ in click.event.products if id_ in counts}
        ranked = [id_ for _, id_ in sorted([(-n, id_) for id_, n in counts.items() if n > 0])]
        present = context.catalog.present(context.txn, ranked) if ranked else {}
        self._counts = {doc_id: counts[id_] for id_, doc_id in present.items()}
        self._allowed = context.allowed

    def candidates(self, depth: int) -> DocIds:
        if not self._counts:
            return NO_DOCS
        doc_ids = np.array(list(self._counts), np.uint32)
        return (doc_ids[self._allowed[doc_ids]] if len(self._allowed) else doc_ids)[:depth]

    def signals(self, doc_ids: DocIds) -> Floats:
        if not self._counts:
            return np.zeros((len(doc_ids), 1), np.float32)
        return np.array([self._counts.get(n, 0) for n in doc_ids.tolist()], np.float32).reshape(
            -1, 1
        )


def history(context: Context, doc_ids: DocIds, without: Sequence[Click] = ()) -> Floats:
    """For each product, its decayed count of clicks from any query, its plain total of events, and
    whether it is too new for a lack of clicks to say anything."""
    products, (_, popularity, clock, midpoint) = context.products, context.history
    rows = _history(
        doc_ids,
        products.keys,
        products.added,
        popularity,
        clock,
        midpoint,
        context.clicks.half_life,
    )
    for click in without:
        own = set(context.catalog.present(context.txn, click.event.products).values())
        places = [place for place, doc_id in enumerate(doc_ids.tolist()) if doc_id in own]
        rows[places] -= (_decayed(context, click), 1, 0)
        rows[rows[:, 1] <= 0, 0] = 0
    return rows.clip(min=0) if without else rows


def _decayed(context: Context, click: Click) -> float:
    return click.event.weight * context.clicks.decay(context.history.clock - click.time)


@kernel
def _history(
    doc_ids: DocIds,
    keys: NDArray[np.uint64],
    added: NDArray[np.float64],
    popularity: BTree,
    clock: float,
    midpoint: float,
    half_life: float,
) -> Floats:
    addresses, sizes = find(popularity, keys[doc_ids])
    rows = np.zeros((len(doc_ids), 3), np.float32)
    for i in range(len(doc_ids)):
        rows[i, 2] = added[doc_ids[i]] > midpoint
        if sizes[i]:
            count, time, events = f64(addresses[i]), f64(addresses[i] + 8), i64(addresses[i] + 16)
            rows[i, 0], rows[i, 1] = count * np.exp2(np.float32((time - clock) / half_life)), events
    return rows
