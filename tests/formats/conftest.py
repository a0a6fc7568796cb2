import pytest

from solar_stream import Event, Layout
from solar_stream.formats.events import EventReader
from solar_stream.formats.reading import Reading


@pytest.fixture
def read(tmp_path):
    """Returns the events of files with these contents, and what was left out."""

    def events(*contents, **layout):
        paths = [tmp_path / f"f{number}" for number in range(len(contents))]
        for path, content in zip(paths, contents, strict=True):
            path.write_bytes(content.encode() if type(content) is str else content)
        with Reading(paths, Layout(**layout)) as reading:
            return list(EventReader(reading).read(Event.of)), dict(reading.left_out)

    return events
