"""Creates a node's folder, either for a new store or to join an existing one."""

import logging
import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from solar_stream.checkpoints import cluster, open_storage
from solar_stream.checkpoints.cluster import ClusterState
from solar_stream.checkpoints.storage import Storage
from solar_stream.config import Config, KafkaSettings
from solar_stream.errors import InputError
from solar_stream.log import open_log
from solar_stream.log.continuity import TopicHistory
from solar_stream.log.interface import TOPICS
from solar_stream.node import CLUSTER_STATE, CONFIG, identity
from solar_stream.util import files

_logger = logging.getLogger(__name__)

_UNFINISHED = ".solar-stream-unfinished"


@contextmanager
def making(path: Path) -> Iterator[None]:
    """Prepare an empty folder for the block to fill. The block must write the config last.

    A failure leaves nothing behind, and what a killed process left is cleared by the next attempt.
    """
    marker, existed = path / _UNFINISHED, path.exists()
    if (path / CONFIG).exists():
        raise InputError(f"there is already a store at {path}.")
    if existed and not (path.is_dir() and (marker.exists() or not _contents(path))):
        raise InputError(f"{path} exists and is not an empty folder. Choose another place.")
    files.make_folder(path)
    with files.lock(marker):
        if (path / CONFIG).exists():
            marker.unlink(missing_ok=True)
            raise InputError(f"there is already a store at {path}.")
        try:
            _clear(path)
            yield
        except BaseException:
            _clear(path)
            marker.unlink()
            if not existed:
                path.rmdir()
            raise
        marker.unlink()


def _contents(path: Path) -> list[Path]:
    return [entry for entry in path.iterdir() if entry.name not in ("lost+found", _UNFINISHED)]


def _clear(path: Path) -> None:
    for entry in _contents(path):
        shutil.rmtree(entry) if entry.is_dir() else entry.unlink()


def create(path: Path, config: Config, enabled: tuple[str, ...] = (), encoder: str = "") -> None:
    """Create a new store: its folder, its log and its first cluster state."""
    with making(path):
        storage = open_storage(path, config.checkpoints)
        check_unused(storage)
        prepare_log(config.kafka)
        with closing(open_log(path / "log", config.kafka)) as log:
            topics = {name: TopicHistory([log.identity(name)], log.start(name)) for name in TOPICS}
        first = ClusterState(1, config, topics, enabled=enabled, encoder=encoder)
        cluster.publish(storage, first)
        settle(path, config, first)


def join(path: Path, location: str, settings: Mapping[str, object]) -> None:
    """Create this host's folder for the store whose checkpoints are at the location."""
    settings = {"checkpoints.location": location, **settings}
    # Only to check the settings, as the store's own are not known yet.
    trial = Config.sized_for(1, {"kafka.servers": "any:1"}).changed(settings)
    with making(path):
        if (found := cluster.newest(open_storage(path, trial.checkpoints))) is None:
            raise InputError(
                f"there is no store at {location}. Give what `init --checkpoints` had."
            )
        settle(path, found.config.changed(settings), found)


def settle(path: Path, config: Config, known: ClusterState) -> None:
    """Finish a node's folder: write its cluster state, a new identity, and last its config."""
    files.replace(path / CLUSTER_STATE, known.to_json())
    identity.stamp(path)
    files.replace(path / CONFIG, config.to_json().encode())


def prepare_log(kafka: KafkaSettings) -> None:
    """Create any missing Kafka topic, and warn of risky settings in those that exist."""
    if kafka.servers:
        from solar_stream.log.kafka_topics import prepare_topics

        for warning in prepare_topics(kafka):
            _logger.warning("%s", warning)


def check_unused(storage: Storage) -> None:
    """Check that shared storage holds no store, and really refuses to create a name twice."""
    if not storage.cache:
        return
    if cluster.newest(storage):
        raise InputError(
            f"there is already a store at {storage.location}. To add this host to it, use "
            "`solar-stream join`."
        )
    probe = f"probe-{os.urandom(8).hex()}"
    try:
        storage.create(probe, b"first")
    except FileNotFoundError:
        raise InputError(f"the bucket of {storage.location} does not exist.") from None
    with suppress(FileExistsError):
        storage.create(probe, b"second")
    exclusive = storage.read(probe) == b"first"
    storage.delete(probe)
    if not exclusive:
        raise InputError(
            f"{storage.location} ignores If-None-Match, so two workers could overwrite each other."
        )
