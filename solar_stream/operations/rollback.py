"""Undoes a range of bad events.

A rollback records only the range to skip. Each view then ignores checkpoints that include events
from that range, so it goes back to its last earlier checkpoint and reads on from there.
"""

from dataclasses import dataclass, replace

from solar_stream.checkpoints.cluster import ClusterState
from solar_stream.checkpoints.series import Checkpoint
from solar_stream.errors import InputError
from solar_stream.log.cursor import RolledBackRange
from solar_stream.log.interface import lag
from solar_stream.node import ModelCheckpoints, Node, sync
from solar_stream.util.progress import Progress


@dataclass(frozen=True)
class Plan:
    """What a rollback would do: the range to undo, and the cluster state that it was planned on."""

    basis: ClusterState
    undone: RolledBackRange
    targets: dict[str, Checkpoint | None]
    """The checkpoint that each view goes back to, or None if the view starts again from nothing."""

    @property
    def records(self) -> int:
        """How many records of the log the range holds."""
        return lag(*self.undone)


def plan(node: Node, since: float, until: float | None) -> Plan:
    """Plan a rollback of the events that were appended between the two times, changing nothing.

    It raises if a view could not go back without losing good events too.
    """
    basis, log = node.refresh(now=True), node.log
    end = log.end("events") if until is None else log.position_at("events", until)
    undone, start = RolledBackRange(log.position_at("events", since), end), log.start("events")
    if not lag(*undone):
        raise InputError("the log holds no events from that time, so there is nothing to undo.")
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


def carry_out(node: Node, plan: Plan, progress: Progress) -> None:
    """Publish the rolled-back range to every node, and count this node's clicks again."""
    node.decide(plan.basis, rolled_back=(*plan.basis.rolled_back, plan.undone))
    sync.count_clicks(node, progress)
