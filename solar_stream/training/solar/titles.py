"""Titles as training examples, so that a chunk knows a product before its first click."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from solar_stream.analysis.analyzer import Analyzer
from solar_stream.analysis.vectors import Vector, vectorise
from solar_stream.checkpoints.blobs import Arrays
from solar_stream.checkpoints.deltas import Rows
from solar_stream.config import Config
from solar_stream.errors import InputError
from solar_stream.log import codec
from solar_stream.log.interface import Batch, Position
from solar_stream.training.solar.replay import ReplayBuffer
from solar_stream.util import hashing


class Title(NamedTuple):
    """A product's title as a query vector, with its place in the products topic."""

    partition: int
    offset: int
    id: str
    vector: Vector


def titles_in(batch: Batch, analyzer: Analyzer) -> list[Title]:
    """Return the titles in a batch of the products topic. Removals, bad records and titles with no
    features are left out."""
    titles = []
    for entry in batch.entries:
        with suppress(InputError):  # The indexer reports bad records.
            id_, product, _ = codec.decode_product(entry)
            if product and (vector := vectorise(analyzer.normalised(product.title))).features:
                titles.append(Title(entry.partition, entry.offset, id_, vector))
    return titles


class Titles:
    """One chunk's place in the products topic, and a replay buffer of the titles before it."""

    def __init__(self, config: Config) -> None:
        self.position: Position = {}
        self.buffer = ReplayBuffer(config.training.replay_capacity)
        # Prices change all day, and each change brings the title again. A fingerprint in a slot
        # chosen by the id says that it was learnt. A collision only has it learnt once more.
        self._learnt = np.zeros(4 * config.products, np.uint16)
        self._relearnt: list[int] = []
        self.sizes = self.buffer.sizes | {"fingerprinted": len(self._learnt)}

    def fresh(self, titles: Sequence[Title]) -> list[Title]:
        """Return the titles that are new or changed, and record them as learnt."""
        found = []
        for title in titles:
            slot = hashing.key(title.id) % len(self._learnt)
            fingerprint = 1 + hashing.key(title.id.encode() + title.vector.features) % 0xFFFF
            unread = title.offset >= self.position.get(title.partition, 0)
            if unread and self._learnt[slot] != fingerprint:
                self._learnt[slot] = fingerprint
                self._relearnt.append(slot)
                found.append(title)
        return found

    def to_arrays(self) -> Arrays:
        return {**self.buffer.to_arrays(), "learnt": self._learnt}

    def restore(self, arrays: Arrays) -> None:
        self.buffer.restore(arrays)
        self._learnt = arrays["learnt"].copy()
        self.sizes["fingerprinted"] = len(self._learnt)

    def take_changes(self) -> dict[str, Rows]:
        slots, self._relearnt = np.array(self._relearnt, np.intp), []
        return self.buffer.take_changes() | {"fingerprinted": slots}

    def rows_to_arrays(self, rows: Mapping[str, Rows]) -> Arrays:
        own: Arrays = {
            "fingerprinted": rows["fingerprinted"],
            "learnt": self._learnt[rows["fingerprinted"]],
        }
        return {**self.buffer.rows_to_arrays(rows), **own}

    def patch(self, arrays: Arrays) -> None:
        self.buffer.patch(arrays)
        self._learnt[arrays["fingerprinted"]] = arrays["learnt"]
        self._relearnt += arrays["fingerprinted"].tolist()
