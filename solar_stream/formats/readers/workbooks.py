"""Excel's xlsx."""

import re
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import date, time, timedelta
from itertools import islice
from typing import Any

import openpyxl

from solar_stream.errors import InputError, shown
from solar_stream.formats import rows
from solar_stream.formats.rows import Cells, Row, Table, Wanted
from solar_stream.formats.sources import Input, check_expansion


def table(file: Input, wanted: Wanted, sheet: str | None) -> Table:
    """Open the named sheet of a workbook, or else the one sheet that has the wanted columns."""
    with _opened(file) as book:
        names = [each.title for each in book.worksheets]
        if sheet is not None and sheet not in names:
            raise InputError(f"{file.name} has no sheet {shown(sheet)}, only {shown(names, 200)}.")
        visible = [each.title for each in book.worksheets if each.sheet_state == "visible"]
        headers = {
            name: rows.best_header(islice(_grid(book[name]), rows.HEADER_WITHIN), wanted)
            for name in (visible or names if sheet is None else [sheet])
        }
    if len(usable := [name for name in headers if headers[name].score]) > 1:
        raise InputError(f"{file.name} has the sheets {shown(usable, 200)}. Choose with --sheet.")
    chosen = max(headers, key=lambda name: headers[name].merit())
    header = headers[chosen]
    rows.check_header(file.name, header, wanted)

    def read() -> Iterator[Row]:
        with _opened(file) as book:
            yield from rows.below(header, _grid(book[chosen]))

    named = [name for name in header.names if name]
    return Table(file.name, f"xlsx, sheet {shown(chosen)}", read, "row", named, untyped=True)


@contextmanager
def _opened(file: Input) -> Iterator[Any]:
    with file.seekable() as stream:
        try:
            parts = zipfile.ZipFile(stream).infolist()
            sizes = sum(p.file_size for p in parts), sum(p.compress_size for p in parts)
            check_expansion(file.name, *sizes)
            with warnings.catch_warnings(action="ignore"):  # It warns of unsupported styles.
                book = openpyxl.load_workbook(stream, read_only=True, data_only=True)
            with closing(book):
                yield book
        except InputError:
            raise
        except Exception as error:  # A damaged workbook can raise nearly anything.
            raise InputError(
                f"{file.name} is a zip file, but no whole xlsx workbook: {shown(str(error), 100)}."
            ) from None


def _grid(sheet: Any) -> Iterator[Cells]:
    sheet.reset_dimensions()  # Some programs record a wrong size, which would hide rows.
    for number, cells in enumerate(sheet.iter_rows(), 1):
        yield number, [_value(cell) for cell in cells]


def _value(cell: Any) -> Any:
    value = cell.value
    if cell.data_type == "e":  # Such as #N/A.
        return None
    if isinstance(value, date | time | timedelta):
        return str(value) if isinstance(value, timedelta) else value.isoformat()
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e15:
        value = int(value)
    if type(value) is int and re.fullmatch("00+", cell.number_format or ""):
        return str(value).zfill(len(cell.number_format))  # It is shown as 04433.
    return value
