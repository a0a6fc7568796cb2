"""The text format of the Extreme Classification Repository.

A header gives the numbers of rows, features and labels. Each row is "3,23 0:1 5:0.5": its labels,
which become product ids, and then a sparse vector.
"""

import re
from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple

from solar_stream.errors import InputError, shown
from solar_stream.formats.rows import Row, Table
from solar_stream.formats.sources import Input, check_line

_HEADER = re.compile(r"(\d{1,10})\s+(\d{1,10})\s+(\d{1,8})", re.ASCII)


class Sizes(NamedTuple):
    """The counts that the file's first line declares."""

    rows: int
    features: int
    labels: int


def parse_header(line: str) -> Sizes | None:
    """Parse a file's first line, or return None if it is not this format's header."""
    match = _HEADER.fullmatch(line)
    return Sizes(*map(int, match.groups())) if match else None


def table(file: Input, header: Sizes) -> Table:
    """Open a file as event records, each with a sparse query and its labels as the products."""

    def read() -> Iterator[Row]:
        for number, line in islice((each for each in file.lines() if each[1].strip()), 1, None):
            try:
                check_line(line)
                yield number, _parse_row(line.strip(), header)
            except InputError as error:
                yield number, error

    return Table(file.name, "Extreme Classification", read, labels=header.labels)


def _parse_row(line: str, header: Sizes) -> dict[str, Any]:
    tokens = line.split()
    try:
        labels = [] if ":" in tokens[0] else [int(label) for label in tokens.pop(0).split(",")]
        pairs = [token.split(":") for token in tokens]
        indices, values = [int(index) for index, _ in pairs], [float(value) for _, value in pairs]
    except ValueError:
        raise InputError(f'expected a row like "3,23 0:1 5:0.5", not {shown(line)}.') from None
    for noun, numbers, count in (
        ("label", labels, header.labels),
        ("feature", indices, header.features),
    ):
        if wrong := [number for number in numbers if not 0 <= number < count]:
            raise InputError(
                f"there is no {noun} {wrong[0]}: the header declares {count:,}, from 0."
            )
    return {"query": {"indices": indices, "values": values}, "products": labels}
