"""OpenSearch's User Behavior Insights."""

from collections.abc import Set

from solar_stream.formats import columns

_PRODUCT = "event_attributes.object.object_id"
_POSITION = "event_attributes.position.ordinal"


def roles_of(names: Set[str], usual: dict[str, str]) -> dict[str, str] | None:
    """Return the column for each role in a UBI event or query, or None if the row is neither."""
    clicked = {"product": _PRODUCT} if columns.start(names, _PRODUCT) else {}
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
