"""Undoes a range of bad events, or those of one user, query or product.

A rollback records only the range to skip. Each view then ignores checkpoints that include events
from that range, so it goes back to its last earlier checkpoint and reads on from there.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Self, TypeAlias

from solar_stream import limits
from solar_stream.checkpoints.cluster import ClusterState
from solar_stream.checkpoints.series import Checkpoint
from solar_stream.errors import InputError, shown
from solar_stream.ingest.event_writer import ProductLookup
from solar_stream.log.interface import lag
from solar_stream.log.ranges import Place, RolledBackRange
from solar_stream.node import ModelCheckpoints, Node, sync
from solar_stream.operations.finding import Found, Selector, find
from solar_stream.records import parse_id, parse_query, parse_time
from solar_stream.util import pseudonyms
from solar_stream.util.progress import Progress, silent

Time: TypeAlias = float | str | datetime
"""Seconds since 1970, ISO 8601 or a datetime. It is in UTC unless it gives an offset."""

_SEARCH_SECONDS = limits.SEARCH_ID_DAYS * 86_400


@dataclass(frozen=True)
class Scope:
    """Says which events to undo. An event must match every part that is given."""

    since: float | None
    until: float | None
    user: str | None
    query: str | None
    product: str | None

    @classmethod
    def of(
        cls,
        since: Time | None = None,
        until: Time | None = None,
        user: str | None = None,
        query: str | None = None,
        product: str | None = None,
    ) -> Self:
        """Check what a caller gave. An empty name is refused, or it would select every event."""
        if all(part is None for part in (since, user, query, product)):
            raise InputError("say which events to undo: give since, user, query or product.")
        if query is not None and not (isinstance(query, str) and query.strip()):
            raise InputError(f"the query must be text that is not blank, not {shown(query)}.")
        if query is not None:
            parse_query(query)
        return cls(
            parse_time(since),
            parse_time(until),
            None if user is None else parse_id(user, "the user"),
            query,
            None if product is None else parse_id(product, "the product"),
        )


@dataclass(frozen=True)
class Plan:
    """What a rollback would do: the range to undo, and the cluster state that it was planned on."""

    basis: ClusterState
    undone: RolledBackRange
    targets: dict[str, Checkpoint | None]
    """The checkpoint that each view goes back to, or None if the view starts again from nothing."""

    @property
    def records(self) -> int:
        """How many records of the log it undoes."""
        return self.undone.records


def plan(node: Node, scope: Scope, progress: Progress = silent) -> Plan:
    """Plan a rollback, changing nothing.

    It raises if a view could not go back without losing good events too.
    """
    since, until = scope.since, scope.until
    basis, log = node.refresh(now=True), node.log
    end = log.end("events") if until is None else log.position_at("events", until)
    start = log.start("events")
    undone = RolledBackRange(start if since is None else log.position_at("events", since), end)
    if selector := _selector(node, scope):
        # A click's page may lie before the range, or just after it.
        pages = start if since is None else log.position_at("events", since - _SEARCH_SECONDS)
        found = find(node, selector, pages, log.end("events"), progress)
        undone = _narrowed(undone, found, selector.product, basis.rolled_back)
    if not undone.records:
        raise InputError("the log holds no events from that time, so there is nothing to undo.")
    state = replace(basis, rolled_back=(*basis.rolled_back, undone))
    after = ModelCheckpoints.of(node.storage, state, node.config)
    targets = {series.name: series.latest() for series in (*after.chunks, after.clicks)}
    for name, checkpoint in targets.items():
        position = checkpoint.cursor.position if checkpoint else {}
        if lag(position, start) or not (checkpoint or len(basis.topics["events"].identities) == 1):
            raise InputError(
                f"{name} has kept no checkpoint from before those events that the log still "
                "reaches back to, so it would lose good events too. Give a later time for since, "
                "or restore a backup."
            )
    others = {series.name: series.latest() for series in (after.ranker, *after.builds.values())}
    return Plan(basis, undone, targets | others)


def _selector(node: Node, scope: Scope) -> Selector | None:
    if not (scope.user or scope.query or scope.product):
        return None
    users = {pseudonyms.of(scope.user, node.cluster.secret)} if scope.user else set()
    product = scope.product and ProductLookup(node).ids([scope.product])[0]
    return Selector(users, scope.query, product)


def _narrowed(
    times: RolledBackRange,
    found: Sequence[Found],
    product: str | None,
    earlier: Sequence[RolledBackRange],
) -> RolledBackRange:
    """Return a range of the events that were found within the times, and are not yet undone."""
    dropped, changed = list[Place](), list[Place]()
    for each in found:
        taken = {undone.taken_from(each.entry) for undone in earlier} - {None}
        gone = product in taken or any(undone.covers(each.entry) for undone in earlier)
        if times.covers(each.entry) and not gone:
            stays = product and (each.has_page or set(each.products) - taken - {product})
            (changed if stays else dropped).append(each.entry.place)
    if not (dropped or changed):
        raise InputError("no event that still counts matches that, so there is nothing to undo.")
    return RolledBackRange.selecting(dropped, changed, product)


def carry_out(node: Node, plan: Plan, progress: Progress) -> None:
    """Publish the rolled-back range to every node, and count this node's clicks again."""
    node.decide(plan.basis, rolled_back=(*plan.basis.rolled_back, plan.undone))
    sync.count_clicks(node, progress)
