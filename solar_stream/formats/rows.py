"""The table of rows that every reader returns, and how a header is found in a grid of cells."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, pairwise
from typing import Any, NamedTuple, TypeAlias

from solar_stream.errors import InputError, shown
from solar_stream.formats import columns

HEADER_WITHIN = 30

Row: TypeAlias = tuple[int | str, dict[str, Any] | InputError]
"""A row's place in the file, and its values or the reason why it cannot be read."""

Cells: TypeAlias = tuple[int, Sequence[Any] | InputError]

FORMULA = re.compile(r"'*[-=+@\t\r]")
"""Text that a spreadsheet would run. Exports put an apostrophe before it."""


class Wanted(NamedTuple):
    """Says which columns a caller needs, so that a reader can find the header or the records."""

    score: Callable[[Sequence[str]], int]
    """Returns how many of these names the caller can use, or 0 if they are not enough."""
    hint: str
    """Ends the error message for a file whose names are not enough."""


@dataclass(frozen=True)
class Table:
    """One file as rows of named values. Each call of `rows` reads it from the start."""

    name: str
    kind: str
    rows: Callable[[], Iterator[Row]]
    unit: str = "line"
    header: Sequence[str] | None = None
    untyped: bool = False
    """Whether numbers and lists may come as text, and names are written for people."""
    delimiter: str = ""
    labels: int = 0
    """How many labels the header of an Extreme Classification file declared."""


class Header(NamedTuple):
    """A row that may be the header, with its `Wanted.score` and its row number."""

    score: int
    number: int
    names: list[str]

    def merit(self) -> tuple[int, int, int, int]:
        """Return a sort key by which the likeliest header is highest.

        Where no row has known names, the first with several cells wins, as it is the one to show in
        an error.
        """
        return self.score, min(_width(self.names), 2), -self.number, _width(self.names)


def best_header(first_rows: Iterable[Cells], wanted: Wanted) -> Header:
    """Return the row with the most known names, which skips any title lines above it.

    Its score may be 0.
    """
    found = [Header(0, 0, [])]
    for number, cells in first_rows:
        if not isinstance(cells, InputError):
            names = ["" if cell is None else str(cell).strip() for cell in cells]
            found.append(Header(wanted.score([name for name in names if name]), number, names))
    return max(found, key=Header.merit)


def _width(names: Sequence[str]) -> int:
    return sum(map(bool, names))


def check_header(where: str, header: Header, wanted: Wanted) -> None:
    """Refuse a header that lacks the wanted columns, or has two columns of one name."""
    names = [name for name in header.names if name]
    if names and not header.score:
        raise InputError(f"{where} has the columns {shown(names, 200)}, but {wanted.hint}")
    seen: dict[str, str] = {}
    for name in names:
        if columns.snake(name) in seen:
            raise InputError(
                f"{where} has two columns called {shown(seen[columns.snake(name)])}. Rename one."
            )
        seen[columns.snake(name)] = name


def below(header: Header, grid: Iterable[Cells]) -> Iterator[Row]:
    """Yield the rows below the header, with their cells by name.

    Blank rows, blank cells, columns that have no name, and repeats of the header are dropped. A
    last row that looks like a total is an error.
    """
    for row, following in pairwise(chain(_filled(header, grid), [None])):
        assert row
        if following is None and isinstance(row[1], dict) and _is_total(row[1], header):
            row = row[0], InputError("the last row looks like a total. Delete it.")
        yield row


def _is_total(values: dict[str, Any], header: Header) -> bool:
    first, *others = map(str, values.values())
    return (
        first.lower().rstrip(":") in ("total", "totals", "grand total", "sum")
        and 0 < len(others) < _width(header.names) - 1
        and not any(char.isalpha() for char in "".join(others))
    )


def _filled(header: Header, grid: Iterable[Cells]) -> Iterator[Row]:
    names = header.names
    for number, cells in grid:
        if number <= header.number:
            continue
        if isinstance(cells, InputError):
            yield number, cells
            continue
        cells = [_unwrapped(cell.strip()) if isinstance(cell, str) else cell for cell in cells]
        if any(cell not in (None, "") for cell in cells[len(names) :]):
            cause = f"the row has {len(cells)} cells, and the header {len(names)}"
            yield number, InputError(f"{cause}. Quote a cell that holds the separator.")
        elif cells != names:
            pairs = zip(names, cells, strict=False)
            if values := {name: cell for name, cell in pairs if name and cell not in (None, "")}:
                yield number, values


def _unwrapped(cell: str) -> str:
    """Remove the quoting that keeps a spreadsheet from taking a cell for a formula or a number."""
    if cell.startswith("'") and FORMULA.match(cell):
        return cell[1:]
    return cell[2:-1] if cell.startswith('="') and re.fullmatch(r'="[^"]*"', cell) else cell
