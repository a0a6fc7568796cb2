"""Reading and blocking the events log, for the tests of tracked searches."""

from contextlib import closing, contextmanager

from solar_stream.log import codec
from solar_stream.log.embedded import EmbeddedLog
from tests.support import shop

_STOCKED = len(shop.EVENTS)


def logged(path, after=_STOCKED):
    """The events as they are in the embedded log, by default without those of the tiny shop."""
    with closing(EmbeddedLog(path / "log")) as log:
        entries = log.reader("events").read({0: after}, 100_000, 0).entries
    return list(map(codec.decode_event, entries))


@contextmanager
def log_blocked(path):
    """Hold the embedded log's write lock, so that an append in any thread or process hangs."""
    with closing(EmbeddedLog(path / "log")) as log, log._db.write():
        yield


def files_with(folder, text):
    return [f for f in folder.rglob("*") if f.is_file() and text.encode() in f.read_bytes()]
