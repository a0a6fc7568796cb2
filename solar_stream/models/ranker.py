"""The ranker's stored weights, which are matched to this release's features by name.

A checkpoint lists the names of its features, and each of its arrays follows that list.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from solar_stream.checkpoints.blobs import Arrays
from solar_stream.errors import StoreError
from solar_stream.kernels.ranker import HIDDEN, Weights


def rearranged(columns: NDArray[Any], stored: Sequence[str], known: Sequence[str]) -> NDArray[Any]:
    """Reorder columns from the `stored` order of features to the `known` order.

    The result ends at the last known feature that was stored. A new feature before that gets zeros,
    and one that is no longer known is dropped.
    """
    pairs = zip(stored, columns.T, strict=False)
    places = {known.index(name): column for name, column in pairs if name in known}
    moved = np.zeros((len(columns), max(places, default=-1) + 1), columns.dtype)
    for place, column in places.items():
        moved[:, place] = column
    return moved


def read_weights(arrays: Arrays, stored: Sequence[str], known: Sequence[str]) -> Weights:
    """Read stored weights into the `known` order of features.

    A new feature gets the weight 0, so the scores stay as they were learnt. A stored feature that
    is not known is an error.
    """
    hidden, hidden_bias, output, output_bias = (arrays[name].copy() for name in Weights._fields)
    if missing := [name for name in stored[: len(hidden)] if name not in known]:
        raise StoreError(f"the ranker has a feature {missing[0]!r} that this release lacks.")
    direct = rearranged(output[:, HIDDEN:], stored, known)
    hidden = rearranged(hidden.T, stored, known).T.copy()
    return Weights(hidden, hidden_bias, np.hstack([output[:, :HIDDEN], direct]), output_bias)
