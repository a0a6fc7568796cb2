"""Options that several commands share, and parsers for their values."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

from solar_stream.errors import InputError, shown

DEFAULT_STORE = Path("solar-store")

StorePath = Annotated[
    Path, typer.Option("--store", envvar="SOLAR_STREAM_STORE", help="The store's folder.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, for programs.")]
Device = Annotated[str, typer.Option(help="Where to train: auto, cpu or cuda:N.")]
Listen = Annotated[
    str,
    typer.Option(
        metavar="HOST:PORT", envvar="SOLAR_STREAM_LISTEN", help="Port 0 picks a free port."
    ),
]


def pairs(flag: str, given: Sequence[str] | None) -> dict[str, str]:
    """The NAME=VALUE pairs of a repeated flag."""
    found: dict[str, str] = {}
    for pair in given or ():
        name, equals, value = pair.partition("=")
        if not name or not equals:
            raise InputError(f"{flag} takes NAME=VALUE, not {shown(pair)}.")
        if name in found:
            raise InputError(f"{flag} gives {shown(name)} twice.")
        found[name] = value
    return found


def names(given: str | None) -> list[str]:
    """A list with commas between its items."""
    return [name.strip() for name in given.split(",")] if given else []


def chunk_numbers(given: str, count: int) -> list[int]:
    """The chunks in "all", in a list such as "0-3,6", or in a share such as "1/2"."""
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
