"""Switches built matchers on and off, for every node."""

from collections.abc import Iterable

from solar_stream.node import Node
from solar_stream.search.matchers import built_only


def switch(node: Node, names: Iterable[str], *, on: bool) -> None:
    """Switch the named matchers on or off in the cluster state, leaving the others as they are."""
    given, basis = set(built_only(names)), node.refresh(now=True)
    enabled = built_only(given.union(basis.enabled) if on else set(basis.enabled) - given)
    if enabled != basis.enabled:
        node.decide(basis, enabled=enabled)
