"""Metarank's interaction and ranking events."""

from collections.abc import Set


def roles_of(names: Set[str], usual: dict[str, str]) -> dict[str, str] | None:
    """Return the column for each role in a Metarank event, or None if the row is not one."""
    if {"event", "id", "timestamp", "item", "type"} <= names:
        return usual | {"action": "type"}
    if {"event", "id", "timestamp", "items", "fields"} <= names and "query" not in usual:
        return usual | {"query": "fields.query", "query_id": "id", "shown": "items"}
    return None
