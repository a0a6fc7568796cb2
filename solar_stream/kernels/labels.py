"""Kernels that translate between a build's labels and the doc ids of this node's catalog."""

import numpy as np
from numpy.typing import NDArray

from solar_stream.kernels.arrays import NO_DOCS, SCORE, DocIds, Floats, Indices, Labels
from solar_stream.kernels.btree import NO_TREE, BTree, find
from solar_stream.kernels.jit import kernel
from solar_stream.kernels.selection import argsort_descending, highest

PATH, MARGIN, KNOWN, ANSWERED, WIDTH = range(1, 6)
"""The columns of a built matcher's signals that follow `SCORE`, and how many there are in all.

The build computes those before `KNOWN`: `PATH` is the part of the score that comes from the
clusters above the product, and `MARGIN` is the output of the product's own classifier. `KNOWN` says
whether the build has the product, and `ANSWERED` whether it knows the query.
"""

_UNKNOWN_SCORE = -1_000.0  # Of a product that the build lacks.


def warm_up() -> None:
    """Compile this module's kernels, so that no search has to."""
    labels, nothing = np.empty(0, np.int32), np.empty(0, np.float32)
    present(labels, nothing, np.empty(0, np.int64), NO_TREE, 0, np.empty(0, np.bool_), 1)
    spread(nothing.reshape(0, KNOWN), labelled(NO_DOCS, labels, 0)[0], nothing.reshape(0, WIDTH))


@kernel
def present(
    labels: Labels,
    scores: Floats,
    by_label: NDArray[np.int64],
    records: BTree,
    count: int,
    allowed: NDArray[np.bool_],
    depth: int,
) -> DocIds:
    """Return the doc ids of the `depth` best labels whose products are allowed and still exist.

    Only the best are looked up in the catalog's records, to check that they were not removed.
    """
    doc_ids, values, size = np.empty(len(labels), np.uint64), np.empty_like(scores), 0
    for i in range(len(labels)):
        doc_id = by_label[labels[i]] if labels[i] < len(by_label) else -1
        if 0 <= doc_id < count and (not len(allowed) or allowed[doc_id]):
            doc_ids[size], values[size] = doc_id, scores[i]
            size += 1
    wanted = depth
    while True:
        best = highest(values[:size], wanted)
        (_, sizes), kept = find(records, doc_ids[best]), 0
        for i in range(len(best)):
            best[kept] = best[i]
            kept += sizes[i] > 0
        if kept >= depth or wanted >= size:
            return doc_ids[best[highest(values[best[:kept]], depth)]].astype(np.uint32)
        wanted *= 4


@kernel
def labelled(doc_ids: DocIds, by_doc_id: Labels, label_count: int) -> tuple[Indices, Labels]:
    """Find the doc ids that have a label. Return their positions in `doc_ids` and their labels,
    both in ascending order of label."""
    found, keys, size = np.empty(len(doc_ids), np.uint32), np.empty(len(doc_ids), np.float32), 0
    for i in range(len(doc_ids)):
        if doc_ids[i] < len(by_doc_id) and 0 <= by_doc_id[doc_ids[i]] < label_count:
            found[size], keys[size] = i, -by_doc_id[doc_ids[i]]
            size += 1
    places, labels = argsort_descending(keys[:size]), np.empty(size, np.int32)
    for i in range(size):
        places[i] = found[places[i]]
        labels[i] = by_doc_id[doc_ids[places[i]]]
    return places, labels


@kernel
def spread(known: Floats, places: Indices, rows: Floats) -> None:
    """Fill `rows` with signals: those in `known` at `places`, and those of an unknown product
    everywhere else."""
    for i in range(len(rows)):
        rows[i, PATH] = rows[i, MARGIN] = rows[i, KNOWN] = 0
        rows[i, SCORE], rows[i, ANSWERED] = _UNKNOWN_SCORE, 1
    for i in range(len(places)):
        rows[places[i], KNOWN] = 1
        for column in range(known.shape[1]):
            rows[places[i], column] = known[i, column]
