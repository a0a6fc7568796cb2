"""Undoes a range of bad events, or those of one user, query or product.

A rollback records only the range to skip. Each view then ignores checkpoints that include events
from that range, so it goes back to its last earlier checkpoint and reads on from there.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from solar_stream import limits
from solar_stream.checkpoints.cluster import ClusterState
from solar_stream.checkpoints.series import Checkpoint
from solar_stream.errors import InputError
from solar_stream.ingest.event_writer import ProductLookup
from solar_stream.log.interface import lag
from solar_stream.log.ranges import Place, RolledBackRange
from solar_stream.node import ModelCheckpoints, Node, sync
from solar_stream.operations.finding import Found, Selector, find
from solar_stream.records import parse_id, parse_query
from solar_stream.util import pseudonyms
from solar_stream.util.progress import Progress, silent

_SEARCH_SECONDS = limits.SEARCH_ID_DAYS * 86_400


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


def selector_of(
    node: Node, user: str | None, query: str | None, product: str | None
) -> Selector | None:
    """Check what an operator has selected events by. A SKU stands for its product, as in events."""
    if (user, query, product) == (None, None, None):
        return None
    if query is not None and not str(parse_query(query)).strip():
        raise InputError("the query is empty.")
    if product is not None:
        (product,) = ProductLookup(node).ids([parse_id(product, "the product")])
    users = [] if user is None else [pseudonyms.of(parse_id(user, "the user"), node.cluster.secret)]
    return Selector(frozenset(users), query, product)


def plan(
    node: Node,
    since: float | None,
    until: float | None,
    selector: Selector | None = None,
    progress: Progress = silent,
) -> Plan:
    """Plan a rollback of the events that were appended between the two times and that match the
    selector, changing nothing.

    It raises if a view could not go back without losing good events too.
    """
    if since is None and selector is None:
        raise InputError("say which events to undo, with --since, --user, --query or --product.")
    basis, log = node.refresh(now=True), node.log
    end = log.end("events") if until is None else log.position_at("events", until)
    start = log.start("events")
    undone = RolledBackRange(start if since is None else log.position_at("events", since), end)
    if not undone.records:
        raise InputError("the log holds no events from that time, so there is nothing to undo.")
    if selector:
        # A click's page may lie before the range, or just after it.
        pages = start if since is None else log.position_at("events", since - _SEARCH_SECONDS)
        found = find(node, selector, pages, log.end("events"), progress)
        undone = _narrowed(undone, found, selector.product, basis.rolled_back)
    state = replace(basis, rolled_back=(*basis.rolled_back, undone))
    after = ModelCheckpoints.of(node.storage, state, node.config)
    targets = {series.name: series.latest() for series in (*after.chunks, after.clicks)}
    for name, checkpoint in targets.items():
        position = checkpoint.cursor.position if checkpoint else {}
        if lag(position, start) or not (checkpoint or len(basis.topics["events"].identities) == 1):
            raise InputError(
                f"{name} has kept no checkpoint from before then that the log still reaches back "
                "to, so it would lose good events too. Choose a later time, or restore a backup."
            )
    others = {series.name: series.latest() for series in (after.ranker, *after.builds.values())}
    return Plan(basis, undone, targets | others)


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
