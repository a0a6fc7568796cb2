"""A product search engine that learns from clicks as they happen.

The public API is the names in `__all__`, and the clients in `solar_stream.client`. Every other
submodule is private and may change.
"""

from solar_stream.analysis.filters import Range
from solar_stream.errors import (
    ConflictError,
    GapError,
    InputError,
    NotFoundError,
    SolarStreamError,
    StoreError,
    UnavailableError,
)
from solar_stream.evaluation.insights import Difference, Figures, Insights
from solar_stream.evaluation.metrics import Evaluation
from solar_stream.formats.layout import Layout
from solar_stream.index.clicks.caps import Flood
from solar_stream.index.view import RejectedRecord
from solar_stream.ingest.bulk import Imported
from solar_stream.log.rules import Rule
from solar_stream.operations.status import BuildStatus, ChunkStatus, RankerCheck, Status
from solar_stream.records import DenseVector, Event, Product, SparseVector
from solar_stream.schema import Field
from solar_stream.search.request import FacetValue, Hit, SearchOptions, SearchResult, Suggestion
from solar_stream.store import Store

__version__ = "0.1.0"

__all__ = [
    "BuildStatus",
    "ChunkStatus",
    "ConflictError",
    "DenseVector",
    "Difference",
    "Evaluation",
    "Event",
    "FacetValue",
    "Field",
    "Figures",
    "Flood",
    "GapError",
    "Hit",
    "Imported",
    "InputError",
    "Insights",
    "Layout",
    "NotFoundError",
    "Product",
    "Range",
    "RankerCheck",
    "RejectedRecord",
    "Rule",
    "SearchOptions",
    "SearchResult",
    "SolarStreamError",
    "SparseVector",
    "Status",
    "Store",
    "StoreError",
    "Suggestion",
    "UnavailableError",
]
