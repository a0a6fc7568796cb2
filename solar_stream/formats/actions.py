"""Reads what a shopper did from a row of a click log, and what that is worth."""

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from solar_stream.errors import shown
from solar_stream.formats import cells, columns
from solar_stream.formats.click_columns import FLAGS, TOTALS, Mapped
from solar_stream.records import ACTIONS, Action

_ACTIONS: dict[str, Action] = {"click": "click", "addtocart": "cart", "purchase": "purchase"}
_SYNONYMS = {
    "click": r"(item|product|result|search|searchresult)?click(ed|through)?|tap|selectitem",
    "addtocart": r"(add(ed)?(to)?)?(cart|basket)|productadded",
    "purchase": r"purchased?|order(completed)?|buy|conversion|transaction",
}
_IMPRESSION = re.compile(
    r"(item|product|result|search)?impressions?|shown?|display(ed)?|skip(ped)?|no(ne|click)|"
    r"viewitemlist|view(search)?results|productlistviewed"
)
_OTHERS = re.compile(r"impression|view|search|query|hover|cart|click")
_FLAGS = set(map(columns.bare, FLAGS))
_TRUTHS = {"true": 1, "yes": 1, "false": 0, "no": 0, "0": 0, "1": 1}


class Done(NamedTuple):
    """What a row says that the shopper did."""

    actions: Sequence[tuple[Action, float]] = ()
    """Each action with its event's weight, from the least valuable to the most."""
    worth: float = 0.0
    """The weight of the one event that format 1 made of the row, or 0 if it made none."""
    passed_over: bool = False
    """Whether the row says that its products were shown and not chosen."""
    reason: str = ""
    """What such rows are, if they have no action."""

    def as_one(self) -> tuple[Action, float]:
        """Return the most valuable action, with the weight at which it is worth them all."""
        best = self.actions[-1][0]
        return best, sum(weight * (ACTIONS[each] / ACTIONS[best]) for each, weight in self.actions)


_CLICK = Done([("click", 1.0)], 1.0)
_NO_CLICK = Done(passed_over=True, reason="rows with no click")


class _Kind(NamedTuple):
    action: Action
    worth: float | None
    is_impression: bool
    reason: str


class Actions:
    """Reads rows' actions and counts. `weights` says what one of each action is worth in all."""

    def __init__(self, weights: Mapping[str, float]) -> None:
        self._weights = {name: ACTIONS[action] for name, action in _ACTIONS.items()}
        self._weights |= {columns.bare(name): weight for name, weight in weights.items()}
        self._kind = lru_cache(maxsize=256)(self._kind_of)
        self.decimal: str | None = "."

    def _kind_of(self, given: str, dialect: str) -> _Kind:
        name = columns.bare(given)
        usual = next((each for each, form in _SYNONYMS.items() if re.fullmatch(form, name)), "")
        worth = self._weights.get(name, self._weights.get(usual))
        # The dialects' `view` is of a product's own page.
        seen = _IMPRESSION.fullmatch(name) or (name in ("view", "viewed") and not dialect)
        reason = f"rows with the action {shown(given, 40)}, which has no --weight"
        if not given:
            return _Kind("click", None, not dialect, "rows with no action")
        return _Kind(_ACTIONS.get(usual, "click"), worth, bool(seen), reason)

    def is_one(self, value: str) -> bool:
        """Return whether a value looks like an action, even one that is worth nothing."""
        return self._kind(value[:100], "").worth is not None or bool(_OTHERS.search(value.lower()))

    def of(self, row: dict[str, Any], mapped: Mapped) -> Done:
        """Return what was done in a row."""
        roles = mapped.roles
        if "action" not in roles:
            return self._counted(row, mapped, self._kind("click", ""), False)
        given = mapped.get(row, "action")
        kind = self._kind("" if given is None else str(given)[:100], mapped.dialect)
        if kind.worth:
            return self._counted(row, mapped, kind, True)
        if mapped.own and given in (None, ""):
            return self._counted(row, mapped, self._kind("click", ""), True)._replace(worth=0.0)
        if kind.is_impression and columns.bare(roles.get("weight", "")) in _FLAGS:
            done = self._counted(row, mapped, self._kind("click", ""), False)
            return done._replace(worth=0.0)
        return Done(passed_over=kind.is_impression, reason=kind.reason)

    def _counted(self, row: dict[str, Any], mapped: Mapped, kind: _Kind, is_log: bool) -> Done:
        if not kind.worth:
            return Done(reason=kind.reason)
        roles = mapped.roles
        totals = [role for role in TOTALS if role in roles]
        if (count := self._count(row, mapped, "weight")) is None:
            # A blank count is 0; a blank weight is 1.
            counted = totals or roles.get("weight", "weight").lower() != "weight"
            count = 0 if counted and not is_log else 1
        if not totals and count * kind.worth == 1 and kind.action == "click":
            return _CLICK
        worths, beside = {kind.action: count * kind.worth}, 0.0
        for role in totals:
            name = columns.bare(role)
            worth = (self._count(row, mapped, role) or 0) * self._weights[name]
            worths[_ACTIONS[name]] = worths.get(_ACTIONS[name], 0) + worth
            beside += 0 if role in mapped.other_totals else worth
        if min(worths.values()) < 0:  # Returns can make a count negative, but not the row.
            worths = {"click": sum(worths.values())}
        actions = [(each, worths[each] / ACTIONS[each]) for each in ACTIONS if worths.get(each)]
        return Done(actions, float(count * kind.worth + beside)) if actions else _NO_CLICK

    def _count(self, row: dict[str, Any], mapped: Mapped, role: str) -> Any:
        if (value := mapped.get(row, role)) is None:
            return None
        if isinstance(value, str) and value.lower() in _TRUTHS:
            return _TRUTHS[value.lower()]
        return cells.number(mapped.roles[role], value, self.decimal)
