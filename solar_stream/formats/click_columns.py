"""Decides which column of a click log holds what, from the columns' names."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from solar_stream.errors import InputError, shown
from solar_stream.formats import columns, dialects

_TERMS = ("search_term", "search_terms", "search_keyword", "keyword", "keywords", "search", "term")
QUERY = ("query", "search_query", "user_query", "query_text", *_TERMS, "q")
_LISTS = ("products", "product_ids", "item_ids", "skus")
PRODUCT = (*_LISTS, "product_id", "item_id", "sku", "product_sku", "variant_sku", "object_id")
_CLICKED = ("clicked_product_id", "clicked_item_id", "clicked_sku", "clicked_id", "clicked_product")
_CLICKED_LISTS = ("clicked_products", "clicked_items", "clicked_ids", "clicked_skus")
SEVERAL = (*_LISTS, *_CLICKED_LISTS, "clicked")
"""The names of a product column whose cells are lists."""
FLAGS = ("clicked", "is_clicked", "click", "was_clicked", "is_click", "has_click")
_CLICKS = ("clicks", "click_count", *FLAGS[:3], "items_clicked_in_list")
_PAGES = (
    *("query_response_hit_ids", "query_response_object_ids", "query_response_objects_ids"),
    *("shown_products", "shown_ids", "shown_skus", "result_ids", "result_skus", "hit_ids"),
)
_USERS = (
    *("user", "user_id", "customer_id", "shopper_id", "visitor_id", "user_pseudo_id", "client_id"),
    *("anonymous_id", "user_token", "distinct_id", "device_id", "cookie_id", "visitor"),
    *("session_id", "session", "visit_id"),
)
_ARMS = ("experiment_variant", "ab_variant", "test_variant", "ab_test_variant", "experiment_arm")
_GROUPS = ("experiment_group", "ab_group", "test_group", "ab_test_group", "ab_bucket", "arm")
_EXPERIMENTS = ("experiment", "experiment_id", "experiment_name", "ab_test", "ab_test_id")
_USUAL: dict[str, Sequence[str]] = {
    "query": QUERY,
    "product": (*PRODUCT, "variant_id", "handle", "product", "item", "doc_id"),
    "time": ("time", "timestamp", "event_time", "event_timestamp", "created_at", "ts", "date"),
    "weight": ("weight", *_CLICKS, "count", "event_count", *FLAGS[3:]),
    "action": ("action", "action_name", "event_type", "event_name", "event", "type"),
    "query_id": ("query_id", "search_id", "ranking_id", "ranking"),
    "shown": (*_PAGES, "shown", "results", "search_results", "hits"),
    "position": ("position", "rank", "pos", "ordinal", "result_position", "item_list_index"),
    "user": _USERS,
    "variant": (*_ARMS, *_GROUPS, "variant"),
}
TOTALS = {
    "add_to_cart": ("add_to_carts", "carts", "added_to_cart", "items_added_to_cart"),
    "purchase": ("purchases", "orders", "purchased", "items_purchased"),
}
"""What a row may count beside its clicks."""
_OTHER_TOTALS = {
    "add_to_cart": ("add_to_cart", "cart_adds", "cart_count", "carted", "is_carted"),
    "purchase": ("purchase", "purchase_count", "is_purchased", "conversions", "transactions"),
}
_VIEWS = ("impressions", "views")
_OUR_KEYS = {"query", "products", "weight", "time", "source", "seq"}
_OUR_KEYS |= {"shown", "action", "user", "variant", "searchid"}


class Mapped(NamedTuple):
    """How to read rows that have certain names."""

    dialect: str
    roles: dict[str, str]
    """The column for each role."""
    users: Sequence[str]
    """The columns that may name the shopper. The first that does so in a row counts."""
    sure: frozenset[str]
    """The roles whose column is more than a guess, so that a value that does not fit is an error.

    A column called `results` may hold a count, and one called `variant` a product's colour.
    """
    own: bool
    """Whether the rows are our own event records."""
    other_totals: frozenset[str]
    """Those of `TOTALS` whose column has a name that format 1 did not count."""

    def get(self, row: dict[str, Any], role: str) -> Any:
        """Return a row's value for a role, or None."""
        return columns.value_at(row, self.roles[role]) if role in self.roles else None

    def without(self, roles: frozenset[str]) -> "Mapped":
        """Return the mapping without some roles."""
        return self._replace(roles={r: name for r, name in self.roles.items() if r not in roles})


