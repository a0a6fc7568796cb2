"""The cluster state: what all the nodes of a store must agree on.

It is kept beside the checkpoints. Each decision is a new numbered document that holds the whole
state, and creating that document is the commit.
"""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Self

from solar_stream.checkpoints import documents
from solar_stream.checkpoints.storage import Storage
from solar_stream.config import Config
from solar_stream.errors import ConflictError
from solar_stream.log.continuity import TopicHistory
from solar_stream.log.interface import Topic
from solar_stream.log.ranges import (
    STORED_RANGES,
    RolledBackRange,
    ranges_from_json,
    ranges_to_json,
)

_FORMAT = 2
_FOLDER = "config"


@dataclass(frozen=True)
class ClusterState:
    """One generation of the cluster state. Every decision makes a new one."""

    generation: int
    config: Config
    """The config of the live model. A node that joins starts with these settings."""
    topics: Mapping[Topic, TopicHistory]
    rolled_back: tuple[RolledBackRange, ...] = ()
    retired: Mapping[str, float] = field(default_factory=dict)
    """When each earlier model was replaced, by model id."""
    ancestors: Mapping[str, float] = field(default_factory=dict)
    """When this store was forked from each earlier store, by store id.

    Checkpoints that an ancestor wrote before the fork count as this store's own.
    """
    enabled: tuple[str, ...] = ()
    """The built matchers that are switched on."""
    encoder: str = ""
    """The semantic matcher's model, by its name or its folder. Empty if that is switched off."""

    @property
    def secret(self) -> bytes:
        """The key of user ids' hashes and of search ids. It is the id of the first store in this
        one's line, so a fork still recognises the users in its log. No client sees it."""
        first = min(self.ancestors, key=self.ancestors.__getitem__, default=self.config.store_id)
        return first.encode()

    def to_json(self) -> bytes:
        stored = vars(self) | {"config": json.loads(self.config.to_json())}
        stored[STORED_RANGES] = ranges_to_json(stored.pop("rolled_back"))
        topics = {topic: vars(history) for topic, history in self.topics.items()}
        return documents.dumps(_FORMAT, stored | {"topics": topics})

    @classmethod
    def from_json(cls, document: bytes, where: str) -> Self:
        stored = documents.loads(_FORMAT, document, where)
        with documents.interpreting(where):
            return cls(
                stored["generation"],
                Config.from_json(json.dumps(stored["config"]), where),
                {topic: TopicHistory.from_json(each) for topic, each in stored["topics"].items()},
                ranges_from_json(stored[STORED_RANGES]),
                stored["retired"],
                stored["ancestors"],
                tuple(stored["enabled"]),
                stored.get("encoder", ""),
            )


def newest(storage: Storage, known: ClusterState | None = None) -> ClusterState | None:
    """Return the newest cluster state, or None if the storage has none.

    It returns `known` if there is nothing newer. A damaged document raises, because falling back on
    the one before would undo a decision.
    """
    generation = max(documents.generations(storage.names_recent(_FOLDER)), default=0)
    if not generation:
        return None
    if known and known.generation >= generation:
        return known
    name = f"{_FOLDER}/{documents.name_of(generation)}"
    return ClusterState.from_json(storage.read(name), storage.where(name))


def publish(storage: Storage, state: ClusterState) -> None:
    """Commit a new cluster state. Raises ConflictError if another has taken its generation."""
    name, document = f"{_FOLDER}/{documents.name_of(state.generation)}", state.to_json()
    try:
        storage.create(name, document)
        storage.signal_change()
    except FileExistsError:
        storage.signal_change()  # Its writer may have died before it could.
        if storage.read(name) != document:  # Or else it is our own request, which was sent twice.
            raise ConflictError(
                f"another command has just changed {storage.where(_FOLDER)}. Try again."
            ) from None
