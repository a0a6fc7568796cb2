"""The kinds of array that kernels take and return."""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float32]
DocIds: TypeAlias = NDArray[np.uint32]
"""The dense numbers that one node's index gives to products."""
Labels: TypeAlias = NDArray[np.int32]
"""The dense numbers that a build gives to products. They are the same on every node."""
Indices: TypeAlias = NDArray[np.uint32]
"""Places in another array."""

SCORE = 0
"""A matcher gives a row of *signals* for each product. This column is always its own score."""
NO_DOCS: DocIds = np.empty(0, np.uint32)
