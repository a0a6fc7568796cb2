"""Interprets the rows of a click log, in our own schema, UBI's, Metarank's or a shop's own."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from solar_stream.errors import InputError, shown
from solar_stream.formats import cells, columns, dialects
from solar_stream.formats.layout import Layout
from solar_stream.formats.reading import LeftOut
from solar_stream.records import Event, Query, parse_query, parse_time

_TERMS = ("search_term", "search_terms", "search_keyword", "keyword", "keywords", "search", "term")
_QUERY = ("query", "search_query", "user_query", "query_text", *_TERMS, "q")
_SEVERAL = ("products", "product_ids", "item_ids", "skus")
_PRODUCT = (*_SEVERAL, "product_id", "item_id", "sku", "product_sku", "variant_sku", "object_id")
_CLICKS = ("clicks", "click_count", "clicked", "is_clicked", "click", "items_clicked_in_list")
_USUAL: dict[str, Sequence[str]] = {
    "query": _QUERY,
    "product": (*_PRODUCT, "variant_id", "handle", "product", "item", "doc_id"),
    "time": ("time", "timestamp", "event_time", "event_timestamp", "created_at", "ts", "date"),
    "weight": ("weight", *_CLICKS, "count", "event_count"),
    "action": ("action", "action_name", "event_type", "event_name", "event", "type"),
    "query_id": ("query_id", "search_id", "ranking_id", "ranking"),
}
# Reports with a row for each query and product may count these beside the clicks.
_TOTALS = {
    "add_to_cart": ("add_to_carts", "carts", "added_to_cart", "items_added_to_cart"),
    "purchase": ("purchases", "orders", "purchased", "items_purchased"),
}
_OURS = {"query", "products", "weight", "time", "source", "seq"}
_WEIGHTS = {"click": 1.0, "addtocart": 3.0, "purchase": 5.0}
_SYNONYMS = {
    "click": r"(item|product|result|search|searchresult)?click(ed|through)?|tap|selectitem",
    "addtocart": r"(add(ed)?(to)?)?(cart|basket)|productadded",
    "purchase": r"purchased?|order(completed)?|buy|conversion|transaction",
}
_OTHER_ACTIONS = re.compile(r"impression|view|search|query|hover|cart|click")
_NO_VALUE = ("NULL", "\\N", "(not set)")  # As databases and Google Analytics write it.


class Mapped(NamedTuple):
    """How to read rows that have certain names: their dialect, and the column for each role."""

    dialect: str
    roles: dict[str, str]


class LoggedQuery(NamedTuple):
    """A logged search, which clicks may refer to by its id."""

    id: str
    query: Query
    time: float | None


class Orphan(NamedTuple):
    """A click that has only the id of its query."""

    query_id: str
    products: Sequence[str]
    weight: float
    time: float | None

    def joined(self, query: Query) -> Event:
        """Return the event that this click makes with its query."""
        return Event(query, self.products, weight=self.weight, time=self.time)


class ClickRows:
    """Turns the rows of a click log into events and searches.

    The rows of one file or topic may differ in their keys, so the roles are mapped for each set of
    keys separately.
    """

    def __init__(self, layout: Layout) -> None:
        if unknown := layout.columns.keys() - _USUAL.keys():
            raise InputError(f"an event has no {shown(min(unknown))}, only {', '.join(_USUAL)}.")
        self._layout = layout
        self.decimal: str | None = layout.decimal or "."
        self._weights = _WEIGHTS | {columns.bare(a): w for a, w in layout.weights.items()}
        self.mapped = lru_cache(maxsize=256)(self._mapped)
        self._weight_of = lru_cache(maxsize=256)(self._weight_of_action)
        self._has_actions = True
        self.skus = False
        """Whether the last click named its products by SKU."""

    def _mapped(self, names: tuple[str, ...]) -> Mapped:
        usual = {**_USUAL, **_TOTALS}
        roles = {role: name for role in usual if (name := columns.find(names, usual[role]))}
        # In a log, `id` is the row's own. In a report, it is the product's.
        if roles.keys().isdisjoint({"product", "action", "query_id"}) and (
            "weight" in roles or "time" not in roles
        ):
            roles |= {"product": name} if (name := columns.find(names, ["id"])) else {}
        known = ((name, each(set(names), roles)) for name, each in dialects.CLICK_LOGS.items())
        dialect, roles = next(((n, r) for n, r in known if r is not None), ("", roles))
        taken = {columns.bare(path) for path in self._layout.columns.values()}
        free = {role: name for role, name in roles.items() if columns.bare(name) not in taken}
        return Mapped(dialect, free | dict(self._layout.columns))

    def look_at(self, sample: Iterable[dict[str, Any]]) -> None:
        """Decide from a sample whether a file's action column really holds actions.

        A column called `type` is as likely to hold the kind of product, and our own records may
        have any other keys.
        """
        self._has_actions = True
        for row in sample:
            dialect, roles = self.mapped(tuple(row))
            if isinstance(action := _get(row, roles, "action"), str):
                plain = roles["action"].lower() != "type" and "products" not in row
                named = dialect or plain or "action" in self._layout.columns
                known = self._weight_of(action[:100]) is not None
                self._has_actions = bool(named or known or _OTHER_ACTIONS.search(action.lower()))
                if self._has_actions:
                    return

    def roles(self, names: tuple[str, ...]) -> dict[str, str]:
        """Return the column for each role, without an action column that `look_at` ruled out."""
        roles = self.mapped(names).roles
        return roles if self._has_actions else {r: n for r, n in roles.items() if r != "action"}

    def _weight_of_action(self, given: str) -> float | None:
        action = columns.bare(given)
        usual = next((name for name, form in _SYNONYMS.items() if re.fullmatch(form, action)), "")
        return self._weights.get(action, self._weights.get(usual))

    def score(self, names: Sequence[str]) -> int:
        """Count the roles that these names fill.

        It is 0 unless they include two of a query, a product and a query's id.
        """
        roles = self.mapped(tuple(names)).roles
        found = {role for role, path in roles.items() if columns.start(names, path)}
        return len(found) if len(found & {"query", "product", "query_id"}) > 1 else 0

    def search(self, row: dict[str, Any]) -> LoggedQuery | None:
        """Return the search that a row records, or None unless it has a query and a query's id."""
        roles = self.mapped(tuple(row)).roles
        if "query_id" not in roles or (query := self.query(row, roles)) is None:
            return None
        id_ = self._query_id(row, roles)
        return None if id_ is None else LoggedQuery(id_, query, self._time(row, roles))

    def click(self, row: dict[str, Any], header: Sequence[str] | None = None) -> Event | Orphan:
        """Return a row's click: an Event, or an Orphan if it has only its query's id.

        Raises LeftOut if the row is not a click. With a header, a name that the row lacks is a
        blank cell.
        """
        if header is None and not self._layout.columns and _is_ours(row):
            self.skus = False
            return Event.from_record(row)
        roles = self.roles(tuple(header or row))
        self.skus = "sku" in roles.get("product", "").lower()
        weight, is_log = self._weight(row, roles), "action" in roles
        query, products = self.query(row, roles), self.products(row, roles)
        if not products:
            if is_log or "query_id" in roles:
                raise LeftOut("rows with no product, such as searches")
            raise InputError(_missing("product", roles))
        time = self._time(row, roles)
        if query is not None:
            ours = {"query", "products", "source", "seq"} <= row.keys() and not header
            named = {"source": row["source"], "seq": row["seq"]} if ours else {}
            return Event(query, products, weight=weight, time=time, **named)
        if (query_id := self._query_id(row, roles)) is not None:
            checked = Event("?", products, weight=weight, time=time)
            return Orphan(query_id, checked.products, weight, time)
        if is_log or "query_id" in roles or _get(row, roles, "query") in _NO_VALUE:
            raise LeftOut("clicks that did not come from a search")
        raise InputError(_missing("query", roles))

    def query(self, row: dict[str, Any], roles: dict[str, str]) -> Query | None:
        """Return a row's query, or None if it is missing or blank."""
        value = _get(row, roles, "query")
        if value is None and roles.get("query") == "fields.query":
            value = next(filter(None, (columns.value_at(row, f"fields.{n}") for n in _QUERY)), None)
        if type(value) in (int, float):  # Someone has searched for 1984.
            value = str(value)
        if isinstance(value, str) and (not value.strip() or value in _NO_VALUE):
            return None
        return None if value is None else parse_query(value)

    def products(self, row: dict[str, Any], roles: dict[str, str]) -> list[str]:
        """Return the product ids that a row names."""
        value = _get(row, roles, "product")
        if isinstance(value, str) and columns.find([roles["product"]], _SEVERAL):
            value = cells.split(value)
        items = value if isinstance(value, list) else [] if value in (None, "") else [value]
        ids = (_within(item) if isinstance(item, dict) else item for item in items)
        return list(map(cells.identifier, ids))

    def _query_id(self, row: dict[str, Any], roles: dict[str, str]) -> str | None:
        value = _get(row, roles, "query_id")
        return None if value in (None, "", *_NO_VALUE) else cells.identifier(value)

    def _time(self, row: dict[str, Any], roles: dict[str, str]) -> float | None:
        if (value := _get(row, roles, "time")) in (None, "", *_NO_VALUE):
            return None
        if isinstance(value, str) and value[2:3] == ":" and (day := columns.value_at(row, "date")):
            value = f"{str(day).removesuffix('T00:00:00')} {value}"
        return parse_time(cells.moment(value, self._layout.time_format))

    def _weight(self, row: dict[str, Any], roles: dict[str, str]) -> float:
        def count(role: str) -> Any:
            value = _get(row, roles, role)
            if isinstance(value, str) and value.lower() in ("true", "false", "yes", "no"):
                return value.lower() in ("true", "yes")
            return cells.number(roles.get(role, role), value, self.decimal)

        action = _get(row, roles, "action") if "action" in roles else "click"
        if action in (None, ""):
            raise LeftOut("rows with no action")
        if not (each := self._weight_of(str(action)[:100])):
            raise LeftOut(f"rows with the action {shown(action, 40)}, which has no --weight")
        totals = [(count(r) or 0) * self._weights[columns.bare(r)] for r in _TOTALS if r in roles]
        if (clicks := count("weight")) is None:  # A blank count is 0; a blank weight is 1.
            counted = totals or roles.get("weight", "weight").lower() != "weight"
            clicks = 0 if counted and "action" not in roles else 1
        if not (weight := clicks * each + sum(totals)):
            raise LeftOut("rows with no click")
        return float(weight)


def _is_ours(row: dict[str, Any]) -> bool:
    """Return whether a row is already an event record of ours, and needs no conversion."""
    return (
        _OURS.issuperset(row)
        and isinstance(row.get("query"), str | dict)
        and type(row.get("products")) is list
        and not any(type(id_) in (float, dict) for id_ in row["products"])
        and not isinstance(row.get("weight"), str)
        and "time" not in row
    )


def _get(row: dict[str, Any], roles: dict[str, str], role: str) -> Any:
    return columns.value_at(row, roles[role]) if role in roles else None


def _within(item: dict[str, Any]) -> Any:
    return item.get(columns.find(item, ("id", *_PRODUCT)) or "id")


def _missing(role: str, roles: dict[str, str]) -> str:
    if role in roles:
        return f"the {role} is missing from {shown(roles[role])}."
    return f"no key is known to hold the {role}. Name it, as in --column {role}=PATH."
