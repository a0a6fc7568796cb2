"""What a search can ask for, and what it returns."""

import copy
import html
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, TypeAlias, TypedDict

from solar_stream import limits
from solar_stream.analysis import filter_text
from solar_stream.analysis.filters import (
    Condition,
    Filter,
    Range,
    Scalar,
    check_filters,
    is_text,
    predicates_of,
)
from solar_stream.errors import InputError, numbered, shown
from solar_stream.records import parse_id, parse_query
from solar_stream.search.matchers import MATCHERS

MatchKind: TypeAlias = Literal[
    "words", "code", "synonym", "typo", "learnt", "rule", "filter", "none"
]

_SORT = re.compile(r"(.+?)(?::(asc|desc))?", re.DOTALL)
_SHARED_OPTIONS = frozenset(["matchers", "fields", "group_by", "strict", "prefix"])
_MOST_SHARED, _LONGEST_KEY = 256, 1_000
_shared: dict[str, "Request"] = {}


class Style(NamedTuple):
    """How highlights are written."""

    before: str = "<em>"
    after: str = "</em>"
    ellipsis: str = "…"
    escape: Callable[[str], str] = html.escape
    shaped: bool = False
    """Whether a list or an object keeps its shape, and is not joined into one text."""

    def marked(self, parts: Sequence[str]) -> str:
        """Join a text's parts, of which every second one is a match."""
        before, after, parts = self.before, self.after, list(map(self.escape, parts))
        parts[1::2] = [f"{before}{each}{after}" for each in parts[1::2]]
        return "".join(parts).replace(after + before, "")


class SearchOptions(TypedDict, total=False):
    """Keyword arguments of `Store.search`, `search_batch`, `related` and `evaluate`."""

    filters: Mapping[str, Condition]
    """For each field, a value to equal, a list to be one of, or a `Range`. All must hold."""
    where: str
    """A filter as text, such as "brand:Acme AND (price < 60 OR NOT stock:0)". It must hold too."""
    facets: Sequence[str]
    """The fields whose values to count over all matches."""
    facet_values: int
    """How many values to give for each facet. The default is 20."""
    facet_query: str
    """Give only those values of the facets that have words which start like these."""
    sort: str | Sequence[str]
    """Order the matches by fields, as in "price:asc", and leave out near misses."""
    offset: int
    """How many hits to skip, for numbered pages. Keep k the same from page to page."""
    page_token: str
    """The `next_page_token` of the page before."""
    prefix: bool
    """The shopper is still typing, so the last word may be unfinished."""
    highlight: Sequence[str]
    """The fields, or "title", to return as HTML with the matches in <em>."""
    snippets: Mapping[str, int]
    """The same for excerpts: each field, with the most words to return."""
    learning: bool
    """False ranks as if there were no events."""
    group_by: str | None
    """One hit for each value of this field. The default is "group"; None or "" shows all."""
    fields: Sequence[str] | None
    """Which fields to return. The default is all that the schema marks as returned."""
    ids: Sequence[str] | None
    """Rank these products, whether they match or not, and no others."""
    strict: bool
    """Return only products that match, which may be none. Otherwise near misses fill the page."""
    explain: bool
    """Give each hit's score from each matcher."""
    matchers: Sequence[str]
    """The matchers to use, if not all that are switched on. One alone gives its own scores."""
    m: int | None
    """Have SOLAR take this many buckets from every chunk. By default it probes only a few."""
    scoring: Literal["log", "paper"]
    """Sum log-probabilities over all chunks, or probabilities over the top m, as the paper does."""
    exhaustive: bool
    """Take no shortcut: each matcher scores every product, and walks every term."""
    beam: int | None
    """How many clusters a built matcher follows. A wider beam finds more, and takes longer."""
    track: bool
    """Log the page, and return a `search_id` for later events. The page may then explore. It is
    for `search`, `search_batch` and `browse` only."""
    user: str | None
    """Who a tracked search is for. It is stored only as a keyed hash."""
    variant: str | None
    """The arm of an experiment that a tracked search belongs to."""


