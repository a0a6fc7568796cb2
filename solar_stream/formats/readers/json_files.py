"""JSON Lines, and JSON: a list of records, an object around one, or one record after another."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import Any

from solar_stream.errors import InputError, shown
from solar_stream.formats.rows import Row, Table, Wanted
from solar_stream.formats.sources import LONGEST, Input, check_line
from solar_stream.log.codec import parse_json

_PIECE = 2**16
_SEARCHED = 10_000  # How many parser events to search for an object's list of records.
_LONGEST_PATH, _ITEM = 2_000, len(".item")


def table(file: Input, wanted: Wanted) -> Table:
    """Open a file as JSON Lines or as JSON, whichever its first lines show it to be."""
    suffix = "" if file.encoding == "utf-8" else f" in {file.encoding}"
    if (prefix := _prefix(file, wanted)) is None:
        return Table(file.name, f"JSON Lines{suffix}", partial(_lines, file))
    return Table(file.name, f"JSON{suffix}", partial(_items, file, prefix))


def _prefix(file: Input, wanted: Wanted) -> str | None:
    """Return the ijson prefix at which the records are, or None if there is one on each line."""
    first, *rest = islice((line for _, line in file.lines() if line.strip()), 2)
    if first.lstrip().startswith("["):
        return "item"
    record = _object(first)
    if rest and (record or (_object(rest[0]) and first.rstrip()[-1] != "[")):
        return None
    if record and wanted.score(list(record)):
        return None
    return _list_within(file, wanted) or (None if record else "")


def _object(line: str) -> dict[str, Any] | None:
    with suppress(InputError):
        if line.lstrip().startswith("{") and len(line) <= LONGEST:
            return dict(parse_json(line))
    return None


def _lines(file: Input) -> Iterator[Row]:
    for number, line in file.lines():
        if line := line.strip():
            try:
                check_line(line)
                if line[0] != "{":
                    raise InputError("expected JSON Lines, with one whole object on each line.")
                record = parse_json(line)
            except InputError as error:
                yield number, error
            else:
                if len(record) != 1 or not isinstance(record.get("index"), dict):  # A bulk action.
                    yield number, _unwrapped(record)


def _unwrapped(record: Any) -> dict[str, Any] | InputError:
    """Return a record, taken out of `_source` if Elasticsearch or OpenSearch exported it."""
    if not isinstance(record, dict):
        return InputError(f"a record must be an object, not {shown(record)}.")
    return inner if isinstance(inner := record.get("_source"), dict) else record


def _list_within(file: Input, wanted: Wanted) -> str:
    """Return the path of the first list of usable records, or "" if the object is a record."""
    keys: dict[str, list[str]] = {}
    for _, (prefix, event, value) in islice(_parsed(file, None), _SEARCHED):
        if event == "map_key":
            keys.setdefault(prefix.removesuffix("._source"), []).append(value)
    lists = [prefix for prefix in keys if prefix.endswith(".item")]
    usable = [each for each in ("", *lists) if wanted.score(keys.get(each, []))]
    return [*usable, *lists, ""][0]


def _items(file: Input, prefix: str) -> Iterator[Row]:
    for count, (number, item) in enumerate(_parsed(file, prefix), 1):
        yield f"{number} (the end of record {count})", _unwrapped(item)


def _parsed(file: Input, prefix: str | None) -> Iterator[tuple[int, Any]]:
    """Yield the items at the prefix, or without one the parser's events, with line numbers.

    The parser is fed a line at a time, so that the numbers are known.
    """
    import ijson

    found, number = ijson.sendable_list(), 1
    options = {"use_float": True, "multiple_values": True}
    events, paths = ijson.sendable_list(), [0]
    guard = ijson.basic_parse_coro(events, **options)
    parser = (
        ijson.parse_coro(found, **options)
        if prefix is None
        else ijson.items_coro(found, prefix, **options)
    )
    try:
        for number, piece in file.pieces(_PIECE):
            if piece:
                guard.send(encoded := piece.encode())
                if not _paths_are_short(events, paths):
                    raise InputError(
                        f"{file.name}, line {number}: a value is nested too deeply, or under names "
                        f"of over {_LONGEST_PATH:,} characters."
                    )
                parser.send(encoded)
            yield from ((number, item) for item in found)
            found.clear()
        parser.close()
    except (ijson.JSONError, UnicodeError) as error:
        cause = "it is not UTF-8" if isinstance(error, UnicodeError) else str(error).split("\n")[0]
        raise InputError(f"{file.name}, line {number}: not valid JSON: {cause}") from None
    finally:
        for each in (guard, parser):
            with suppress(ijson.JSONError):
                each.close()


def _paths_are_short(events: list[tuple[str, Any]], paths: list[int]) -> bool:
    """Use up some events. `paths` keeps the length of the path into each open list or object.

    ijson writes out every value's path, so long ones would take memory by the square.
    """
    for event, value in events:
        if event == "map_key":
            paths[-1] = paths[-2] + 1 + len(value)
        elif event in ("start_map", "start_array"):
            paths.append(paths[-1] + _ITEM)
        elif event in ("end_map", "end_array"):
            paths.pop()
        if paths[-1] > _LONGEST_PATH:
            return False
    events.clear()
    return True
