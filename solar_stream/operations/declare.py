"""Declares a copied or restored store to be a replica or a fork, so that it may write."""

import os
import shutil
import time
from collections.abc import Mapping
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from solar_stream.checkpoints import cluster, open_storage
from solar_stream.checkpoints.cluster import ClusterState
from solar_stream.checkpoints.storage import Storage
from solar_stream.config import Config
from solar_stream.errors import InputError
from solar_stream.ingest.catalog_writer import CatalogWriter
from solar_stream.log import open_log
from solar_stream.log.continuity import TopicHistory
from solar_stream.log.interface import TOPICS, Topic, lag
from solar_stream.node import CLUSTER_STATE, CONFIG, Node, creation, sync
from solar_stream.node.identity import stamp
from solar_stream.operations.backup import copy_checkpoints
from solar_stream.util import files
from solar_stream.util.progress import Progress


def replica(path: Path, settings: Mapping[str, object], progress: Progress) -> None:
    """Declare the copy to be the same store: another node of it, or the original's replacement.

    Its own checkpoints are copied to the shared location if that holds no store. Otherwise the
    shared ones are used.
    """
    with Node(path) as node:
        config = node.config.changed(settings)
        if bool(config.kafka.servers) != bool(node.config.kafka.servers):
            raise InputError("a replica keeps its kind of log. A fork can change that.")
        target = open_storage(node.path, config.checkpoints)
        if (state := cluster.newest(target)) is None:
            state = replace(node.cluster, config=config)
            _move(node, state, target, progress)
        elif state.config.store_id != config.store_id:
            raise InputError(f"{target.location} holds another store.")
    _adopt(path, config, state)
    _finish(path, target)


def fork(path: Path, settings: Mapping[str, object], progress: Progress) -> None:
    """Declare the copy to be a new store, which starts with all that the original knew.

    It never touches the original's topics or checkpoints. A store on Kafka moves to the embedded
    log, unless the settings name new topics.
    """
    with Node(path) as node:
        if node.host_id:
            raise InputError(f"{path} is not a copy. Copy it or restore a backup, and fork that.")
        before = node.refresh(now=True)
        names_topics = any(name.startswith("kafka.") for name in settings)
        alone = {"checkpoints.location": "", **({} if names_topics else {"kafka.servers": ""})}
        config = replace(node.config.changed(alone | dict(settings)), store_id=os.urandom(16).hex())
        if config.kafka.servers and config.kafka.group_prefix == node.config.kafka.group_prefix:
            config = config.changed({"kafka.group_prefix": f"solar-{config.store_id[:8]}"})
        target = open_storage(node.path, config.checkpoints)
        creation.check_unused(target)
        if not node.config.kafka.servers:  # The log that it may be leaving is at hand.
            for view in (node.catalog, node.clicks):
                view.catch_up(node.log, node.log.end(view.topic), progress)
        state = replace(
            before,
            generation=before.generation + 1,
            config=config,
            topics=_topics(node, config, before),
            ancestors={**before.ancestors, before.config.store_id: time.time()},
        )
        _move(node, state, target, progress)
    _adopt(path, config, state)
    moved = len(state.topics["products"].identities) > 1
    if moved:
        with Node(path) as node, closing(CatalogWriter(node)) as writer:
            writer.log_again(progress)
    _finish(path, target)
    if moved:
        with Node(path) as node:
            sync.checkpoint_clicks(node, now=True)


def _topics(node: Node, config: Config, before: ClusterState) -> dict[Topic, TopicHistory]:
    """Return the fork's topic histories. A new log is recorded as the next incarnation of each
    topic, so the views keep their state and read the new log from its start."""
    topics = dict(before.topics)
    if config.kafka.servers or node.config.kafka.servers:
        creation.prepare_log(config.kafka)
        with closing(open_log(node.path / "log", config.kafka)) as log:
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


def _move(node: Node, state: ClusterState, target: Storage, progress: Progress) -> None:
    if target.location != node.storage.location:
        creation.check_unused(target)
        copy_checkpoints(node.model, target, progress)
    cluster.publish(target, state)


def _adopt(path: Path, config: Config, state: ClusterState) -> None:
    files.replace(path / CLUSTER_STATE, state.to_json())
    files.replace(path / CONFIG, config.to_json().encode())


def _finish(path: Path, target: Storage) -> None:
    """Give the folder its own identity, and delete local checkpoints that are no longer used.

    This is the last step, so that an interrupted declaration can be made again.
    """
    stamp(path)
    if target.cache and not Path(target.location).is_relative_to(path.resolve() / "checkpoints"):
        shutil.rmtree(path / "checkpoints", ignore_errors=True)
