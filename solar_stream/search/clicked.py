"""The click matcher: the products that this very query has led to. And each product's history."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from solar_stream.index.clicks import Click
from solar_stream.search.jit import kernel
from solar_stream.search.matcher import Context, Floats, Numbers


class ClickMatch:
    """With `without`, as if those clicks had not happened, which is how the ranker must learn."""

    def __init__(self, context: Context, without: Sequence[Click] = ()) -> None:
        counts = context.clicks.counts(context.clicks_txn, context.query)
        for click in without:
            own = _faded(context, click) * 1.001  # Rounding must leave no trace of it.
            counts |= {id_: counts[id_] - own for id_ in click.event.products if id_ in counts}
        ranked = sorted(
            (id_ for id_ in counts if counts[id_] > 0), key=lambda id_: (-counts[id_], id_)
        )
        present = context.catalog.present(context.txn, ranked) if ranked else {}
        self._counts = {number: counts[id_] for id_, number in present.items()}
        self._allowed = context.allowed

    def candidates(self, depth: int) -> Numbers:
        numbers = np.array(list(self._counts), np.uint32)
        return (numbers[self._allowed[numbers]] if len(self._allowed) else numbers)[:depth]

    def signals(self, numbers: Numbers) -> Floats:
        if not self._counts:
            return np.zeros((len(numbers), 1), np.float32)
        return np.array([self._counts.get(n, 0) for n in numbers.tolist()], np.float32).reshape(
            -1, 1
        )


def history(context: Context, numbers: Numbers, without: Sequence[Click] = ()) -> Floats:
    """For each product, its faded count of clicks from any query, its plain total of events, and
    whether it is too new for a lack of clicks to say anything."""
    clicks, txn = context.clicks, context.clicks_txn
    keys = context.catalog.keys.read(context.txn, context.count)[numbers]
    rows = _align(keys, clicks.popularity(txn, keys), clicks.clock(txn), clicks.half_life)
    rows[:, 2] = context.catalog.added.read(context.txn, context.count)[numbers] > clicks.midpoint(
        txn
    )
    for click in without:
        own = context.catalog.present(context.txn, click.event.products)
        rows[np.isin(numbers, list(own.values()))] -= (_faded(context, click), 1, 0)
        rows[rows[:, 1] <= 0, 0] = 0
    return rows.clip(min=0) if without else rows


def _faded(context: Context, click: Click) -> float:
    clicks = context.clicks
    return click.event.weight * clicks.fade(clicks.clock(context.clicks_txn) - click.time)


@kernel
def _align(keys: NDArray[np.uint64], found: NDArray[Any], clock: float, half_life: float) -> Floats:
    """`found` has rows for only some of the keys, in the same order."""
    rows = np.zeros((len(keys), 3), np.float32)
    at = 0
    for i in range(len(keys)):
        if at < len(found) and found[at].key == keys[i]:
            rows[i, 0] = found[at]["count"] * 0.5 ** ((clock - found[at].time) / half_life)
            rows[i, 1] = found[at].events
            at += 1
    return rows
