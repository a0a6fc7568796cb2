"""What a dialect knows of the file that it reads, and the record of what it has left out."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeAlias

from solar_stream.errors import InputError
from solar_stream.formats.columns import snake
from solar_stream.formats.inference import Types
from solar_stream.util import field_names

Values: TypeAlias = dict[str, Any]


class _Watched(dict[str, Any]):
    """A row that notes which of its cells were read."""

    read: set[str]

    def __getitem__(self, name: str) -> Any:
        self.read.add(name)
        return super().__getitem__(name)

    def get(self, name: str, default: Any = None) -> Any:
        return self[name] if name in self else default  # noqa: SIM401


class Export:
    """One file. A column that has values, of which its dialect reads none, counts as left out."""

    def __init__(self, names: Sequence[str], types: Types, count: Callable[[str], None]) -> None:
        self.headings = {snake(name): name for name in names}
        self.count = count
        """Counts something that is left out, under what such things are."""
        self._types, self._read, self._filled = types, set[str](), dict[str, None]()
        self._dropped: dict[str, None] = {}

    def watched(self, row: Values) -> Values:
        """Return a row whose names are in snake case, and note what is read from it."""
        found = _Watched({snake(name): value for name, value in row.items()})
        found.read = self._read
        self._filled |= dict.fromkeys(found)
        return found

    def left_out(self) -> list[str]:
        """Return the names of the columns and attributes that were left out."""
        unread = (name for name in {**self.headings, **self._filled} if name not in self._read)
        return [*(self.headings.get(n, n) for n in unread if n in self._filled), *self._dropped]

    def number(self, row: Values, *names: str) -> Any:
        """Return the number in the first of these columns that the row has, or None."""
        name = next((name for name in names if name in row), None)
        return name and self._types.number(self.headings.get(name, name), row[name])

    def typed(self, row: Values, name: str) -> Any:
        """Return a cell in its column's type, or None if it does not fit that."""
        try:
            return self._types.convert(self.headings.get(name, name), row[name])
        except InputError:
            self.count(f"cells of {self.headings.get(name, name)} that are not numbers")
            return None

    def public(self, attributes: Iterable[tuple[str, Any]]) -> Iterator[tuple[str, Any]]:
        """Yield the attributes, except costs and the like, which every searcher would be shown."""
        for name, value in attributes:
            if field_names.holds_costs(name):
                self.drop(name)
            else:
                yield name, value

    def drop(self, name: str) -> None:
        """Note that a column or an attribute was read, but not kept."""
        self._dropped[name] = None