@dataclass(slots=True)
class Request:
    """The options of one search, checked. `SearchOptions` says what each does."""

    k: int = 10
    filters: Mapping[str, Condition] = field(default_factory=dict)
    page_token: str = ""
    group_by: str | None = "group"
    fields: Sequence[str] | None = None
    ids: Sequence[str] | None = None
    explain: bool = False
    matchers: Sequence[str] = ()
    m: int | None = None
    scoring: str = "log"
    exhaustive: bool = False
    beam: int | None = None
    track: bool = False
    user: str | None = None
    variant: str | None = None
    strict: bool = False
    where: str = ""
    facets: Sequence[str] = ()
    facet_values: int = 20
    facet_query: str = ""
    sort: str | Sequence[str] = ()
    offset: int = 0
    prefix: bool = False
    highlight: Sequence[str] = ()
    snippets: Mapping[str, int] = field(default_factory=dict)
    learning: bool = True
    conditions: Sequence[Filter] = field(default=(), init=False)
    """All the filters that must hold."""
    order: Sequence[tuple[str, bool]] = field(default=(), init=False)
    """Each field of the sort, and whether it descends."""
    steered: bool = field(default=False, init=False)
    """Whether it needs more than the most relevant hits and their number."""
    literal_facets: bool = field(default=False, init=False)
    """Count whole values under all the filters, as InstantSearch expects."""
    style: Style = field(default=Style(), init=False)
    typist: str = field(default="", init=False)
    """Tells a shopper's keystrokes from others', if the search has no user. It is not stored."""

    is_usual: bool = field(default=False, init=False)
    """Whether it asks only for the first hits, as `search.fused` finds them."""

    @staticmethod
    def of(k: int, options: SearchOptions) -> "Request":
        """Return a request that must not be changed, as the commonest are shared."""
        if not _SHARED_OPTIONS.issuperset(options) or len(key := repr((k, options))) > _LONGEST_KEY:
            return Request(k, **options)
        if (request := _shared.get(key)) is None:
            if len(_shared) >= _MOST_SHARED:
                _shared.clear()
            Request(k, **options)  # What is refused may not be fit to copy.
            request = _shared[key] = Request(k, **copy.deepcopy(options))
        return request

    def __post_init__(self) -> None:
        limits.whole_number("k", self.k, 1, limits.HITS)
        if self.filters != {} or self.where != "":
            check_filters(self.filters)
            self.conditions = [*predicates_of(self.filters), *filter_text.parse(self.where)]
        if self.facets or self.sort or self.offset != 0 or self.facet_query:
            self._check_steering()
        if self.highlight or self.snippets or self.prefix is not False or self.learning is not True:
            self._check_display()
        for option, names in (("matchers", self.matchers), ("fields", self.fields or ())):
            if not isinstance(names, (list, tuple, set)):
                raise InputError(f"{option} must be a list of names, not {shown(names)}.")
        for name in (*self.filters, *(self.fields or ()), self.group_by or "", self.page_token):
            if not is_text(name):
                raise InputError(f"expected text, not {shown(name)}.")
        self.group_by = None if self.group_by == "" else self.group_by
        for name in self.matchers:
            if not isinstance(name, str) or name not in MATCHERS:
                raise InputError(f"there is no matcher {shown(name)}; use {', '.join(MATCHERS)}.")
        if self.ids is not None:
            self.ids = list(numbered("id", self.ids, parse_id))
            limits.at_most("the request", len(self.ids), limits.BATCH, "ids")
        if self.m is not None:
            limits.whole_number("m", self.m, 1, 2**20)
        if self.beam is not None:
            limits.whole_number("beam", self.beam, 1, limits.BEAM)
        if self.scoring not in ("log", "paper"):
            raise InputError(f"scoring must be log or paper, not {shown(self.scoring)}.")
        if self.scoring == "paper" and set(self.matchers) != {"solar"}:
            raise InputError("the paper's scoring is for the solar matcher alone; name it.")
        if self.strict is not False:
            self._check_strict()
        if self.track is not False or self.user is not None or self.variant is not None:
            self._check_tracking()
        shown_more = self.explain or self.highlight or self.snippets or self.page_token
        tuned = self.exhaustive or self.m or self.scoring != "log" or not self.learning
        self.is_usual = not (self.steered or shown_more or tuned) and self.ids is None

    def _check_steering(self) -> None:
        self.steered = True
        if isinstance(self.sort, str):
            self.sort = [self.sort] if self.sort else []
        self.facets = _names("facets", self.facets, limits.FACETS)
        self.sort = _names("sort", self.sort, limits.SORTS)
        limits.whole_number("the offset", self.offset, 0, limits.OFFSET)
        limits.whole_number("facet_values", self.facet_values, 1, limits.FACET_VALUES)
        if self.offset and self.page_token:
            raise InputError("give an offset or a page token, but not both.")
        if not is_text(self.facet_query) or (self.facet_query and not self.facets):
            raise InputError("facet_query takes text, and needs a facet to search within.")
        limits.at_most("facet_query", len(self.facet_query), limits.ID_BYTES, "characters")
        parts = filter(None, map(_SORT.fullmatch, self.sort))
        self.order = [(each[1], each[2] == "desc") for each in parts]
        if (self.facets or self.order) and self.matchers and "lexical" not in self.matchers:
            raise InputError("facets and sorting need the lexical matcher; name it too.")

    def _check_display(self) -> None:
        self.highlight = _names("highlight", self.highlight, limits.FACETS)
        if not isinstance(self.snippets, Mapping):
            raise InputError(f"snippets must map fields to lengths, not {shown(self.snippets)}.")
        for name in _names("snippets", list(self.snippets), limits.FACETS):
            limits.whole_number("a snippet's length", self.snippets[name], 1, limits.SNIPPET_WORDS)
        for name in ("prefix", "learning"):
            if not isinstance(value := getattr(self, name), bool):
                raise InputError(f"{name} must be true or false, not {shown(value)}.")
        if not self.learning and self.matchers and "lexical" not in self.matchers:
            raise InputError("a search with no learning needs the lexical matcher; name it too.")

    def _check_strict(self) -> None:
        if not isinstance(self.strict, bool):
            raise InputError(f"strict must be true or false, not {shown(self.strict)}.")
        if self.matchers and "lexical" not in self.matchers:
            raise InputError("a strict search needs the lexical matcher; name it too.")

    def _check_tracking(self) -> None:
        if not isinstance(self.track, bool):
            raise InputError(f"track must be true or false, not {shown(self.track)}.")
        for name in ("user", "variant"):
            value = getattr(self, name)
            value = None if value in (None, "") else parse_id(value, f"the {name}")
            # Ignoring it would let a shop that forgot `track` believe that it was logging pages.
            if value and not self.track:
                raise InputError(f"only a tracked search has a {name}; ask for track too.")
            setattr(self, name, value)

    def refuse(self, call: str, *options: str) -> None:
        """Raise `InputError` if this asks for options that mean nothing to a call."""
        for name in options:
            if getattr(self, name) not in (None, False, (), []):
                raise InputError(f"{call} does not take {name}.")

    def refuse_tracking(self, call: str) -> None:
        """Raise `InputError` if this asks to track a call that shows no page for a query."""
        if self.track:
            raise InputError(f"only a search can be tracked, and {call} cannot.")


