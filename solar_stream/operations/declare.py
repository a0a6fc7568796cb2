"""Says what a copied or restored store is, so that it may write."""

import os
import shutil
import time
from collections.abc import Mapping
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from solar_stream.checkpoints import cluster as shared
from solar_stream.checkpoints import open_storage
from solar_stream.checkpoints.cluster import Shared
from solar_stream.checkpoints.storage import Storage
from solar_stream.config import Config
from solar_stream.errors import InputError
from solar_stream.ingest.catalog_writer import CatalogWriter
from solar_stream.log import open_log
from solar_stream.log.continuity import History
from solar_stream.log.interface import TOPICS, Topic, lag
from solar_stream.node import CONFIG, KNOWN, Home, creation
from solar_stream.node import identity as host
from solar_stream.node import sync as upkeep
from solar_stream.operations.backup import copy_checkpoints
from solar_stream.util import files
from solar_stream.util.progress import Progress


def replica(path: Path, settings: Mapping[str, object], progress: Progress) -> None:
    """The same store: another host of it, or the one that takes the original's place.

    Its own checkpoints move to the shared place if that holds none, and otherwise give way.
    """
    with closing(Home(path)) as home:
        config = home.config.changed(settings)
        if bool(config.kafka.servers) != bool(home.config.kafka.servers):
            raise InputError("a replica keeps its kind of log. A fork can change that.")
        target = open_storage(home.path, config.checkpoints)
        if (state := shared.newest(target)) is None:
            state = replace(home.shared, config=config)
            _move(home, state, target, progress)
        elif state.config.store_id != config.store_id:
            raise InputError(f"{target.location} holds another store.")
    _adopt(path, config, state)
    _finish(path, target)


def fork(path: Path, settings: Mapping[str, object], progress: Progress) -> None:
    """A new store that starts with what this one knows, and never touches the original's topics or
    checkpoints. On Kafka it moves to the embedded log, unless the settings name new topics."""
    with closing(Home(path)) as home:
        if home.host_id:
            raise InputError(f"{path} is not a copy. Copy it or restore a backup, and fork that.")
        before = home.refresh(now=True)
        names_topics = any(name.startswith("kafka.") for name in settings)
        alone = {"checkpoints.location": "", **({} if names_topics else {"kafka.servers": ""})}
        config = replace(home.config.changed(alone | dict(settings)), store_id=os.urandom(16).hex())
        if config.kafka.servers and config.kafka.group_prefix == home.config.kafka.group_prefix:
            config = config.changed({"kafka.group_prefix": f"solar-{config.store_id[:8]}"})
        target = open_storage(home.path, config.checkpoints)
        creation.check_unused(target)
        if not home.config.kafka.servers:  # The log that it may be leaving is at hand.
            _catch_up(home, progress)
        state = replace(
            before,
            generation=before.generation + 1,
            config=config,
            topics=_topics(home, config, before),
            ancestors={**before.ancestors, before.config.store_id: time.time()},
        )
        _move(home, state, target, progress)
    _adopt(path, config, state)
    moved = len(state.topics["products"].identities) > 1
    if moved:
        with closing(Home(path)) as home, closing(CatalogWriter(home)) as writer:
            writer.log_again(progress)
    _finish(path, target)
    if moved:
        with closing(Home(path)) as home:
            upkeep.checkpoint_clicks(home, now=True)


def _catch_up(home: Home, progress: Progress) -> None:
    home.catalog.catch_up(home.log, home.log.end("products"), progress)
    home.clicks.catch_up(home.log, home.log.end("events"), progress)


def _topics(home: Home, config: Config, before: Shared) -> dict[Topic, History]:
    """A new log is another incarnation, so the views keep their state and read all of it."""
    topics = dict(before.topics)
    if config.kafka.servers or home.config.kafka.servers:
        creation.prepare_log(config.kafka)
        with closing(open_log(home.path / "log", config.kafka)) as log:
            for topic in TOPICS:
                history, identity = before.topics[topic], log.identity(topic)
                if identity == history.identities[-1] and not config.kafka.servers:
                    continue  # An interrupted fork got this far.
                if identity in history.identities or lag({}, log.end(topic)):
                    raise InputError(
                        f"a fork needs a new, empty {topic} topic. Name one with "
                        f"--set kafka.{topic}_topic=NAME."
                    )
                topics[topic] = replace(history, identities=[*history.identities, identity])
    return topics


def _move(home: Home, state: Shared, target: Storage, progress: Progress) -> None:
    if target.location != home.storage.location:
        creation.check_unused(target)
        copy_checkpoints(home.model, target, progress)
    shared.publish(target, state)


def _adopt(path: Path, config: Config, state: Shared) -> None:
    files.replace(path / KNOWN, state.sealed())
    files.replace(path / CONFIG, config.to_json().encode())


def _finish(path: Path, target: Storage) -> None:
    """The stamp comes last, so that an interrupted declaration can be made again."""
    host.stamp(path)
    if target.cache and not Path(target.location).is_relative_to(path.resolve() / "checkpoints"):
        shutil.rmtree(path / "checkpoints", ignore_errors=True)