def checked(named: Mapping[str, str]) -> dict[str, str]:
    """Check the roles that a user has named columns for. `search_id` is `query_id` too."""
    named = {"query_id" if role == "search_id" else role: path for role, path in named.items()}
    if unknown := named.keys() - _USUAL.keys():
        raise InputError(f"an event has no {shown(min(unknown))}, only {', '.join(_USUAL)}.")
    return named


def views(names: Sequence[str], named: Mapping[str, str]) -> str | None:
    """Return the column that counts impressions, which marks a report that sums many searches."""
    return columns.find([name for name in names if name != named.get("shown")], _VIEWS)


def mapped(named: Mapping[str, str], names: tuple[str, ...]) -> Mapped:
    """Map rows with these names. `named` has the user's own choices, where "" is no column."""
    report = bool(views(names, named))
    usual = _usual_roles(names)
    known = ((name, each(set(names), usual)) for name, each in dialects.CLICK_LOGS.items())
    dialect, roles = next(((n, r) for n, r in known if r is not None), ("", usual))
    taken = {columns.bare(path) for path in named.values()}
    free = [name for name in names if columns.bare(name) not in taken]
    roles = {role: name for role, name in roles.items() if columns.bare(name) not in taken}
    if report:
        roles = {r: name for r, name in roles.items() if r not in ("user", "shown", "position")}
    roles = {role: path for role, path in (roles | dict(named)).items() if path}
    roles |= (other_totals := _other_totals(free, roles, report))
    if not ("position" in named or _lists_impressions(roles)):
        roles.pop("position", None)
    users = [roles["user"]] if "user" in roles else []
    if users and "user" not in named:
        users += filter(None, (columns.find(free, [name]) for name in _USERS))
    plain = set(map(columns.bare, names))
    marked = "products" in plain and {"shown", "searchid"} & plain
    own = not dialect and bool(plain <= _OUR_KEYS or marked)
    sure = set(named) | {r for r in _OUR_KEYS if own and _is_called(roles, r, r)}
    if roles.get("shown") and (dialect or columns.find([roles["shown"]], _PAGES)):
        sure.add("shown")
    if not _is_called(roles, "variant", "variant") or columns.find(names, _EXPERIMENTS):
        sure.add("variant")
    users = list(dict.fromkeys(users))
    return Mapped(dialect, roles, users, frozenset(sure), own, frozenset(other_totals))


def _usual_roles(names: Sequence[str]) -> dict[str, str]:
    usual = {**_USUAL, **TOTALS}
    roles = {role: name for role in usual if (name := columns.find(names, usual[role]))}
    # In a log, `id` is the row's own. In a report, it is the product's.
    if roles.keys().isdisjoint({"product", "action", "query_id"}) and (
        "weight" in roles or not ("time" in roles or _is_called(roles, "shown", "shown", *_PAGES))
    ):
        roles |= {"product": name} if (name := columns.find(names, ["id"])) else {}
    if "product" not in roles and (name := columns.find(names, (*_CLICKED, *_CLICKED_LISTS))):
        roles["product"] = name
    if "product" not in roles and "shown" in roles and _is_called(roles, "weight", "clicked"):
        roles["product"] = roles.pop("weight")  # Beside a page, it says which were clicked.
    return roles


def _other_totals(names: Sequence[str], roles: Mapping[str, str], report: bool) -> dict[str, str]:
    """Find counts of carts and purchases under vaguer names, in rows that hold counts anyway."""
    counts = _is_called(roles, "weight", *_CLICKS, *FLAGS) or (report and "weight" not in roles)
    if "action" in roles or not counts:
        return {}
    found = {r: columns.find(names, usual) for r, usual in _OTHER_TOTALS.items() if r not in roles}
    return {role: name for role, name in found.items() if name}


def _lists_impressions(roles: Mapping[str, str]) -> bool:
    """Return whether such rows can be the places on one search's page.

    In a table of counts, a `query_id` usually numbers a query's text, and not one search for it.
    """
    if not roles.keys() >= {"query_id", "product"}:
        return False
    if "action" in roles or _is_called(roles, "weight", *FLAGS):
        return True
    counts = roles.keys() & {"weight", *TOTALS} and not _is_called(roles, "weight", "weight")
    return bool(counts) and not _is_called(roles, "query_id", "query_id")


def _is_called(roles: Mapping[str, str], role: str, *usual: str) -> bool:
    return role in roles and bool(columns.find([roles[role]], usual))
