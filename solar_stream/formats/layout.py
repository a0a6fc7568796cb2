"""The options with which a user describes their files, where the layout cannot be recognised."""

import codecs
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from solar_stream import limits
from solar_stream.errors import InputError, shown

Source: TypeAlias = str | os.PathLike[str]
"""A file, a folder of files, or "-" for standard input."""

Sources: TypeAlias = Source | Sequence[Source]


@dataclass(frozen=True, kw_only=True)
class Layout:
    """Says how to read a file, where that cannot be recognised from the file itself.

    A column is named as in the header, in any letter case, or by a path such as "item.sku".
    """

    columns: Mapping[str, str] = field(default_factory=dict)
    """Which column holds what, as in {"id": "Article no"}. Products have id, title, group and any
    field. Events have query, product, time, weight, action, query_id, shown, position, user and
    variant; for those, "" says that there is no such column."""
    where: Sequence[str] = ()
    """Conditions that a row must pass, as in "site=de" or "user.bot!=true".
    Several with = on one column mean any of those values."""
    weights: Mapping[str, float] = field(default_factory=dict)
    """What each action is worth. It adds to or replaces click 1, add_to_cart 3 and purchase 5."""
    window_seconds: float = 86_400.0
    """How far apart a click and the query whose id it carries may be."""
    encoding: str | None = None
    decimal: Literal[".", ","] | None = None
    time_format: str | None = None
    """A format for `strptime`, for times that are neither ISO 8601 nor a number."""
    sheet: str | None = None

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise InputError(f"the decimal sign must be . or , and not {shown(self.decimal)}.")
        for action, weight in self.weights.items():
            if not isinstance(weight, int | float) or not 0 <= weight <= limits.WEIGHT:
                raise InputError(
                    f"the weight of {shown(action)} must be a number from 0 to "
                    f"{limits.WEIGHT:,}, not {shown(weight)}."
                )
        if not self.window_seconds > 0:
            raise InputError("the window must be longer than 0 seconds.")
        if isinstance(self.where, str):
            raise InputError(f"where must be a list of conditions, not {shown(self.where)}.")
        try:
            "".encode(codecs.lookup(self.encoding or "utf-8").name)
        except LookupError:
            raise InputError(f"there is no encoding {shown(self.encoding)}.") from None
