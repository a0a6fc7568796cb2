"""The ranker's stored weights, which are matched to this release's features by name.

A checkpoint lists the names of its features, and each of its arrays follows that list.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from solar_stream.checkpoints.blobs import Arrays
from solar_stream.errors import StoreError
from solar_stream.kernels.arrays import Floats
from solar_stream.kernels.ranker import HIDDEN, Weights

_RETIRED = ("clicks", "log clicks", "log query clicks")
"""Format 1's features of the query's own clicks. They count as 0, as for a query that is new."""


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


def read_weights(
    arrays: Arrays, stored: Sequence[str], known: Sequence[str], fixed: Floats
) -> Weights:
    """Read stored weights into the `known` order of features.

    A feature that they lack keeps its `fixed` weight. A stored feature that is not known is an
    error.
    """
    if "direct" not in arrays:
        if not arrays["output"].any():  # It had learnt nothing.
            return blend(fixed)
        arrays = _from_format_1(arrays, stored)
    direct, hidden, hidden_bias, output = (arrays[name].copy() for name in Weights._fields)
    names = stored[: len(direct)]
    if missing := [name for name in names if name not in (*known, *_RETIRED)]:
        raise StoreError(f"the ranker has a feature {missing[0]!r} that this release lacks.")
    learnt = dict(zip(names, direct.tolist(), strict=True))
    direct = np.array([learnt.get(*each) for each in zip(known, fixed, strict=True)], np.float32)
    return Weights(direct, rearranged(hidden.T, stored, known).T.copy(), hidden_bias, output)


def blend(direct: Floats) -> Weights:
    """Return weights that are just a weighted sum of the features."""
    shapes = (0, HIDDEN), HIDDEN, HIDDEN
    return Weights(direct, *(np.zeros(shape, np.float32) for shape in shapes))


def _from_format_1(arrays: Arrays, stored: Sequence[str]) -> Arrays:
    """Format 1 stored a correction to a fixed blend, as the first of its network's two outputs."""
    output, direct = np.split(arrays["output"][0], [HIDDEN])
    names = stored[: len(direct)]
    blended = np.array([name == "blend" or name.endswith(" vote") for name in names], np.float32)
    return {**arrays, "direct": direct + blended, "output": output}
