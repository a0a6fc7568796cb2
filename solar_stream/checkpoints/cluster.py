"""What all the hosts of a store must agree on, kept beside the checkpoints.

Each decision is a new numbered document that holds the whole state, and creating it is the commit.
"""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Self

from solar_stream.checkpoints import documents as sealing
from solar_stream.checkpoints.storage import Storage
from solar_stream.config import Config
from solar_stream.errors import ConflictError
from solar_stream.log.continuity import History
from solar_stream.log.cursor import Spell, spells_from_json
from solar_stream.log.interface import Topic

_FORMAT = 1
_FOLDER = "config"


@dataclass(frozen=True)
class Shared:
    generation: int
    config: Config
    """Names the live model. A host that joins starts with these settings."""
    topics: Mapping[Topic, History]
    spells: tuple[Spell, ...] = ()
    retired: Mapping[str, float] = field(default_factory=dict)
    """When each earlier model was replaced."""
    ancestors: Mapping[str, float] = field(default_factory=dict)
    """When this store was forked from each of these. Their checkpoints from before are its own."""
    enabled: tuple[str, ...] = ()
    """Those of `config.BUILT` that are switched on."""

    def sealed(self) -> bytes:
        config = json.loads(self.config.to_json())
        topics = {topic: vars(history) for topic, history in self.topics.items()}
        return sealing.seal(_FORMAT, vars(self) | {"config": config, "topics": topics})

    @classmethod
    def unsealed(cls, sealed: bytes, where: str) -> Self:
        stored = sealing.unseal(_FORMAT, sealed, where)
        return cls(
            stored["generation"],
            Config.from_json(json.dumps(stored["config"]), where),
            {topic: History.from_json(each) for topic, each in stored["topics"].items()},
            spells_from_json(stored["spells"]),
            stored["retired"],
            stored["ancestors"],
            tuple(stored["enabled"]),
        )


def newest(storage: Storage, known: Shared | None = None) -> Shared | None:
    """A damaged one raises, because going back to the one before would undo a decision."""
    generation = max(sealing.generations(storage.names(_FOLDER)), default=0)
    if not generation:
        return None
    if known and known.generation >= generation:
        return known
    name = f"{_FOLDER}/{sealing.name_of(generation)}"
    return Shared.unsealed(storage.read(name), storage.where(name))


def publish(storage: Storage, shared: Shared) -> None:
    name, sealed = f"{_FOLDER}/{sealing.name_of(shared.generation)}", shared.sealed()
    try:
        storage.create(name, sealed)
    except FileExistsError:
        if storage.read(name) != sealed:  # Or else it is our own request, which was sent twice.
            raise ConflictError(
                f"another command has just changed {storage.where(_FOLDER)}. Try again."
            ) from None
