"""What a row of a click log holds, before it is joined to other rows."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from solar_stream.records import Action, Event, Query

TRACKED = re.compile(r"[0-9a-f]{32}")
"""The form of a tracked search's id."""


class LoggedQuery(NamedTuple):
    """What a row says about a logged search, which other rows may refer to by its id."""

    id: str
    query: Query | None
    time: float | None
    user: str | None = None
    variant: str | None = None
    shown: Sequence[str] | None = None
    position: int | None = None
    """Where on the page `shown` starts. It is None if `shown` is the whole page."""
    passed_over: bool = False
    kept: bool = False
    """Whether the id is one that the store may know, and so must be written as it is."""
    single: bool = False
    """Whether such ids stand for one search each. Others may stand for a query's text."""

    def without_page(self) -> "LoggedQuery":
        """Return the search without what the row says was shown."""
        return self._replace(shown=None, position=None)


class Orphan(NamedTuple):
    """A click that has the id of its search, and has yet to be joined to it.

    A bridge stores it as a list, so new values go at the end, with defaults.
    """

    query_id: str
    products: Sequence[str]
    weight: float
    time: float | None
    action: Action = "click"
    user: str | None = None
    variant: str | None = None
    kept: bool = False
    more: dict[str, Any] | None = None
    """The `shown`, `source` and `seq` of one of our own records."""

    def joined(
        self,
        query: Query,
        search_id: str | None = None,
        user: str | None = None,
        variant: str | None = None,
    ) -> Event:
        """Return the event that this click makes with what is known of its search."""
        return Event(
            query,
            self.products,
            weight=self.weight,
            time=self.time,
            action=self.action,
            user=self.user or user,
            variant=self.variant or variant,
            search_id=search_id,
            **(self.more or {}),
        )


class Logged(NamedTuple):
    """All that one row holds. It has either finished events, or a search and its clicks."""

    events: Sequence[Event] = ()
    search: LoggedQuery | None = None
    clicks: Sequence[Orphan] = ()
    worth: float | None = None
    """The weight of the one event that format 1 made of the row, if it made one."""
    reason: str = ""
    """What such rows are, should the row give no event."""
