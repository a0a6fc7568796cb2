"""What a search can ask for, and what it returns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias, TypedDict

from solar_stream import limits
from solar_stream.errors import InputError, numbered, shown
from solar_stream.records import parse_id
from solar_stream.search.filters import Condition, check_filters, is_text
from solar_stream.search.matchers import MATCHERS

MatchKind: TypeAlias = Literal["words", "code", "synonym", "typo", "learnt", "none"]


class SearchOptions(TypedDict, total=False):
    """Keyword arguments of `Store.search`, `search_batch`, `related` and `evaluate`."""

    filters: Mapping[str, Condition]
    """For each field, a value to equal, a list to be one of, or a `Range`. All must hold."""
    page_token: str
    """The `next_page_token` of the page before."""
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
    for `search` and `search_batch` only."""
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

    def __post_init__(self) -> None:
        limits.whole_number("k", self.k, 1, limits.HITS)
        if self.filters != {}:
            check_filters(self.filters)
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

    def refuse_tracking(self, call: str) -> None:
        """Raise `InputError` if this asks to track a call that shows no page for a query."""
        if self.track:
            raise InputError(f"only a search can be tracked, and {call} cannot.")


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
    "typo", or by what was "learnt". A hit with "none" only fills the page."""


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
    """How many products match and pass the filters, on all pages. Each variant counts."""
    corrections: Mapping[str, str] = field(default_factory=dict, compare=False)
    """Each word that was taken for a typo, with the word that was searched for."""
