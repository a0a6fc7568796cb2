"""Logs the pages of tracked searches on a background thread, so that no search waits for the log.

A page is written at least once, unless it is dropped. An append that timed out may have succeeded,
so the log can hold a page twice, under one search id.
"""

import atexit
import logging
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from itertools import islice

from solar_stream import limits
from solar_stream.analysis.listings import is_listing
from solar_stream.errors import SolarStreamError
from solar_stream.ingest import event_writer, search_ids
from solar_stream.ingest.keystrokes import Keystrokes
from solar_stream.log import codec
from solar_stream.log.interface import Message
from solar_stream.node import Node
from solar_stream.records import Event, Query
from solar_stream.search.request import Request, SearchResult
from solar_stream.util import pseudonyms
from solar_stream.util.lifetime import Guard

_logger = logging.getLogger(__name__)

_QUEUE_BYTES = 32 * 2**20  # About 80,000 pages of ten hits.
_BATCH = 1_000
_LINGER_SECONDS = 0.05  # Pages gather for this long, so that many share one flush to disk.
_FIRST_PAUSE, _LONGEST_PAUSE = 0.5, 5.0
_WAIT_SECONDS = limits.DRAIN_SECONDS
_WARN_SECONDS = 60.0


def _size(pages: Sequence[Message]) -> int:
    """Estimate the memory that queued pages hold, with that of Python's own objects."""
    return sum(200 + len(page.value or b"") for page in pages)


class Tracker:
    """Gives tracked searches their ids, and queues their pages for the log. Threads may share it.

    Each write holds `node_guard`, so a write that is stuck keeps the node open after `close`.
    """

    def __init__(self, node: Node, node_guard: Guard) -> None:
        self.on_drop: Callable[[int], object] = lambda count: None
        """Told how many pages were just dropped."""
        self._node, self._node_guard = node, node_guard
        self._changed = threading.Condition()  # Guards all that follows.
        self._queue: deque[Message] = deque()  # A page stays in it until the log has it.
        self._keystrokes = Keystrokes()
        self._bytes = self._written = self._dropped = self._failures = 0
        self._hurry = self._closed = False
        self._thread: threading.Thread | None = None
        self._quiet_until: dict[str, float] = {}

    def track(self, query: Query, request: Request, result: SearchResult) -> None:
        """Give the result a search id, and queue its page. A blank query has no page to log."""
        if isinstance(query, str) and not query.strip():
            return
        secret = self._node.cluster.secret
        result.search_id = search_ids.issue(secret, time.time())
        # It is encoded here, as a thread that encoded a whole batch would hold the GIL for
        # milliseconds, and some search would wait for it.
        shown = [hit.id for hit in result.hits]
        user = request.user and pseudonyms.of(request.user, secret)
        page = codec.encode_event(
            Event(
                query,
                shown=shown,
                user=user,
                variant=result.variant,
                search_id=result.search_id,
                matches=result.total,
                pinned=tuple([hit.id for hit in result.hits if hit.match == "rule"]),
                later_page=bool(request.offset or request.page_token),
            )
        )
        with self._changed:
            idle = not self._queue and self._keystrokes.patience() is None
            if (typist := request.user or request.typist) and isinstance(query, str):
                self._put(self._keystrokes.overtake(typist, "" if is_listing(query) else query))
            if typist and isinstance(query, str) and request.prefix:
                self._keystrokes.hold(typist, query, result.search_id, page)
            else:
                self._put([page])
            if self._thread is None:
                self._thread = threading.Thread(target=self._run, name="tracking", daemon=True)
                self._thread.start()
                atexit.register(self.close)  # For a script that never closes its store.
            elif idle:
                self._changed.notify_all()

    def chosen(self, search_id: str) -> None:
        """Note that a shopper has chosen on this page, which was therefore no mere keystroke."""
        with self._changed:
            self._put(self._keystrokes.take(search_id))

    def _put(self, pages: Sequence[Message]) -> None:
        for page in pages:
            if self._bytes + (size := _size([page])) > _QUEUE_BYTES:
                self._drop(1, "too many are waiting for the log")
                continue
            self._queue.append(page)
            self._bytes += size
            if len(self._queue) == 1:
                self._changed.notify_all()

    def age(self, search_id: str) -> float | None:
        """Return how many seconds ago this store issued an id, or None if it did not."""
        issued = search_ids.issued_at(search_id, self._node.cluster.secret)
        return None if issued is None else time.time() - issued

    def flush(self) -> None:
        """Wait until the log has the pages that are queued now.

        It gives up after a few seconds, or as soon as a write fails. The pages then stay queued.
        """
        with self._changed:
            if not self._queue:
                return
            goal, failures = self._written + len(self._queue), self._failures
            self._hurry = True
            self._changed.notify_all()
            self._changed.wait_for(
                lambda: self._written >= goal or self._failures > failures, _WAIT_SECONDS
            )

    def close(self) -> None:
        """Flush the queue, and drop whatever the log did not take."""
        atexit.unregister(self.close)
        with self._changed:
            self._put(self._keystrokes.settled(everything=True))
        self.flush()
        with self._changed:
            left, self._closed = len(self._queue), True
            self._queue.clear()
            self._changed.notify_all()
            if left:
                self._drop(left, "the store was closed before the log took them")
        if self._thread and not left:
            self._thread.join()

    def _run(self) -> None:
        pause = 0.0
        while batch := self._next_batch(pause):
            try:
                with self._node_guard:
                    event_writer.appender(self._node)(batch)
            except Exception as error:  # If this thread died, no page would be logged again.
                pause = min(2 * pause or _FIRST_PAUSE, _LONGEST_PAUSE)
                self._failed(error)
            else:
                pause = 0.0
                self._done(batch)

    def _next_batch(self, pause: float) -> list[Message]:
        """Wait for pages, and return the oldest. It returns none once the tracker is closed."""
        with self._changed:
            self._put(self._keystrokes.settled())
            while not (self._queue or self._closed):
                self._changed.wait(self._keystrokes.patience())
                self._put(self._keystrokes.settled())
            if pause or len(self._queue) < _BATCH:
                wait = pause or _LINGER_SECONDS
                self._changed.wait_for(lambda: self._hurry or self._closed, wait)
            self._hurry = False
            return list(islice(self._queue, _BATCH))

    def _done(self, batch: Sequence[Message]) -> None:
        size = _size(batch)
        with self._changed:
            if not self._closed:
                for _ in batch:
                    self._queue.popleft()
                self._bytes -= size
                self._written += len(batch)
                self._changed.notify_all()

    def _failed(self, error: Exception) -> None:
        with self._changed:
            if not self._closed and self._may_warn("failed"):
                _logger.warning(
                    "Cannot log the pages of tracked searches, and will try again: %s",
                    error,
                    exc_info=None if isinstance(error, SolarStreamError) else error,
                )
            self._failures += 1
            self._changed.notify_all()

    def _drop(self, count: int, cause: str) -> None:
        self._dropped += count
        self.on_drop(count)
        if self._may_warn(cause):
            _logger.warning(
                "Dropping the pages of tracked searches, as %s (%s so far)",
                cause,
                f"{self._dropped:,}",
            )

    def _may_warn(self, about: str) -> bool:
        """Allow each kind of warning once a minute."""
        if (now := time.monotonic()) < self._quiet_until.get(about, 0.0):
            return False
        self._quiet_until[about] = now + _WARN_SECONDS
        return True
