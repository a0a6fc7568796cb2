"""Helpers for sparse matrices, which are scipy's CSR arrays of float32."""

import threading
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from solar_stream.kernels.jit import kernel

Matrix: TypeAlias = Any
Indices: TypeAlias = NDArray[Any]

_scratch = threading.local()


def by_entry(matrix: Matrix, by_row: NDArray[Any]) -> NDArray[Any]:
    """Expand a value for each row into a value for each stored entry of the matrix."""
    return np.repeat(by_row, np.diff(matrix.indptr))


def unit_rows(matrix: Matrix) -> Matrix:
    """Scale each row to unit length in place, and return the matrix. An empty row stays empty."""
    squares = csr_array((np.square(matrix.data), matrix.indices, matrix.indptr), matrix.shape)
    matrix.data /= by_entry(matrix, np.sqrt(squares.sum(axis=1)).clip(min=1e-30))
    return matrix


def excerpt(matrix: Matrix, rows: Indices) -> tuple[Matrix, Indices]:
    """Return these rows with only the columns that they use, and the original index of each column.

    A dense vector over so few columns fits in the CPU cache.
    """
    taken = matrix[rows]
    if len(getattr(_scratch, "places", ())) < matrix.shape[1]:
        _scratch.places = np.zeros(matrix.shape[1], np.int32)
    indices = taken.indices.astype(np.int32, copy=False)
    columns = _renumber(indices, _scratch.places)
    return csr_array((taken.data, indices, taken.indptr), (len(rows), len(columns))), columns


@kernel
def _renumber(indices: NDArray[np.int32], places: NDArray[np.int32]) -> NDArray[np.int32]:
    """Renumber the columns in place, in order of first appearance, and return their old numbers.
    `places` is scratch space, which is all zeros before and after."""
    columns, count = np.empty(min(len(indices), len(places)), np.int32), 0
    for i in range(len(indices)):
        column = np.uint32(indices[i])
        if not places[column]:
            columns[count], places[column] = column, count + 1
            count += 1
        indices[i] = places[column] - 1
    for i in range(count):
        places[columns[i]] = 0
    return columns[:count]
