"""JSON Lines: one record a line."""

from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from solar_stream import limits
from solar_stream.errors import InputError
from solar_stream.formats.lines import LONGEST, Source, name_of, read_lines
from solar_stream.log.codec import parse_json
from solar_stream.progress import Progress, silent

_T = TypeVar("_T")


def read_records(
    source: Source,
    convert: Callable[[Any], _T],
    on_invalid: Callable[[InputError], None] | None = None,
    progress: Progress = silent,
) -> Iterator[_T]:
    """Convert each record. A bad one raises an error with its line, or goes to `on_invalid`."""
    for number, line in read_lines(source, progress):
        try:
            converted = convert(_parse(line))
        except InputError as error:
            located = InputError(f"{name_of(source)}, line {number}: {error}")
            if on_invalid is None:
                raise located from None
            on_invalid(located)
        else:
            yield converted


def _parse(line: str) -> Any:
    limits.at_most("the line", len(line), LONGEST, "characters or more")
    if not line.isascii():
        try:
            line.encode()
        except UnicodeEncodeError:
            raise InputError("the line is not UTF-8. Save the file as UTF-8.") from None
    if line[0] != "{" or line == "{":
        raise InputError("expected JSON Lines, with one whole JSON object on each line.")
    return parse_json(line)
