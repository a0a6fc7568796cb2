"""CSV and TSV, with any of four separators."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from importlib.util import find_spec, module_from_spec
from itertools import chain, islice
from typing import Any

from solar_stream.errors import InputError
from solar_stream.formats import rows
from solar_stream.formats.rows import Cells, Header, Table, Wanted
from solar_stream.formats.sources import LONGEST, Input, check_line

_KINDS = {",": "CSV", "\t": "TSV", ";": "CSV with semicolons", "|": "CSV with bars"}
_END = "\ud800"  # No decoder gives it.

# The limit on a cell's size belongs to the module, so the caller's `csv` would share it with us. A
# second instance of the parser's module has a limit of its own.
_SPEC: Any = find_spec("_csv")
_SPEC.loader.exec_module(csv := module_from_spec(_SPEC))
csv.field_size_limit(LONGEST + 1)


def table(file: Input, wanted: Wanted) -> Table:
    """Open a delimited file, with whichever separator gives the best header."""
    headers = {delimiter: _header(file, delimiter, wanted) for delimiter in _KINDS}
    delimiter = max(headers, key=lambda each: headers[each].merit())
    header = headers[delimiter]
    rows.check_header(file.name, header, wanted)
    return Table(
        file.name,
        _KINDS[delimiter] + ("" if file.encoding == "utf-8" else f" in {file.encoding}"),
        lambda: rows.below(header, _grid(file.name, file.lines(), delimiter)),
        header=[name for name in header.names if name],
        untyped=True,
        delimiter=delimiter,
    )


def _header(file: Input, delimiter: str, wanted: Wanted) -> Header:
    first: list[Cells] = []
    lines = list(islice(file.lines(), rows.HEADER_WITHIN))
    with suppress(InputError):
        for row in _grid(file.name, lines, delimiter):
            first.append(row)
    return rows.best_header(first, wanted)


def _grid(name: str, lines: Iterable[tuple[int, str]], delimiter: str) -> Iterator[Cells]:
    """Yield each row's line number and cells.

    An unclosed quote ends the reading with an error, because it would swallow the rows after it.
    """
    taken: list[str] = []

    def take() -> Iterator[str]:
        for line in chain((line for _, line in lines), [_END]):
            taken.append(line)
            yield line

    reader, number = csv.reader(take(), delimiter=delimiter, skipinitialspace=True), 1
    try:
        for cells in reader:
            if taken == [_END]:
                return
            if delimiter == "\t" and _has_no_quoting(taken, len(cells)):
                yield from (_checked(n, t, t.split("\t")) for n, t in enumerate(taken, number))
            else:
                if len(taken) > 1:  # Only here are quotes held to the rules.
                    _parse_strictly("".join(taken), delimiter)
                yield _checked(number, "".join(taken), cells)
            number += len(taken)
            taken.clear()
    except csv.Error:
        raise InputError(
            f"{name}, line {number}: a quote is opened and not closed at the end of a cell, so the "
            'rows after it cannot be told apart. Inside quotes, write one as "".'
        ) from None


def _checked(number: int, text: str, cells: list[str]) -> Cells:
    try:
        check_line(text)
    except InputError as error:
        return number, error
    return number, cells


def _parse_strictly(text: str, delimiter: str) -> None:
    """Raise csv.Error if a row's quoting is malformed. Spaces around a quoted cell are allowed."""
    tight = re.sub(f'" +(?=[{delimiter}\n]|$)', '"', text)
    next(csv.reader([tight], delimiter=delimiter, skipinitialspace=True, strict=True))


def _has_no_quoting(lines: list[str], width: int) -> bool:
    """Return whether the quotes in these TSV lines are ordinary characters.

    Many programs write TSV without quoting, so that "Big" mug is a title and " means inches.
    """
    if len(lines) > 1:
        return width > 1 and all(line.count("\t") == width - 1 for line in lines)
    with suppress(csv.Error):
        if '"' in lines[0]:
            _parse_strictly(lines[0], "\t")
        return False
    return True
