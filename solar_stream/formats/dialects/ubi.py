"""OpenSearch's User Behavior Insights."""

import re
from collections.abc import Set
from typing import Any

from solar_stream.formats import columns

PRODUCT = "event_attributes.object.object_id"
KIND = "event_attributes.object.object_id_type"
# Some shops name the kind of id there, and not the kind of object.
_PRODUCTS = re.compile(r"product|item|variant|sku|asin|gtin|isbn|^(ean|upc)", re.IGNORECASE)
_POSITION = "event_attributes.position.ordinal"


def roles_of(names: Set[str], usual: dict[str, str]) -> dict[str, str] | None:
    """Return the column for each role in a UBI event or query, or None if the row is neither."""
    clicked = {"product": PRODUCT} if columns.start(names, PRODUCT) else {}
    is_event = "action_name" in names and ("query_id" in names or clicked)
    if not (is_event or {"user_query", "query_id"} <= names):
        return None
    # Its `query` is the engine's own request, not what was typed.
    roles = {role: name for role, name in usual.items() if role != "query"}
    if columns.start(names, _POSITION):
        roles["position"] = _POSITION
    if "client_id" in names:  # Queries have no `user_id`, so only this is the same on both.
        roles["user"] = "client_id"
    return roles | ({"query": "user_query"} if "user_query" in names else {}) | clicked


def other_kind(row: dict[str, Any]) -> str | None:
    """Return the kind of an event's object, if it says that it is no product."""
    kind = columns.value_at(row, KIND)
    return kind if isinstance(kind, str) and kind.strip() and not _PRODUCTS.search(kind) else None
