"""Log lines on standard error, for people or as JSON. Users' text never starts a line."""

import json
import logging
import os
import sys
from datetime import UTC, datetime

from solar_stream_cli.output import plain

LEVEL = "SOLAR_STREAM_LOG_LEVEL"
_FORMAT = "SOLAR_STREAM_LOG_FORMAT"


class _Handler(logging.Handler):
    """Looks up stderr each time, so that lines land above a progress bar, not across it."""

    worker: str | None = None

    def format(self, record: logging.LogRecord) -> str:
        level, message = record.levelname.lower(), record.getMessage()
        trace = logging.Formatter().formatException(record.exc_info) if record.exc_info else ""
        moment = datetime.fromtimestamp(record.created, UTC)
        if os.environ.get(_FORMAT, "").lower() == "json":
            line = {"time": moment.isoformat(timespec="milliseconds"), "level": level}
            line |= {"worker": self.worker or "", "message": message}
            extras = getattr(record, "facts", {}) | ({"traceback": trace} if trace else {})
            return json.dumps({**line, "pid": record.process, **extras})
        prefix = f"{moment.astimezone():%F %T} {self.worker} " if self.worker else ""
        return "\n    ".join(map(plain, [f"{prefix}{level}: {message}", *trace.splitlines()]))

    def emit(self, record: logging.LogRecord) -> None:
        try:  # In one write, as workers share the stream.
            print(f"{self.format(record)}\n", end="", file=sys.stderr, flush=True)
        except OSError:  # A worker whose terminal has gone must still write its checkpoint.
            self.handleError(record)


_HANDLER = _Handler()


def start(*, worker: str | None = None) -> None:
    """Set up logging. A command shows only warnings and errors. A worker also shows its progress,
    with the time and its name on each line."""
    _HANDLER.worker = worker
    logging.basicConfig(handlers=[_HANDLER])
    # These libraries' errors reach us as exceptions, and their logs might quote credentials.
    for library in ("kafka", "botocore", "aiobotocore", "s3fs", "asyncio"):
        logging.getLogger(library).handlers = [logging.NullHandler()]
        logging.getLogger(library).propagate = False
    chatty = worker and os.environ.get(LEVEL, "info").lower() != "warning"
    for package in ("solar_stream", "solar_stream_workers"):
        logging.getLogger(package).setLevel(logging.INFO if chatty else logging.WARNING)


def fatal(message: str) -> None:
    """Log the last line of a command that failed. It starts with "error:" unless logs are JSON."""
    if os.environ.get(_FORMAT, "").lower() != "json":
        _HANDLER.worker = None
    logging.getLogger("solar_stream").error("%s", message)
