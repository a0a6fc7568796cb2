"""What all matchers share."""

from dataclasses import dataclass
from typing import Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

from solar_stream.config import SearchSettings
from solar_stream.database import Transaction
from solar_stream.index.catalog import Catalog
from solar_stream.index.clicks import Clicks
from solar_stream.records import Query
from solar_stream.search.models import Models
from solar_stream.search.request import Request

Numbers: TypeAlias = NDArray[np.uint32]
Floats: TypeAlias = NDArray[np.float32]

NO_NUMBERS: Numbers = np.empty(0, np.uint32)
EVERYTHING: NDArray[np.bool_] = np.empty(0, np.bool_)
"""In place of a mask, when there is no filter."""


@dataclass(slots=True)
class Context:
    """One query, and one consistent view of everything that it is answered from."""

    query: Query
    request: Request
    settings: SearchSettings
    models: Models
    catalog: Catalog
    txn: Transaction
    clicks: Clicks
    clicks_txn: Transaction
    count: int
    """How many product numbers are in use."""
    allowed: NDArray[np.bool_]
    """Which numbers pass the filters, or `EVERYTHING`."""


class Match(Protocol):
    """One matcher's work on one query. It is made from a `Context`."""

    def candidates(self, depth: int) -> Numbers:
        """Its best `depth` allowed products, in no order; fewer only if it has no more."""

    def signals(self, numbers: Numbers) -> Floats:
        """A row for any product, proposed or not. The first column is the matcher's own score."""
