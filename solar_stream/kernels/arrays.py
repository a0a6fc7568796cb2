"""The kinds of array that kernels take and return."""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float32]
DocIds: TypeAlias = NDArray[np.uint32]
"""Doc ids: the dense integers that one node's index gives to products."""
Labels: TypeAlias = NDArray[np.int32]
"""Labels: the dense integers that a build gives to products. They are the same on every node."""
Indices: TypeAlias = NDArray[np.uint32]
"""Positions in another array."""

SCORE = 0
"""A matcher describes each product with a row of floats, its *signals*. This column of the row is
always the matcher's own score."""
NO_DOCS: DocIds = np.empty(0, np.uint32)
