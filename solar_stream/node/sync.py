"""Keeps a node's index in step with the cluster state and the checkpoints of the click counts."""

import logging
import shutil
import time
from functools import partial

from solar_stream.checkpoints.publishing import Publisher
from solar_stream.checkpoints.series import Checkpoint, Series
from solar_stream.errors import ConflictError
from solar_stream.index import upgrade
from solar_stream.index.clicks import dump
from solar_stream.log.cursor import Cursor
from solar_stream.log.interface import lag, position_from_json
from solar_stream.node import Node
from solar_stream.util.progress import Progress, silent

_logger = logging.getLogger(__name__)

RETIRED_SECONDS = 3_600
"""How long a replaced model is kept, for servers that have yet to switch."""
_SEEN = "newest checkpoint seen"  # It is missing from a new index, and from one of format 1.


def follow(node: Node, progress: Progress = silent) -> None:
    """Apply the newest cluster state to this node's index.

    That brings the click counts in line with any rollback or newer checkpoint, completes the
    live model's bucket index, and reads the catalog in the live language.
    """
    node.refresh()
    follow_clicks(node)
    model = node.model
    node.catalog.complete_buckets(model.config, model.config.model_id, progress)
    node.catalog.adopt_language(model.config, progress)
    upgrade.recover_settings(node.catalog, node.log, progress)


def count_clicks(node: Node, progress: Progress = silent) -> None:
    """Apply the newest cluster state, and then count every event that is in the log."""
    follow(node, progress)
    node.clicks.catch_up(node.log, node.log.end("events"), progress)


def follow_clicks(node: Node) -> None:
    """Replace the click counts with a checkpoint's, where that is called for.

    After a rollback, they go back to a checkpoint that it has not undone. Any new checkpoint that
    is not behind them is taken too: a new node needs it, and it evens out the different orders in
    which nodes have read the partitions. An index of format 1 takes even one that is behind, and
    so counts the events that it passed over during a rolling upgrade.
    """
    clicks, series = node.clicks, node.model.clicks
    db, rolled_back = clicks.db, series.cluster.rolled_back
    newest = max(series.generations(), default=0)
    with db.read() as txn:
        if (
            len(clicks.cursor(txn).rolled_back) >= len(rolled_back)
            and db.get(txn, _SEEN, -1) >= newest
        ):
            return

    def is_better(checkpoint: Checkpoint, ours: Cursor) -> bool:
        current, position = checkpoint.series is series, checkpoint.cursor.position
        unseen = seen < (checkpoint.generation if current else 0)
        unseen &= len(ours.rolled_back) <= len(rolled_back)
        behind = lag(position, ours.position)
        if behind and current and seen < 0 and node.storage.cache:
            behind = lag(position, node.log.start("events"))
        return ours.counted_any_of(rolled_back) or (unseen and not behind)

    def take(checkpoint: Checkpoint) -> bool:
        with db.read() as txn:
            if not is_better(checkpoint, clicks.cursor(txn)):
                return True
        content = checkpoint.content("counts")
        with node.catalog.db.read() as txn:
            empty = not node.catalog.doc_id_count(txn)
        if empty:
            ages = checkpoint.arrays("ages")
            node.catalog.inherit_ages(ages["keys"].tolist(), ages["times"].tolist())
        with db.write() as txn:
            if is_better(checkpoint, clicks.cursor(txn)):
                dump.restore(db, txn, content)
                clicks.set_cursor(txn, checkpoint.cursor.skipping(rolled_back))
        return True

    with db.read() as txn:
        seen = db.get(txn, _SEEN, -1)
    found = series.newest(take)
    with db.write() as txn:
        if (cursor := clicks.cursor(txn)).counted_any_of(rolled_back):
            if found:  # The indexer has just read into the range. The next call puts that right.
                return
            dump.restore(db, txn)
            cursor = Cursor()
        clicks.set_cursor(txn, cursor.skipping(rolled_back))
        db.put(txn, _SEEN, newest)


def checkpoint_clicks(node: Node, *, now: bool = False) -> bool:
    """Publish the click counts if they have changed, and are due or wanted `now`.

    The checkpoint also holds when each product was first added, so a catalog change counts too. Any
    node may publish it. Returns whether this one did.
    """
    model, clicks, catalog = node.model, node.clicks, node.catalog
    newest, latest = max(model.clicks.generations(), default=0), model.clicks.latest()
    if latest and latest.series is not model.clicks:  # The other hosts need one of this format.
        latest = None
    interval = 0 if now else model.config.checkpoints.clicks_seconds
    if latest and interval and time.time() < latest.written + interval:
        return False
    counted = latest.cursor.position if latest else {}
    indexed = position_from_json(latest.info["products"] if latest else {})
    changed = lag(counted, clicks.position()) or lag(indexed, catalog.position())
    if node.host_id is None or not changed or (claim := node.claim(model.clicks)) is None:
        return False
    with claim:
        publisher = Publisher(model.clicks, model.config)
        if publisher.generation != newest:  # Another host has just published.
            return False
        catalog.catch_up(node.log, node.log.end("products"))
        with catalog.db.read() as txn:
            count, products = catalog.doc_id_count(txn), catalog.position_in(txn)
            ages = {"keys": catalog.keys.read(txn, count), "times": catalog.added.read(txn, count)}
        with clicks.db.read() as txn:
            cursor = clicks.cursor(txn)
            if lag(cursor.position, counted) or cursor.counted_any_of(model.cluster.rolled_back):
                return False
            counts = partial(dump.write, clicks.db, txn)
            try:
                publisher.publish(cursor, {"products": products}, {"counts": counts, "ages": ages})
            except ConflictError:  # Another host's is as good.
                return False
    with clicks.db.write() as txn:
        clicks.db.put(txn, _SEEN, publisher.generation)
    _drop_former(model.clicks, model.config.checkpoints.days)
    return True


def _drop_former(series: Series, days: int) -> None:
    """Delete the checkpoints of format 1, once they are older than any that a rollback is owed."""
    last = series.former and series.former.latest()
    if last and time.time() > last.written + (days + 1) * 86_400:
        series.storage.delete_folder(last.series.folder)


def drop_retired(node: Node) -> None:
    """Delete the bucket indexes and the checkpoints of models that were replaced a while ago."""
    retired = {m for m, at in node.cluster.retired.items() if time.time() > at + RETIRED_SECONDS}
    if not retired or node.host_id is None:
        return
    with node.catalog.db.write() as txn:
        node.catalog.versions.drop(txn, retired)
    if node.storage.cache:
        for model in retired:
            shutil.rmtree(node.storage.cache / model, ignore_errors=True)
    for model in retired.intersection(node.storage.names_recent("")):
        node.storage.delete_folder(model)
        node.storage.signal_change()
        _logger.info("Deleted the checkpoints of the replaced model %s", model)
