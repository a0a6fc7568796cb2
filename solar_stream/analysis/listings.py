"""Names a listing that has no query, so that its clicks can be counted as a query's are."""

from collections.abc import Sequence

from solar_stream.analysis.filters import Filter, Predicate, predicates_in, tidy_path
from solar_stream.util import field_names

MARK = "#browse:"
_LONGEST = 200


def is_listing(query: object) -> bool:
    return isinstance(query, str) and query.startswith(MARK)


def name_of(conditions: Sequence[Filter]) -> str:
    """Name a listing by its categories or, if it has none, by the other values that it selects. So
    a category page keeps its counts when a shopper narrows it by brand or price."""
    predicates = [
        predicate for each in conditions for predicate in predicates_in(each, negated=False)
    ]
    predicates = [predicate for predicate in predicates if predicate.kind in ("one of", "under")]
    predicates = [
        predicate for predicate in predicates if field_names.holds_categories(predicate.field)
    ] or predicates
    return " ".join([MARK, ", ".join(sorted({*map(_selected, predicates)}))]).strip()[:_LONGEST]


def _selected(predicate: Predicate) -> str:
    values = predicate.operand if predicate.kind == "one of" else [predicate.operand]
    return " or ".join(sorted(tidy_path(str(each)).casefold() for each in values))
