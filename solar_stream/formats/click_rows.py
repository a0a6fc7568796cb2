"""Interprets the rows of a click log, in our own schema, UBI's, Metarank's or a shop's own."""

from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache, partial
from typing import Any, NamedTuple

from solar_stream.errors import InputError, shown
from solar_stream.formats import cells, click_columns, columns, page_cells, shoppers
from solar_stream.formats.actions import Actions, Done
from solar_stream.formats.click_columns import QUERY, SEVERAL, Mapped
from solar_stream.formats.dialects import ubi
from solar_stream.formats.layout import Layout
from solar_stream.formats.logged import TRACKED, Logged, LoggedQuery, Orphan
from solar_stream.formats.reading import LeftOut
from solar_stream.records import Event, Query, parse_query, parse_time
from solar_stream.util import pseudonyms

_PLAIN = {"query", "products", "weight", "time", "source", "seq"}
_BLANK = (None, "", *cells.NO_VALUE)
_SEVERAL = set(map(columns.bare, SEVERAL))


class _Page(NamedTuple):
    """The products that a row says were shown. With no position, they are the whole page."""

    ids: list[str] | None = None
    position: int | None = None


class ClickRows:
    """Turns the rows of a click log into events, searches and clicks.

    The rows of one file or topic may differ in their keys, so the roles are mapped for each set of
    keys separately. With a `secret`, each user's id is hashed as soon as it is read.
    """

    def __init__(self, layout: Layout, secret: bytes | None = None) -> None:
        self._layout, self._secret = layout, secret
        self.named = click_columns.checked(layout.columns)
        chosen = any(columns.bare(ubi.KIND) in columns.bare(each) for each in layout.where)
        self._checks_kind = not chosen and "product" not in self.named
        self.actions = Actions(layout.weights)
        self.actions.decimal = layout.decimal or "."
        self.mapped: Callable[[tuple[str, ...]], Mapped]
        self.mapped = lru_cache(maxsize=256)(partial(click_columns.mapped, self.named))
        self.confirmed = lru_cache(maxsize=256)(self._confirmed)
        self._ruled_out = self._ruled_in = frozenset[str]()
        # The rows of one search repeat its time and its user.
        self._seconds = lru_cache(maxsize=64, typed=True)(self._parse_time)
        self._pseudonym = lru_cache(maxsize=1_024)(partial(pseudonyms.of, secret=secret or b""))
        self.has_page: Callable[[str], bool] | None = None
        """Says whether the search with an id needs no more impressions. Those are then not parsed,
        which saves most of the time that a log of them takes."""
        self.skus = False
        """Whether the last row named its products by SKU."""

    def look_at(self, sample: Iterable[dict[str, Any]]) -> None:
        """Decide from a sample of a file whether its columns hold what their names suggest.

        A column called `type` is as likely to hold the kind of product, and our own records may
        have any other keys.
        """
        fits: dict[str, set[bool]] = {"action": set(), "shown": set(), "variant": set()}
        for row in sample:
            mapped = self.mapped(tuple(row))
            if True not in fits["action"] and isinstance(action := mapped.get(row, "action"), str):
                plain = mapped.roles["action"].lower() != "type" and "products" not in row
                named = mapped.dialect or plain or "action" in self.named
                fits["action"].add(bool(named or self.actions.is_one(action)))
            for role, test in (("shown", page_cells.is_list), ("variant", shoppers.is_arm)):
                if (value := mapped.get(row, role)) not in _BLANK:
                    fits[role].add(role in mapped.sure or test(value))
        ruled_out = {role for role, found in fits.items() if found == {False}}
        self._ruled_out = frozenset(
            ruled_out | ({"variant"} if False in fits["variant"] else set())
        )
        self._ruled_in = frozenset({"shown"} if True in fits["shown"] else ())
        self.confirmed.cache_clear()

    def _confirmed(self, names: tuple[str, ...], is_header: bool) -> Mapped:
        """Return the mapping, as `look_at` has corrected it."""
        mapped = self.mapped(names)
        mapped = mapped.without(self._ruled_out - (mapped.sure - {"action"}))
        return mapped._replace(sure=mapped.sure | self._ruled_in) if is_header else mapped

    def score(self, names: Sequence[str]) -> int:
        """Count the roles that these names fill.

        It is 0 unless they include two of a query, a query's id, and a product or a page.
        """
        roles = self.mapped(tuple(names)).roles
        found = {role for role, path in roles.items() if columns.start(names, path)}
        enough = len(found & {"query", "query_id"}) + bool(found & {"product", "shown"}) > 1
        return len(found) if enough else 0

    def _mapping(self, row: dict[str, Any], header: tuple[str, ...] | None) -> Mapped:
        """Map a row. With a header, a name that the row lacks is a blank cell.

        But a table may hold searches in other columns than its clicks, as Metarank's does.
        """
        if not header:
            return self.confirmed(tuple(row), False)
        mapped = self.confirmed(header, True)
        if len(row) < len(header) and "query_id" in mapped.roles:
            its_own = self.confirmed(tuple(row), True)
            pairs = [(its_own.roles.get(r), mapped.roles.get(r)) for r in ("query", "query_id")]
            if all(own for own, _ in pairs) and any(own != usual for own, usual in pairs):
                return its_own
        return mapped

    def search(
        self, row: dict[str, Any], header: tuple[str, ...] | None = None
    ) -> LoggedQuery | None:
        """Return what a row says about the search whose id it has, or None if it adds nothing."""
        mapped = self._mapping(row, header)
        if "query_id" not in mapped.roles:
            return None
        query, page, done = self.query(row, mapped.roles), _Page(), Done()
        try:
            if "position" in mapped.roles or mapped.roles.keys() >= {"action", "product"}:
                done = self.actions.of(row, mapped)
            if query is None and self._is_spare(row, mapped, done):
                return None
            page = self._page(row, mapped, done, bool(header))
        except InputError:  # Other rows' clicks still need the query.
            self.has_page = None  # So that `read` parses every row, and reports this one.
        if query is None and page.ids is None:
            return None
        search = self._search(row, mapped, query, page, done)
        return search if search.id else None

    def read(self, row: dict[str, Any], header: tuple[str, ...] | None = None) -> Logged:
        """Return all that a row holds. Raises LeftOut if that is nothing."""
        if header is None and not self.named and _is_plain(row):
            self.skus, event = False, Event.from_record(row)
            return Logged([event], worth=event.weight)
        mapped = self._mapping(row, header)
        roles, done = mapped.roles, self.actions.of(row, mapped)
        if self._is_spare(row, mapped, done):
            return Logged()
        page = self._page(row, mapped, done, bool(header))
        has_more = done.actions or page.ids is not None
        query = self.query(row, roles) if has_more or "query_id" in roles else None
        if not has_more and query is None:
            raise LeftOut(done.reason)
        products = self._chosen(row, mapped, page.ids) if done.actions else []
        unwanted = self._unwanted(row, mapped.roles) if done.actions and not products else ""
        reason = done.reason or unwanted or "rows with no product, such as searches"
        is_log = "action" in roles or "query_id" in roles or bool(unwanted)
        if not (products or page.ids is not None or (query is not None and "query_id" in roles)):
            raise LeftOut(reason) if is_log else InputError(_missing("product", roles))
        search = self._search(row, mapped, query, page, done)
        if search.id:
            clicks = self._clicks(row, mapped, search, products, done, bool(header))
            return Logged((), search, clicks, done.worth or None, reason)
        if search.position is not None:
            search = search.without_page()
        if not products and (search.shown is None or query is None):
            raise LeftOut(reason)
        if query is None:
            if is_log or mapped.get(row, "query") in cells.NO_VALUE:
                raise LeftOut("clicks that did not come from a search")
            raise InputError(_missing("query", roles))
        clicks = self._clicks(row, mapped, search, products, done, bool(header))
        return Logged([click.joined(query) for click in clicks], worth=done.worth or None)

    def _is_spare(self, row: dict[str, Any], mapped: Mapped, done: Done) -> bool:
        """Return whether a row is an impression of a page that is already known."""
        if not (self.has_page and done.passed_over) or "shown" in mapped.roles:
            return False
        # An id that may not be valid Unicode is left to the full parsing, which checks it.
        id_ = mapped.get(row, "query_id")
        return type(id_) in (str, int) and str(id_).isprintable() and self.has_page(str(id_))

    def _search(
        self,
        row: dict[str, Any],
        mapped: Mapped,
        query: Query | None,
        page: _Page,
        done: Done,
    ) -> LoggedQuery:
        """Return a row's search. Its id is "" if the row has none."""
        roles, time = mapped.roles, self._time(row, mapped)
        self.skus = "sku" in (roles.get("product") or roles.get("shown", "")).lower()
        user = shoppers.user(row, mapped) if mapped.users else None
        if user and self._secret is not None:
            user = self._pseudonym(user)
        variant = shoppers.variant(row, mapped) if "variant" in roles else None
        if (value := mapped.get(row, "query_id")) in _BLANK:
            return LoggedQuery("", query, time, user, variant, *page)
        id_, name = cells.identifier(value), columns.bare(roles["query_id"])
        kept = name == "searchid" and (mapped.own or bool(TRACKED.fullmatch(id_)))
        single = bool(mapped.dialect) or name in ("searchid", "rankingid") or "position" in roles
        (ids, position), passed = page, done.passed_over
        if query is None and ids is not None and position is None and not mapped.own:
            position, passed = 1, True  # It must wait for its query, as single impressions do.
        return LoggedQuery(id_, query, time, user, variant, ids, position, passed, kept, single)

    def _page(self, row: dict[str, Any], mapped: Mapped, done: Done, is_cell: bool) -> _Page:
        roles = mapped.roles
        if "shown" in roles and (ids := page_cells.listed(row, mapped, is_cell)) is not None:
            return _Page(ids)
        position = None
        if "position" in roles and (done.actions or done.passed_over):
            position = page_cells.position(row, mapped)
        if position is None and not (done.passed_over and "action" in roles):
            return _Page()
        ids = self.products(row, roles)
        # Without a position, one product is a single impression, and several are a page.
        return _Page(ids, position) if len(ids) > (position is None) else _Page()

    def _chosen(self, row: dict[str, Any], mapped: Mapped, page: list[str] | None) -> list[str]:
        if columns.bare(mapped.roles.get("product", "")) != "clicked" or "product" in self.named:
            return self.products(row, mapped.roles)
        if isinstance(mapped.get(row, "product"), bool):  # It may be a flag after all.
            return []
        return [id_ for id_ in self.products(row, mapped.roles) if id_ in (page or ())]

    def _clicks(
        self,
        row: dict[str, Any],
        mapped: Mapped,
        search: LoggedQuery,
        products: list[str],
        done: Done,
        is_cell: bool,
    ) -> list[Orphan]:
        """Return a row's clicks, one for each action.

        A row that has a seq, or a page that no id links to, makes only one, as a second would be a
        duplicate or another viewing of the page.
        """
        more: dict[str, Any] = {}
        if search.shown is not None and search.position is None and (mapped.own or not search.id):
            more["shown"] = search.shown
        numbered = "seq" in row and "source" in row and not is_cell
        if numbered and (mapped.own or row.keys() >= {"query", "products"}):
            more |= {"source": row["source"], "seq": row["seq"]}
        if products:
            actions = [done.as_one()] if more else done.actions
        else:
            actions = [("click", 1.0)] if "shown" in more else []
        id_, _, time, user, variant = search[:5]
        return [
            Orphan(id_, products, weight, time, action, user, variant, search.kept, more)
            for action, weight in actions
        ]

    def query(self, row: dict[str, Any], roles: dict[str, str]) -> Query | None:
        """Return a row's query, or None if it is missing or blank."""
        value = columns.value_at(row, roles["query"]) if "query" in roles else None
        if value is None and roles.get("query") == "fields.query":
            value = next(filter(None, (columns.value_at(row, f"fields.{n}") for n in QUERY)), None)
        if type(value) in (int, float):  # Someone has searched for 1984.
            value = str(value)
        if isinstance(value, str) and (not value.strip() or value in cells.NO_VALUE):
            return None
        return None if value is None else parse_query(value)

    def products(self, row: dict[str, Any], roles: dict[str, str]) -> list[str]:
        """Return the product ids that a row names."""
        value = columns.value_at(row, roles["product"]) if "product" in roles else None
        if value is not None and self._unwanted(row, roles):
            return []
        if isinstance(value, str) and columns.bare(roles["product"]) in _SEVERAL:
            value = cells.split(value)
        items = value if isinstance(value, list) else [] if value in (None, "") else [value]
        return page_cells.ids(items)

    def _unwanted(self, row: dict[str, Any], roles: dict[str, str]) -> str:
        """Say what such rows are, if what this one names in a product's place is none."""
        value = row.get(path := roles.get("product", ""))
        if isinstance(value, str) and value.startswith("(") and value in cells.NO_VALUE:
            return f"rows whose product is {value}"
        if path == ubi.PRODUCT and self._checks_kind and (kind := ubi.other_kind(row)):
            return f"events whose object_id_type is {shown(kind)}"
        return ""

    def _time(self, row: dict[str, Any], mapped: Mapped) -> float | None:
        if (value := mapped.get(row, "time")) in _BLANK:
            return None
        if isinstance(value, str) and value[2:3] == ":" and (day := columns.value_at(row, "date")):
            value = f"{str(day).removesuffix('T00:00:00')} {value}"
        return self._seconds(value) if isinstance(value, str | int) else self._parse_time(value)

    def _parse_time(self, value: object) -> float | None:
        return parse_time(cells.moment(value, self._layout.time_format))


def _is_plain(row: dict[str, Any]) -> bool:
    """Return whether a row is a plain event record of ours, which needs no conversion."""
    return (
        _PLAIN.issuperset(row)
        and isinstance(row.get("query"), str | dict)
        and type(row.get("products")) is list
        and not any(type(id_) in (float, dict) for id_ in row["products"])
        and not isinstance(row.get("weight"), str)
        and "time" not in row
    )


def _missing(role: str, roles: dict[str, str]) -> str:
    if role in roles:
        return f"the {role} is missing from {shown(roles[role])}."
    return f"no key is known to hold the {role}. Name it, as in --column {role}=PATH."
