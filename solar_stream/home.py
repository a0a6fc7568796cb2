"""A store's folder, and the parts that live in it."""

import logging
from contextlib import ExitStack, closing
from pathlib import Path
from typing import BinaryIO

from solar_stream import files
from solar_stream.checkpoints.series import Series
from solar_stream.config import Config
from solar_stream.errors import InputError
from solar_stream.index.catalog import Catalog
from solar_stream.index.clicks import Clicks
from solar_stream.log import open_log

_logger = logging.getLogger(__name__)

_CONFIG = "config.json"


def create(path: Path, config: Config) -> None:
    """Make a store. The config is written last, so a failure leaves no half-made one."""
    if (path / _CONFIG).exists():
        raise InputError(f"there is already a store at {path}.")
    if path.exists() and (not path.is_dir() or any(map(_in_the_way, path.iterdir()))):
        raise InputError(f"{path} exists and is not an empty folder. Choose another place.")
    if config.kafka.servers:
        from solar_stream.log.kafka import prepare_topics

        for warning in prepare_topics(config.kafka):
            _logger.warning("%s", warning)
    path.mkdir(parents=True, exist_ok=True)
    try:
        files.create_exclusively(path / _CONFIG, config.to_json().encode())
    except FileExistsError:
        raise InputError(f"there is already a store at {path}.") from None
    files.sync(path.resolve().parent)


def _in_the_way(entry: Path) -> bool:
    return entry.name != "lost+found" and entry.suffix != ".draft"


class Home:
    """Opens the log and the views of it. The Python API and the workers both start here."""

    def __init__(self, path: Path) -> None:
        if not (path / _CONFIG).is_file():
            raise InputError(f"there is no store at {path}. Make one with `solar-stream init`.")
        self.path = path = path.resolve()
        self.config = config = Config.read(path / _CONFIG)
        self.chunks = [
            Series(path / "checkpoints", config, f"chunk-{chunk:02d}")
            for chunk in range(config.model.chunks)
        ]
        self.ranker = Series(path / "checkpoints", config, "ranker")
        with ExitStack() as opened:
            self.log = opened.enter_context(closing(open_log(path / "log", config.kafka)))
            self.catalog = opened.enter_context(closing(Catalog(path / "index/catalog", config)))
            self.clicks = opened.enter_context(
                closing(Clicks(path / "index/clicks", config.clicks))
            )
            self._opened = opened.pop_all()

    def claim(self, series: Series) -> BinaryIO | None:
        """The right to write a series, until the file is closed. None if a worker here has it.

        This stops a second worker at once. Across hosts, exclusive manifests do it later.
        """
        return files.try_lock(self.path / "locks" / series.name)

    def close(self) -> None:
        self._opened.close()
