"""Keeping the k highest of many scores, inside a kernel."""

import numpy as np
from numpy.typing import NDArray

from solar_stream.search.jit import kernel


@kernel
def push(heap: NDArray[np.float32], value: np.float32) -> None:
    """Replace the smallest value of a min-heap."""
    at = 0
    while 2 * at + 1 < len(heap):
        child = 2 * at + 1
        if child + 1 < len(heap) and heap[child + 1] < heap[child]:
            child += 1
        if heap[child] >= value:
            break
        heap[at] = heap[child]
        at = child
    heap[at] = value
