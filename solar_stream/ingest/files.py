"""What the imports of products and of events share."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from solar_stream.errors import InputError
from solar_stream.formats.layout import Layout, Sources
from solar_stream.formats.reading import Reading
from solar_stream.ingest.bulk import Imported
from solar_stream.util.progress import Progress

_REMEDY = "Nothing was imported; fix it, or pass --skip-invalid."


class FileImport(NamedTuple):
    """The files of one import, and how to read them."""

    files: Sources
    layout: Layout | None
    skip_invalid: bool
    dry_run: bool
    progress: Progress

    @contextmanager
    def reading(self) -> Iterator[Reading]:
        """Open the files for the block to read.

        A dry run goes on past a bad row, so as to show many, and fails at its end unless
        `skip_invalid` is set.
        """
        skip = self.skip_invalid or self.dry_run
        with Reading(self.files, self.layout, self.progress, skip, _REMEDY) as reading:
            yield reading
        if reading.skipped and not self.skip_invalid:
            raise InputError(f"bad rows: {reading.skipped:,}. Fix them, or pass --skip-invalid.")


def summary(reading: Reading, **counts: int) -> Imported:
    """Return an import's result, from these counts and what the reading skipped and mapped."""
    left_out = dict(reading.left_out)
    return Imported(skipped=reading.skipped, mappings=reading.mappings, left_out=left_out, **counts)
