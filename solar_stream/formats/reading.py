"""Reads the rows of some files, handles the bad ones, and counts those that are left out."""

import logging
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, TypeVar

from solar_stream.errors import InputError, shown
from solar_stream.formats import columns
from solar_stream.formats.layout import Layout, Sources
from solar_stream.formats.readers import open_table
from solar_stream.formats.rows import Table, Wanted
from solar_stream.formats.sources import Inputs
from solar_stream.util.lifetime import Closeable
from solar_stream.util.progress import Progress, silent

_logger = logging.getLogger(__name__)
_T = TypeVar("_T")

FILTERED = "rows that fail --where"

_WARNINGS = 20
_REASONS = 20


class LeftOut(Exception):
    """Raised for a row that is valid but not wanted.

    The message says what such rows are, in the plural.
    """


def tally(counts: Counter[str], reason: str) -> None:
    """Count one row under a reason.

    A reason may quote the row, so past a limit new reasons are counted as "other rows".
    """
    counts[reason if reason in counts or len(counts) < _REASONS else "other rows"] += 1


class Reading(Closeable):
    """One read through some files, with a record of what was skipped and how columns were mapped.

    A bad row raises InputError, with `remedy` after its message, unless `skip_invalid` is set.
    """

    def __init__(
        self,
        sources: Sources,
        layout: Layout | None = None,
        progress: Progress = silent,
        skip_invalid: bool = False,
        remedy: str = "",
    ) -> None:
        self.layout = layout = layout or Layout()
        self.filter = columns.RowFilter(layout.where)
        self._inputs = Inputs(sources, layout.encoding, progress)
        self._skip_invalid, self._remedy = skip_invalid, remedy
        self.skipped = self.unreadable = 0
        """The number of bad rows, and of those that could not even be split into values."""
        self.left_out: Counter[str] = Counter()
        self.mappings: list[str] = []

    def tables(self, wanted: Wanted) -> Iterator[Table]:
        """Open each file in turn as a table. Every call starts again from the first."""
        for file in self._inputs:
            table = open_table(file, wanted, self.layout.sheet)
            for path in self.filter.paths if table.header else ():
                if not columns.start(table.header or (), path):
                    raise InputError(f"{table.name} has no column {shown(path)} for --where.")
            yield table

    def rows(
        self, table: Table, *, filtered: bool = True
    ) -> Iterator[tuple[int | str, dict[str, Any]]]:
        """Yield the place and values of each row that can be read and passes the filter.

        The others are refused or counted as left out.
        """
        filtered &= bool(self.filter.paths)
        for place, values in table.rows():
            if isinstance(values, InputError):
                self.unreadable += 1
                self.refuse(table, place, values)
            elif filtered and not self.filter.passes(values):
                self.leave_out(FILTERED)
            else:
                yield place, values

    def glance(self, table: Table) -> Iterator[dict[str, Any]]:
        """Yield the same values as `rows`, but report nothing. It is for a first pass."""
        for _, values in table.rows():
            if not isinstance(values, InputError) and self.filter.passes(values):
                yield values

    def each(self, table: Table, convert: Callable[[dict[str, Any]], _T]) -> Iterator[_T]:
        """Yield each row converted. `convert` may raise LeftOut, or InputError for a bad row."""
        for place, values in self.rows(table):
            try:
                converted = convert(values)
            except LeftOut as reason:
                self.leave_out(str(reason))
            except InputError as error:
                self.refuse(table, place, error)
            else:
                yield converted

    def refuse(self, table: Table, place: int | str, error: InputError) -> None:
        """Raise a bad row's error with its file and place, or with `skip_invalid` count it."""
        located = f"{table.name}, {table.unit} {place}: {error}"
        if not self._skip_invalid:
            raise InputError(f"{located} {self._remedy}".rstrip()) from None
        self.skipped += 1
        if self.skipped <= _WARNINGS:
            _logger.warning("%s", located)

    def leave_out(self, reason: str) -> None:
        """Count a valid row that gives no record."""
        tally(self.left_out, reason)

    def note(self, table: Table, dialect: str, roles: Mapping[str, str]) -> None:
        """Record the mapping that a file was read with."""
        kind = f"{dialect} as {table.kind}" if dialect else table.kind
        used = ", ".join(f"{role}={name}" for role, name in roles.items())
        self.mappings.append(f"{table.name}: {kind}; {used or 'no rows'}")

    def note_columns(self, left_out: Sequence[str]) -> None:
        """Add the columns that were left out to the last file's mapping."""
        if left_out:
            self.mappings[-1] += f"; left out: {', '.join(left_out)}"

    def close(self) -> None:
        self._inputs.close()
