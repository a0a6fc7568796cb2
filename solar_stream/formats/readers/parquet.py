"""Apache Parquet."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date, time
from decimal import Decimal
from typing import Any

import pyarrow
import pyarrow.parquet

from solar_stream.errors import InputError, shown
from solar_stream.formats import rows
from solar_stream.formats.rows import Header, Row, Table, Wanted
from solar_stream.formats.sources import Input, check_expansion


def table(file: Input, wanted: Wanted) -> Table:
    """Open a Parquet file, leaving out any index columns that pandas added."""
    with _opened(file) as opened:
        names = [name for name in opened.schema_arrow.names if not name.startswith("__index_level")]
    rows.check_header(file.name, Header(wanted.score(names), 0, names), wanted)

    def read() -> Iterator[Row]:
        with _opened(file) as opened:
            number = 0
            for batch in opened.iter_batches(1_024, columns=names, use_threads=False):
                batch = batch.cast(pyarrow.schema(map(_in_microseconds, batch.schema)), safe=False)
                for record in batch.to_pylist(maps_as_pydicts="lossy"):
                    number += 1
                    if values := _plain(record):
                        yield number, values
                file.progress("Reading", number, opened.metadata.num_rows)

    return Table(file.name, "Parquet", read, "row", names)


@contextmanager
def _opened(file: Input) -> Iterator[Any]:
    with file.seekable() as stream:
        try:
            opened = pyarrow.parquet.ParquetFile(stream)
            groups = map(opened.metadata.row_group, range(opened.num_row_groups))
            check_expansion(file.name, sum(g.total_byte_size for g in groups), stream.seek(0, 2))
            yield opened
        except InputError:
            raise
        except (pyarrow.ArrowException, OSError, ValueError, OverflowError) as error:
            raise InputError(
                f"{file.name} cannot be read as Parquet: {shown(str(error), 200)}."
            ) from None


def _in_microseconds(field: Any) -> Any:
    """Return a timestamp field in microseconds, because Python's times have no nanoseconds."""
    if pyarrow.types.is_timestamp(field.type):
        return field.with_type(pyarrow.timestamp("us", field.type.tz))
    return field


def _plain(value: Any) -> Any:
    """Convert a value to JSON's types. Null and NaN are no value, as a blank cell is."""
    if isinstance(value, dict):
        return {str(k): plain for k, v in value.items() if (plain := _plain(v)) is not None}
    if isinstance(value, list):
        return [_plain(item) for item in value]
    if isinstance(value, Decimal):
        return int(value) if value == int(value) else float(value)
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, bytes):  # Older writers do not mark text.
        return value.decode(errors="surrogateescape")
    return None if isinstance(value, float) and math.isnan(value) else value
