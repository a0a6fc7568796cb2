"""Undoes a bad spell of events.

Publishing the spell is all it takes. A checkpoint that has counted any of it is passed over from
then on, so each view goes back to its last one from before, and reads on, skipping the spell.
"""

from dataclasses import dataclass, replace

from solar_stream.checkpoints.cluster import Shared
from solar_stream.checkpoints.series import Checkpoint
from solar_stream.errors import InputError
from solar_stream.log.cursor import Spell
from solar_stream.log.interface import lag
from solar_stream.node import Home, Model
from solar_stream.node import sync as upkeep
from solar_stream.util.progress import Progress


@dataclass(frozen=True)
class Plan:
    basis: Shared
    spell: Spell
    returns: dict[str, Checkpoint | None]
    """The checkpoint that each view goes back to. None starts it again."""

    @property
    def records(self) -> int:
        return lag(*self.spell)


def plan(home: Home, since: float, until: float | None) -> Plan:
    """For the events that were appended between the two times. It changes nothing."""
    basis, log = home.refresh(now=True), home.log
    end = log.end("events") if until is None else log.position_at("events", until)
    spell, start = Spell(log.position_at("events", since), end), log.start("events")
    if not lag(*spell):
        raise InputError("the log holds no events from that time, so there is nothing to undo.")
    after = Model.of(home.storage, replace(basis, spells=(*basis.spells, spell)), home.config)
    returns = {series.name: series.latest() for series in (*after.chunks, after.clicks)}
    for name, checkpoint in returns.items():
        position = checkpoint.cursor.position if checkpoint else {}
        if lag(position, start) or not (checkpoint or len(basis.topics["events"].identities) == 1):
            raise InputError(
                f"{name} has kept no checkpoint from before then that the log still reaches back "
                "to, so it would lose good events too. Choose a later time, or restore a backup."
            )
    others = {series.name: series.latest() for series in (after.ranker, *after.builds.values())}
    return Plan(basis, spell, returns | others)


def carry_out(home: Home, plan: Plan, progress: Progress) -> None:
    home.decide(plan.basis, spells=(*plan.basis.spells, plan.spell))
    upkeep.follow(home, progress)
    home.clicks.catch_up(home.log, home.log.end("events"), progress)
