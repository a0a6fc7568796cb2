"""What both kinds of import share."""

from collections.abc import Iterator
from contextlib import contextmanager

from solar_stream.errors import InputError
from solar_stream.formats.layout import Layout, Sources
from solar_stream.formats.reading import Reading
from solar_stream.util.progress import Progress

_REMEDY = "Nothing was imported; fix it, or pass --skip-invalid."


@contextmanager
def checking(
    sources: Sources, layout: Layout | None, skip_invalid: bool, dry_run: bool, progress: Progress
) -> Iterator[Reading]:
    """A dry run goes on past a bad row, so as to show many, and fails at its end."""
    skip = skip_invalid or dry_run
    with Reading(sources, layout, progress, skip_invalid=skip, remedy=_REMEDY) as reading:
        yield reading
    if reading.skipped and not skip_invalid:
        raise InputError(f"bad rows: {reading.skipped:,}. Fix them, or pass --skip-invalid.")