def parse_prefix(prefix: object, k: int) -> str:
    """Check the arguments of `suggest`, and return the text."""
    limits.whole_number("k", k, 1, limits.SUGGESTIONS)
    if not isinstance(typed := parse_query(prefix), str):
        raise InputError("only text can be completed.")
    return typed


def _names(option: str, given: object, most: int) -> list[str]:
    if not (isinstance(given, list | tuple) and all(is_text(each) and each for each in given)):
        raise InputError(f"{option} must be a list of names, not {shown(given)}.")
    limits.at_most(option, len(given), most, "fields")
    return list(dict.fromkeys(given))


@dataclass(frozen=True, slots=True)
class FacetValue:
    """One value of a facet, and how many matches have it. With `group_by`, those are groups."""

    value: Scalar
    count: int


@dataclass(frozen=True, slots=True)
class Suggestion:
    """A query that has matches, and whether it comes from "shoppers" or from the "catalog"."""

    query: str
    source: Literal["shoppers", "catalog"]


@dataclass(slots=True)  # Frozen, it would take five times as long to make.
class Hit:
    """One product in a result. A higher score is better, but only within one query."""

    id: str
    score: float
    title: str
    fields: Mapping[str, Any]
    explanation: Mapping[str, float] = field(default_factory=dict)
    """With `explain`: each matcher's score under its name, and what else the ranker saw."""
    match: MatchKind = field(default="none", compare=False)
    """How it matches: by the query's "words", as a "code", by way of a "synonym" or a corrected
    "typo", by what was "learnt", by a "rule" that pins it, or in a listing by its "filter". A hit
    with "none" only fills the page."""
    highlights: Mapping[str, str] = field(default_factory=dict, compare=False)
    """With `highlight`: each field as HTML. The items of a list have commas between them."""
    snippets: Mapping[str, str] = field(default_factory=dict, compare=False)


@dataclass(slots=True)
class SearchResult:
    """One page of hits."""

    hits: Sequence[Hit]
    """Best first. Equal scores are in order of id, or in the order of the request's `ids`."""
    chunks_answered: int
    """How many of the K chunks took part."""
    next_page_token: str = ""
    """Empty when it is known that no more hits follow."""
    search_id: str = ""
    """With `track`: what an event can give in place of the query and the page. A blank query has
    none."""
    total: int = field(default=0, compare=False)
    """How many products match and pass the filters, on all pages. A group counts once."""
    corrections: Mapping[str, str] = field(default_factory=dict, compare=False)
    """Each word that was taken for a typo, with the word that was searched for."""
    facets: Mapping[str, Sequence[FacetValue]] = field(default_factory=dict, compare=False)
    """Each facet's commonest values, and then in order of value."""
    ranges: Mapping[str, Range] = field(default_factory=dict, compare=False)
    """For each facet of numbers, the least as `gte` and the greatest as `lte`."""
    rules: Sequence[str] = field(default=(), compare=False)
    """The ids of the rules that applied."""
    redirect: str = field(default="", compare=False)
    """Where a rule says to send the shopper."""
    variant: str = field(default="", compare=False)
    """The arm of an experiment that a tracked search belongs to."""
    notice: str = field(default="", compare=False)
    """Advice for the developer, such as why there are no hits."""
