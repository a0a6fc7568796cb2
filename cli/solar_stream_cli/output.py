"""Printing. Users' text is never read as markup or as the terminal's escape codes."""

import json
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

from solar_stream import BuildStatus
from solar_stream.util.progress import Progress, silent

# Control characters, line separators, overrides of writing direction, and lone surrogates.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def plain(text: str) -> str:
    """Return the text on one line, with anything that a terminal would act on escaped."""
    return _UNSAFE.sub(lambda match: ascii(match[0])[1:-1], text)


def say(text: str = "") -> None:
    """Print one line of the result to standard output."""
    print(plain(text), flush=True)


def note(text: str) -> None:
    """Print a remark that is not part of the result to standard error."""
    print(plain(text), file=sys.stderr)


def say_json(value: object) -> None:
    """Print a value as one line of JSON that is safe for a terminal."""
    text = json.dumps(value, ensure_ascii=sys.stdout.encoding.lower() != "utf-8")
    print(_UNSAFE.sub(lambda match: f"\\u{ord(match[0]):04x}", text))


def count(number: int, noun: str) -> str:
    """Format a number with its noun, as in "1 event" or "2,000 events"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def size(count: float) -> str:
    """Format a number of bytes in MB or GB."""
    return f"{count / 1e9:,.1f} GB" if count >= 1e9 else f"{max(1, count / 1e6):,.0f} MB"


def table(headers: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Print a table. A header that starts with ">" marks a column of numbers, which is aligned to
    the right."""
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    grid = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for header in headers:
        side = "right" if header.startswith(">") else "left"
        grid.add_column(Text(plain(header.lstrip(">"))), justify=side, overflow="fold")  # type: ignore[arg-type]
    for row in rows:
        grid.add_row(*(Text(plain(cell)) for cell in row))
    # Output that goes to a file or a pipe is not wrapped to fit an imagined screen.
    Console(width=None if sys.stdout.isatty() else 1_000).print(grid)


@contextmanager
def progress_bars() -> Iterator[Progress]:
    """Yield a progress callback that draws a bar for each stage, or does nothing if standard error
    is not a terminal."""
    if not sys.stderr.isatty():
        yield silent
        return
    from rich import progress
    from rich.console import Console

    tasks: dict[str, progress.TaskID] = {}
    with progress.Progress(
        console=Console(stderr=True), transient=True, redirect_stdout=False
    ) as bars:

        def report(stage: str, done: int, total: int | None) -> None:
            if stage not in tasks:
                tasks[stage] = bars.add_task(stage, total=total)
            bars.update(tasks[stage], completed=done, total=total)

        yield report


def described(build: BuildStatus) -> str:
    """Summarise a build's size and cost in one phrase."""
    return (
        f"{count(build.products, 'product')} in {size(build.bytes)}, built from "
        f"{count(build.events, 'event')} in {build.seconds:,.1f} s"
    )
