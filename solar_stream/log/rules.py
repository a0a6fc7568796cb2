"""A merchandising rule: what one can say, and its record in the products topic."""

import difflib
import re
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, fields
from datetime import UTC, datetime
from typing import Any, Literal, Self

from solar_stream import limits
from solar_stream.analysis import filter_text
from solar_stream.analysis.filters import Filter, Joined, Predicate, is_text, predicates_in
from solar_stream.errors import InputError, numbered, shown
from solar_stream.records import parse_id, parse_time
from solar_stream.schema import Schema

CONTROL = "control"
"""The variant of the users whom no experiment takes."""
_CHOOSING = ("hide", "boost", "bury")
_LINK = re.compile(r"(https?://|/(?![/\\]))[^\s\x00-\x1f]{0,2000}")


@dataclass(frozen=True, slots=True)
class Rule:
    """Changes the results of some searches or category pages. With no condition, it always applies.

    >>> store.add_rules([Rule("gifts", query="gift", pin=["3"], end="2099-12-25")])
    1
    >>> [(hit.title, hit.match) for hit in store.search("gifts", strict=True).hits]
    [('Steel kettle', 'rule')]
    """

    id: str
    _: KW_ONLY
    query: str = ""
    """It applies to this query, in any spelling or its plural."""
    match: Literal["exact", "contains"] = "exact"
    """With "contains", also to longer queries that have those words in that order."""
    category: str = ""
    """It applies when a filter selects this value, on any field."""
    start: float | str | datetime | None = None
    end: float | str | datetime | None = None
    variant: str = ""
    """It applies only to tracked searches in this arm of an experiment."""
    share: float = 0.0
    """It puts this share of the users in its variant."""
    pin: Mapping[str, int] | Sequence[str] = field(default_factory=dict)
    """Products for the first places, or each with its place, from 1."""
    hide: str | Sequence[str] = ()
    """A list of ids, or a filter as text. So are `boost` and `bury`."""
    boost: str | Sequence[str] = ()
    bury: str | Sequence[str] = ()
    redirect: str = ""
    """A URL or a path, which the response passes on."""
    learning: bool = True
    """False ranks as if there were no events."""

    def __post_init__(self) -> None:
        for name in ("query", "category", "variant", "redirect"):
            if not is_text(text := getattr(self, name)):
                raise InputError(f"a rule's {name} must be text, not {shown(text)}.")
            most = limits.ID_BYTES if name == "variant" else limits.QUERY_CHARACTERS
            limits.at_most(f"a rule's {name}", len(text.encode()), most, "bytes")
        checked: dict[str, object] = {
            "id": parse_id(self.id, "a rule's id"),
            "pin": _places(self.pin),
        }
        checked |= {"start": parse_time(self.start), "end": parse_time(self.end)}
        checked |= {name: _chosen(name, getattr(self, name)) for name in _CHOOSING}
        for name, value in checked.items():
            object.__setattr__(self, name, value)
        self._check()

    def _check(self) -> None:
        if self.match not in ("exact", "contains"):
            raise InputError(f"a rule's match must be exact or contains, not {shown(self.match)}.")
        if self.query and not any(map(str.isalnum, self.query)):
            raise InputError(f"a rule's query needs a word, and {shown(self.query)} has none.")
        if self.redirect and not _LINK.fullmatch(self.redirect):
            raise InputError(f"a redirect must be a URL or a /path, not {shown(self.redirect)}.")
        if self.period[0] >= self.period[1]:
            raise InputError("a rule must start before it ends.")
        if type(self.share) not in (int, float) or not 0 <= self.share <= 1:
            raise InputError(f"a rule's share must be from 0 to 1, not {shown(self.share)}.")
        if self.share and self.variant in ("", CONTROL):
            raise InputError(f"a rule with a share needs a variant, other than {CONTROL}.")
        if not isinstance(self.learning, bool):
            raise InputError(f"learning must be true or false, not {shown(self.learning)}.")
        effects = self.pin, self.hide, self.boost, self.bury, self.redirect, self.share
        if self.learning and not any(effects):
            raise InputError("a rule must pin, hide, boost, bury, redirect or switch learning off.")

    @property
    def period(self) -> tuple[float, float]:
        """The start and the end, in seconds since 1970."""
        end = parse_time(self.end)
        return parse_time(self.start) or 0.0, float("inf") if end is None else end

    def filter_for(self, effect: str) -> Filter | None:
        """Return the products to "hide", "boost" or "bury"."""
        if not (chosen := getattr(self, effect)):
            return None
        if isinstance(chosen, str):
            return Joined("and", filter_text.parse(chosen))
        return Predicate("id", "one of", chosen)

    def check_fields(self, schema: Schema) -> None:
        """Raise `InputError` if a filter names a field that the catalog lacks."""
        for tree in filter(None, map(self.filter_for, _CHOOSING)):
            for predicate in predicates_in(tree):
                if predicate.field != "id":
                    schema.field(predicate.field)

    @classmethod
    def of(cls, given: object) -> Self:
        """Return a rule as it is, or make one from a record."""
        if isinstance(given, cls):
            return given
        if not isinstance(given, Mapping) or given.get("id") is None:
            raise InputError(f'a rule must be an object with an "id", not {shown(given)}.')
        known = [each.name for each in fields(cls)]
        if unknown := [key for key in given if key not in known]:
            close = difflib.get_close_matches(str(unknown[0]), known, 1)
            hint = f" Did you mean {close[0]}?" if close else ""
            raise InputError(f"a rule has no key {shown(unknown[0])}.{hint}")
        return cls(**{key: value for key, value in given.items() if value is not None})

    def to_record(self) -> dict[str, Any]:
        """Return the form that `of` reads, without the keys that have their defaults."""
        given = {each.name: (getattr(self, each.name), each.default) for each in fields(self)}
        record = {name: own for name, (own, usual) in given.items() if own not in (usual, {})}
        for name in record.keys() & {"start", "end"}:
            moment = datetime.fromtimestamp(getattr(self, name), UTC)
            record |= {name: moment.isoformat().replace("+00:00", "Z")}
        return record


def _ids(name: str, given: Any) -> tuple[str, ...]:
    ids = tuple(dict.fromkeys(numbered(f"{name}'s id", given, parse_id)))
    limits.at_most(f"a rule's {name}", len(ids), limits.RULE_PRODUCTS, "products")
    return ids


def _chosen(name: str, given: object) -> str | tuple[str, ...]:
    if isinstance(given, str):
        return given if filter_text.parse(given) else ()
    return _ids(name, given)


def _places(given: object) -> dict[str, int]:
    if not isinstance(given, Mapping):
        return {id_: place for place, id_ in enumerate(_ids("pin", given), 1)}
    places = (limits.whole_number("a pin's place", n, 1, limits.HITS) for n in given.values())
    return dict(zip(_ids("pin", list(given)), places, strict=False))
