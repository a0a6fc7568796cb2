"""What every reader gives, and how the header of a grid of cells is found."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, pairwise
from typing import Any, NamedTuple, TypeAlias

from solar_stream.errors import InputError, shown
from solar_stream.formats import columns

HEADER_WITHIN = 30

Row: TypeAlias = tuple[int | str, dict[str, Any] | InputError]
"""Its place in the file, and its values or why it cannot be read."""

Cells: TypeAlias = tuple[int, Sequence[Any] | InputError]

FORMULA = re.compile(r"'*[-=+@\t\r]")
"""Text that a spreadsheet would run. Exports put an apostrophe before it."""


class Wanted(NamedTuple):
    """What the rows are read for."""

    score: Callable[[Sequence[str]], int]
    """How many of these names it can use, or 0 if they are not enough."""
    hint: str


@dataclass(frozen=True)
class Table:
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
    score: int
    number: int
    names: list[str]

    def merit(self) -> tuple[int, int, int, int]:
        """Failing known names, the first row with several is the one to show in an error."""
        return self.score, min(_width(self.names), 2), -self.number, _width(self.names)


def best_header(first_rows: Iterable[Cells], wanted: Wanted) -> Header:
    """The row with the most names that we know, which passes over titles. Its score may be 0."""
    found = [Header(0, 0, [])]
    for number, cells in first_rows:
        if not isinstance(cells, InputError):
            names = ["" if cell is None else str(cell).strip() for cell in cells]
            found.append(Header(wanted.score([name for name in names if name]), number, names))
    return max(found, key=Header.merit)


def _width(names: Sequence[str]) -> int:
    return sum(map(bool, names))


def check_header(where: str, header: Header, wanted: Wanted) -> None:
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
    """Without blank rows, blank cells, columns that have no name, and repeats of the header."""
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
    """Without what keeps a spreadsheet from taking it for a formula or a number."""
    if cell.startswith("'") and FORMULA.match(cell):
        return cell[1:]
    return cell[2:-1] if cell.startswith('="') and re.fullmatch(r'="[^"]*"', cell) else cell
