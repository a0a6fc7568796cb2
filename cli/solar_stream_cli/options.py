"""Options that several commands share, and parsers for their values."""

import os
import re
import time
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from solar_stream.analysis.filter_text import BOUNDS
from solar_stream.analysis.filters import Condition, Range
from solar_stream.errors import InputError, shown
from solar_stream.records import parse_time
from solar_stream.schema import as_number
from solar_stream.search.matchers import MATCHERS
from solar_stream.search.request import SearchOptions

DEFAULT_STORE = Path("solar-store")

StorePath = Annotated[
    Path, typer.Option("--store", envvar="SOLAR_STREAM_STORE", help="The store's folder.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, for programs.")]
Files = Annotated[
    list[str],
    typer.Argument(
        metavar="FILE",
        help="CSV, TSV, JSON, JSON Lines, Parquet, xlsx or XML, plain or gzipped; a folder; or -.",
    ),
]
SkipInvalid = Annotated[
    bool, typer.Option("--skip-invalid", help="Pass over bad rows instead of stopping.")
]
Device = Annotated[str, typer.Option(help="Where to train: auto, cpu or cuda:N.")]
Matchers = Annotated[
    str | None,
    typer.Option(help=f"Any of {','.join(MATCHERS)}. Default: all that are switched on."),
]

Settings = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="NAME=VALUE", help="Any other setting. Can be repeated."),
]
Checkpoints = Annotated[
    str | None,
    typer.Option(metavar="FOLDER|s3://...", help="Keep checkpoints where other hosts can join."),
]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Only say what would happen.")]

_UNITS = {"s": 1, "m": 60, "h": 3_600, "d": 86_400}


LANGUAGE = "That of the products and queries: a code such as en, de or ja, or none."


def matching(
    matchers: Matchers = None,
    m: Annotated[int | None, typer.Option("-m", help="Buckets to take from every chunk.")] = None,
    scoring: Annotated[
        Literal["log", "paper"], typer.Option(help="Sum log-probabilities, or use the paper's sum.")
    ] = "log",
    exhaustive: Annotated[bool, typer.Option("--exhaustive", help="Take no shortcut.")] = False,
    beam: Annotated[int | None, typer.Option(help="Clusters that a built matcher follows.")] = None,
) -> SearchOptions:
    """The group of options that steers the matchers."""
    chosen = names(matchers)
    return SearchOptions(matchers=chosen, m=m, scoring=scoring, exhaustive=exhaustive, beam=beam)


def model_settings(
    chunks: Annotated[int | None, typer.Option(help="K, the number of networks.")] = None,
    buckets: Annotated[int | None, typer.Option(help="B, the outputs of each.")] = None,
    inputs: Annotated[int | None, typer.Option(help="The rows that features hash to.")] = None,
    hidden: Annotated[int | None, typer.Option(help="The hidden units of each network.")] = None,
    seed: Annotated[int | None, typer.Option(help="Gives each chunk's own seed.")] = None,
) -> dict[str, object]:
    """The group of options that stand for the model's settings."""
    shape = {"chunks": chunks, "buckets": buckets, "inputs": inputs, "hidden": hidden, "seed": seed}
    return {f"model.{name}": value for name, value in shape.items() if value is not None}


def conditions(given: Sequence[str] | None) -> dict[str, Condition]:
    """Parse filters such as brand=Acme and price<=60. Repeating NAME=VALUE with one name allows any
    of the values."""
    values: dict[str, list[str]] = {}
    ranges: dict[str, dict[str, Any]] = {}
    for each in given or ():
        if not (match := re.fullmatch(r"([^<>=!]+?)\s*(<=|>=|<|>|=)\s*([^=].*)", each, re.DOTALL)):
            raise InputError(
                f"--filter takes NAME=VALUE, or <, <=, > or >= a number, not {shown(each)}."
            )
        name, operator, value = match.groups()
        if operator == "=":
            values.setdefault(name, []).append(value)
        elif (number := as_number(value)) is None or BOUNDS[operator] in ranges.get(name, ()):
            raise InputError(f"the bound in {shown(each)} must be a number, given once.")
        else:
            ranges.setdefault(name, {})[BOUNDS[operator]] = number
    if both := values.keys() & ranges.keys():
        raise InputError(f"the filter on {shown(min(both))} has both values and a range.")
    return {**values, **{name: Range(**bounds) for name, bounds in ranges.items()}}


def pairs(flag: str, given: Sequence[str] | None) -> dict[str, str]:
    """Parse the NAME=VALUE pairs of a repeated flag."""
    found: dict[str, str] = {}
    for pair in given or ():
        name, equals, value = pair.partition("=")
        if not name or not equals:
            raise InputError(f"{flag} takes NAME=VALUE, not {shown(pair)}.")
        if name in found:
            raise InputError(f"{flag} gives {shown(name)} twice.")
        found[name] = value
    return found


def settings(
    given: Sequence[str] | None, *, kafka: str | None = None, checkpoints: str | None = None
) -> dict[str, object]:
    """Collect the settings from --set, and from the flags that stand for a setting."""
    named = {"kafka.servers": kafka, "checkpoints.location": checkpoints and location(checkpoints)}
    return {**pairs("--set", given), **{n: v for n, v in named.items() if v is not None}}


def location(given: str) -> str:
    """Return a URL as it is, or a folder as an absolute path."""
    return given if "://" in given else os.path.abspath(given)


def duration(given: str) -> float | None:
    """Parse a length of time such as 30m or 2d into seconds, or return None if it is not one."""
    found = re.fullmatch(r"(\d{1,9}(?:\.\d+)?)([smhd])", given)
    return float(found[1]) * _UNITS[found[2]] if found else None


def moment(flag: str, given: str) -> float:
    """Parse a time into seconds since 1970. It may be a Unix time, an age such as 90d, or ISO 8601,
    which is in UTC unless it gives an offset."""
    if (age := duration(given)) is not None:
        return time.time() - age
    if re.fullmatch(r"[0-9]{9,13}(\.[0-9]+)?", given):
        return parse_time(float(given)) or 0.0
    try:
        parsed = datetime.fromisoformat(given)
        return (parsed if parsed.tzinfo else parsed.replace(tzinfo=UTC)).timestamp()
    except ValueError:
        raise InputError(
            f"{flag} takes an age such as 45m, 6h or 90d, or a time such as "
            f"2026-01-31T12:00:00Z, not {shown(given)}."
        ) from None


def names(given: str | None) -> list[str]:
    """Split a comma-separated list."""
    return [name.strip() for name in given.split(",")] if given else []


def chunk_numbers(given: str, count: int) -> list[int]:
    """Return the chunks that --chunks names: "all", a list such as "0-3,6", or a share such as
    "1/2", which is the first of two equal parts."""
    if given == "all":
        return list(range(count))
    if share := re.fullmatch(r"(\d{1,3})/(\d{1,3})", given):
        part, parts = map(int, share.groups())
        if not 1 <= part <= parts <= count:
            raise InputError(f"there is no share {given} of this store's {count} chunks.")
        return list(range((part - 1) * count // parts, part * count // parts))
    chosen: set[int] = set()
    for item in given.split(","):
        span = re.fullmatch(r"\s*(\d{1,9})(?:-(\d{1,9}))?\s*", item)
        if not span or int(span[1]) > (last := int(span[2] or span[1])):
            raise InputError(f"--chunks takes all, 0-3,6 or a share like 1/2, not {shown(given)}.")
        if last >= count:
            raise InputError(f"there is no chunk {last}: this store has chunks 0 to {count - 1}.")
        chosen.update(range(int(span[1]), last + 1))
    return sorted(chosen)
