"""Brings an index that is older than the topic's tombstones back in line with the log.

Compaction keeps each product's last record, so reading on gives every addition and change. Only
removals can be missed, and those are found by listing the ids that the whole topic still holds.
"""

import logging
from itertools import islice

from solar_stream.index import revisions
from solar_stream.index.catalog import Catalog
from solar_stream.log.continuity import ContinuousLog
from solar_stream.log.interface import Position, lag
from solar_stream.util import hashing
from solar_stream.util.progress import Progress, silent

_logger = logging.getLogger(__name__)


def logged_keys(log: ContinuousLog, end: Position, progress: Progress) -> set[int]:
    """Return the `hashing.key` of every record key that the products topic still holds."""
    return {
        hashing.key(entry.key or b"")
        for batch in log.scan("products", {}, end, progress)
        for entry in batch.entries
    }


def if_needed(catalog: Catalog, log: ContinuousLog, progress: Progress = silent) -> None:
    """Remove products whose tombstones expired unread, if the index was stale for long enough."""
    db = catalog.db
    with db.read() as txn:
        if not (staleness := db.get(txn, "stale for", 0)):
            return
    # Half, to allow for clock skew. A needless resync only costs time.
    if (kept := log.raw.tombstone_seconds()) is not None and staleness > kept / 2:
        if lag(catalog.position(), end := log.end("products")) > catalog.batch:
            return  # One sweep will do, once the index has caught up.
        _sweep(catalog, log, end, progress)
    with db.write() as txn:
        if db.get(txn, "stale for") == staleness:
            db.put(txn, "stale for", 0)


def _sweep(catalog: Catalog, log: ContinuousLog, end: Position, progress: Progress) -> None:
    logged = logged_keys(log, end, progress)
    with catalog.db.read() as txn:
        gone = [(n, p.id) for n, p in catalog.records(txn) if hashing.key(p.id) not in logged]
    # A product from past that end is newer than the list. One from an earlier incarnation of the
    # topic is for `accept-gap` to log again.
    stamps = range(revisions.stamp(min(end), 0), revisions.stamp_of(end))
    left, removed = iter(gone), 0
    while part := list(islice(left, 4_096)):
        with catalog.db.write() as txn:
            sure = {n: id_ for n, id_ in part if catalog.revisions.get(txn, n).stamp in stamps}
            catalog.remove_doc_ids(txn, sure)
        removed += len(sure)
    _logger.warning(
        "The index was older than the topic's tombstones, so it was resynced. It had missed %d "
        "removals",
        removed,
    )
