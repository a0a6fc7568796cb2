"""Recovers the settings that a host passed over while it ran a release of format 1.

During a rolling upgrade, other hosts may log synonyms, rules and fields' weights. The old release
counts each as a bad record, and its index moves on.
"""

from solar_stream.index.catalog import PASSED_OVER, Catalog
from solar_stream.log import codec
from solar_stream.log.continuity import ContinuousLog
from solar_stream.log.interface import Entry, Position
from solar_stream.util.progress import Progress, silent


def recover_settings(catalog: Catalog, log: ContinuousLog, progress: Progress = silent) -> None:
    """Apply the last record of each setting again, if the index may have passed over any."""
    with catalog.db.read() as txn:
        if not catalog.db.get(txn, PASSED_OVER):
            return
    newest: dict[bytes | None, Entry] = {}
    start: Position = {}
    end = catalog.position()
    while True:
        for batch in log.scan("products", start, end, progress):
            newest |= {e.key: e for e in batch.entries if codec.is_setting(e) and e.is_before(end)}
        with catalog.db.write() as txn:
            # Records that the index has applied meanwhile would be undone by older ones.
            start, end = end, catalog.position_in(txn)
            if start == end:
                catalog.apply_settings(txn, newest.values())
                catalog.db.put(txn, PASSED_OVER, False)
                return
