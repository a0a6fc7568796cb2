"""Appends events to the log, with each SKU replaced by its product's id."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import lru_cache, partial

from solar_stream.errors import numbered
from solar_stream.ingest import bulk
from solar_stream.log import codec
from solar_stream.log.interface import Message
from solar_stream.node import Node
from solar_stream.records import Event, pseudonymised
from solar_stream.util.progress import silent


class ProductLookup:
    """Resolves ids and SKUs in the catalog. It caches the answers, so make one for each call."""

    def __init__(self, node: Node) -> None:
        self._catalog = node.catalog
        with node.catalog.db.read() as txn:
            self._has_aliases = node.catalog.aliases.any(txn)
        self.of = lru_cache(maxsize=1 << 16)(self._of)

    def _of(self, id_: str, sku: bool) -> str | None:
        with self._catalog.db.read() as txn:
            # A column of numbers with a gap in it is often saved with 123.0.
            for name in dict.fromkeys([id_, re.sub(r"^(\d+)\.0$", r"\1", id_)]):
                own = name if self._catalog.present(txn, [name]) else None
                if own and not sku:
                    return own
                if owner := self._catalog.aliases.owner(txn, name) or own:
                    return owner
        return None

    def ids(self, ids: Sequence[str], *, skus: bool = False) -> tuple[str, ...]:
        """Return the distinct product ids that these ids or SKUs stand for, keeping unknown ones.

        Where one product's SKU is another's id, the id wins, unless `skus` is set.
        """
        return tuple(dict.fromkeys(self.of(id_, skus) or id_ for id_ in ids))

    def resolved(self, event: Event, *, skus: bool = False) -> Event:
        """Return the event with its SKUs replaced by product ids.

        That is done before the event is logged, because a trainer never sees the catalog.
        """
        named = (*event.products, *(event.shown or ()))
        if not (self._has_aliases or any(id_.endswith(".0") for id_ in named)):
            return event
        ids = self.ids(event.products, skus=skus)
        page = event.shown and self.ids(event.shown, skus=skus)
        same = (ids, page) == (event.products, event.shown)
        return (
            event
            if same
            else replace(event, products=ids, shown=page, pinned=self.ids(event.pinned))
        )

    def knows(self, event: Event) -> bool:
        """Return whether the event names at least one product in the catalog."""
        return any(self.of(id_, False) for id_ in event.products)


def appender(node: Node) -> Callable[[Sequence[Message]], object]:
    """Check that this node may write, and return a function that appends to the events topic."""
    node.check_declared()
    if not node.config.kafka.servers:  # On the embedded log, this check costs nothing.
        node.log.checked_end("events", node.clicks.position())
    return partial(node.log.append, "events")


def add(
    node: Node, events: Iterable[object], on_choice: Callable[[str], object] | None = None
) -> int:
    """Check all the events, then append them to the log, and return how many there were.
    `on_choice` is given each search id."""
    lookup = ProductLookup(node)

    def encode(given: object) -> Message:
        event = pseudonymised(Event.of(given), node.cluster.secret)
        if on_choice and event.search_id:
            on_choice(event.search_id)
        return codec.encode_event(lookup.resolved(event))

    messages = numbered("event", events, encode)
    return bulk.in_batches(node, messages, appender(node), silent)
