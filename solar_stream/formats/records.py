"""The records of a user's file, whichever format it has."""

from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from solar_stream import limits
from solar_stream.errors import InputError
from solar_stream.formats import xc
from solar_stream.formats.lines import LONGEST, Source, name_of, read_lines
from solar_stream.log.codec import parse_json
from solar_stream.progress import Progress, silent

_T = TypeVar("_T")


class RecordFile:
    """JSON Lines, or the Extreme Classification Repository's text format. It is read once."""

    def __init__(self, source: Source, progress: Progress = silent) -> None:
        self._source, self._progress = source, progress
        self.labels = 0
        """How many labels the header of an Extreme Classification file declared."""
        self.unlabelled = 0
        """How many of its rows were passed over for having no label, as that format allows."""

    def read(
        self,
        convert: Callable[[Any], _T],
        on_invalid: Callable[[InputError], None] | None = None,
        *,
        keep_unlabelled: bool = False,
    ) -> Iterator[_T]:
        """Convert each record. A bad one raises an error with its line, or goes to `on_invalid`."""
        header = None
        for count, (number, line) in enumerate(read_lines(self._source, self._progress)):
            if not count and (header := xc.parse_header(line)):
                self.labels = header.labels
                continue
            try:
                _check(line)
                record = xc.parse_row(line, header) if header else _parse_json_line(line)
                if header and not record["products"] and not keep_unlabelled:
                    self.unlabelled += 1
                    continue
                converted = convert(record)
            except InputError as error:
                located = InputError(f"{name_of(self._source)}, line {number}: {error}")
                if on_invalid is None:
                    raise located from None
                on_invalid(located)
            else:
                yield converted


def _check(line: str) -> None:
    limits.at_most("the line", len(line), LONGEST, "characters or more")
    if not line.isascii():
        try:
            line.encode()
        except UnicodeEncodeError:
            raise InputError("the line is not UTF-8. Save the file as UTF-8.") from None


def _parse_json_line(line: str) -> Any:
    if line[0] != "{" or line == "{":
        raise InputError("expected JSON Lines, with one whole JSON object on each line.")
    return parse_json(line)
