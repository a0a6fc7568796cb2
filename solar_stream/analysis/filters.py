"""What a filter can say, as a tree. `filter_text` reads one from text."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, TypeAlias

from solar_stream import limits
from solar_stream.errors import InputError, shown


@dataclass(frozen=True, slots=True, kw_only=True)
class Range:
    """A filter on a number: greater than, at least, less than or at most the bounds that are given.

    >>> [hit.title for hit in store.search("trail", filters={"price": Range(lt=70)}).hits]
    ['Trail shoe']
    """

    gt: float | None = None
    gte: float | None = None
    lt: float | None = None
    lte: float | None = None

    def __post_init__(self) -> None:
        bounds = [bound for bound in (self.gt, self.gte, self.lt, self.lte) if bound is not None]
        if not bounds or not all(_is_number(bound) for bound in bounds):
            raise InputError(f"a range needs a bound, and its bounds must be numbers: {self}.")


Scalar: TypeAlias = str | float | bool
Condition: TypeAlias = Scalar | Sequence[Scalar] | Range


class Predicate(NamedTuple):
    """A filter on one field. If the field holds a list, one item that passes is enough."""

    field: str
    kind: Literal["one of", "range", "exists", "under"]
    operand: Any = None
    """A list of values, a `Range`, nothing, or a category's path."""


class Joined(NamedTuple):
    """A filter that is made of others. "not" has just one."""

    kind: Literal["and", "or", "not"]
    parts: Sequence["Filter"]


Filter: TypeAlias = Predicate | Joined


def _is_number(value: object) -> bool:
    if isinstance(value, float):
        return math.isfinite(value)
    return isinstance(value, int) and not isinstance(value, bool) and abs(value) < 2**63


def is_text(value: object) -> bool:
    """Whether the value is a string that UTF-8 can encode, which rules out lone surrogates."""
    return isinstance(value, str) and (
        value.isascii() or value == value.encode(errors="replace").decode()
    )


def values_of(condition: Condition) -> Sequence[Any]:
    """Return the values of an "equal" or "one of" condition as a list."""
    return list(condition) if isinstance(condition, list | tuple | set) else [condition]


def check_filters(filters: Mapping[str, Condition]) -> None:
    """Raise `InputError` if the filters are malformed or too large. The schema is not used."""
    if not isinstance(filters, dict | Mapping):
        raise InputError(f"filters must map fields to conditions, not {shown(filters)}.")
    limits.at_most("the request", len(filters), limits.FILTERS, "filters")
    for name, condition in filters.items():
        values = [] if isinstance(condition, Range) else values_of(condition)
        limits.at_most(f"the filter on {shown(name)}", len(values), limits.BATCH, "values")
        for value in values:
            if not (is_text(value) or isinstance(value, bool) or _is_number(value)):
                raise InputError(
                    f"the filter on {shown(name)} takes text, a number, a boolean, a list of them "
                    f"or a Range, not {shown(value)}."
                )


def predicates_of(filters: Mapping[str, Condition]) -> list[Filter]:
    return [
        Predicate(name, "range", c)
        if isinstance(c, Range)
        else Predicate(name, "one of", values_of(c))
        for name, c in filters.items()
    ]


def predicates_in(tree: Filter, *, negated: bool = True) -> list[Predicate]:
    """Return the leaves of a filter. Without `negated`, leave out those under a "not"."""
    if isinstance(tree, Predicate):
        return [tree]
    parts = tree.parts if negated or tree.kind != "not" else ()
    return [predicate for part in parts for predicate in predicates_in(part, negated=negated)]


def tidy_path(category: str) -> str:
    """Return a category's path with one space around each ">"."""
    return " > ".join(path_of(category))


def path_of(category: str) -> list[str]:
    """Return the levels of a category's path, such as "Food > Snacks"."""
    return [level.strip() for level in category.split(">") if level.strip()]
