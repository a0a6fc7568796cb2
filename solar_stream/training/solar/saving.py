"""Writes and restores one chunk's checkpoints, whole or as what has changed.

A delta holds weights as int8, and only the rows that have moved by more than rounding does. That
follows Check-N-Run (Eisenman and others, 2022). So after a crash a trainer resumes from the very
weights that were being served. An *exact* checkpoint also holds the changed rows as floats.
"""

from collections.abc import Mapping
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from solar_stream.checkpoints import deltas
from solar_stream.checkpoints.blobs import Arrays
from solar_stream.checkpoints.deltas import Chain, Rows
from solar_stream.checkpoints.publishing import Publisher
from solar_stream.checkpoints.series import Checkpoint, Series
from solar_stream.config import Config
from solar_stream.errors import SolarStreamError
from solar_stream.log.cursor import Cursor
from solar_stream.models.solar import Delta, Snapshot, quantise
from solar_stream.training.solar import batch
from solar_stream.training.solar.network import Network

_EXACT = "exact"
_LAYERS = ("embedding", "output")
# The root mean square by which a row may differ from the one that is served, in a layer's mean
# int8 steps. Rounding alone gives 0.29.
_DRIFT, _BIAS_DRIFT = 0.75, 0.02
_DELTAS_A_FULL = 3  # A full checkpoint is due when the deltas since the last have cost this many.
_UNTOUCHED, _SINCE_FULL, _SINCE_DELTA = range(3)


class Part(Protocol):
    """A chunk's state other than its network, which is saved without loss."""

    @property
    def sizes(self) -> Mapping[str, int]:
        """How many rows each of its tables can have."""

    def to_arrays(self) -> Arrays: ...

    def restore(self, arrays: Arrays) -> None: ...

    def take_changes(self) -> Mapping[str, Rows]:
        """Return each table's rows that have changed since this was last called."""

    def rows_to_arrays(self, rows: Mapping[str, Rows]) -> Arrays:
        """Return some rows of each table, with their numbers."""

    def patch(self, arrays: Arrays) -> None:
        """Apply what `rows_to_arrays` returned. Those rows then count as changed."""


class _Served:
    """One layer as the servers have it, and which of its rows have been trained since."""

    def __init__(self, rows: int, width: int) -> None:
        self.weights, self.scale = np.zeros((rows, width), np.int8), np.zeros(rows, np.float32)
        self.touched = np.zeros(rows, np.int8)

    def drifted(self, rows: Rows, weights: NDArray[np.float32]) -> NDArray[np.bool_]:
        error = weights - self.weights[rows] * self.scale[rows, None]
        step = self.scale.sum() / max(1, np.count_nonzero(self.scale))
        return np.einsum("ij,ij->i", error, error) > error.shape[1] * (_DRIFT * step) ** 2  # type: ignore[no-any-return]


class Saver:
    """Keeps one chunk's series. Create it before loading that, as for a `Publisher`."""

    def __init__(
        self,
        series: Series,
        config: Config,
        network: Network,
        rows: batch.Rows,
        parts: Mapping[str, Part],
    ) -> None:
        self.publisher, self._name = Publisher(series, config), series.name
        self._network, self._rows, self._parts = network, rows, parts
        model = config.model
        sizes = zip(_LAYERS, (model.inputs, model.buckets), strict=True)
        self._served = {name: _Served(size, model.hidden) for name, size in sizes}
        self._signatures = np.zeros(model.inputs, np.uint64)
        self._biases = np.zeros(model.buckets, np.float32)
        self._chain = Chain(self._sizes)
        self._last: Checkpoint | None = None
        """What the next delta would follow."""
        self._full_bytes = self._delta_bytes = 0
        self.is_exact = True
        """Whether the last checkpoint held the weights without loss."""

    @property
    def _sizes(self) -> dict[str, int]:
        """How many rows each table can have."""
        sizes = {name: len(served.scale) for name, served in self._served.items()}
        for name, part in self._parts.items():
            sizes |= {f"{name}.{table}": size for table, size in part.sizes.items()}
        return sizes

    def touch(self, trained: batch.Batch) -> None:
        """Record that a step has changed the batch's rows."""
        self._served["embedding"].touched[trained.rows] = _SINCE_DELTA
        self._served["output"].touched[trained.buckets] = _SINCE_DELTA

    def save(
        self, cursor: Cursor, info: Mapping[str, Any], own: Mapping[str, Arrays], *, exact: bool
    ) -> None:
        """Publish the next generation. The blobs in `own` belong to it alone."""
        last, chain, info = self._last, self._chain, {**info, "sizes": self._sizes}
        if last and self._is_delta_cheaper(last, exact) and self._can_follow(last):
            contents = {deltas.name_of(chain.next): self._delta(exact)}
            contents |= {_EXACT: self._exact_rows()} if exact else {}
            spent = self._delta_bytes + _bytes_in(contents)
            lasting = {"snapshot", "network", *self._parts, *chain.earlier()}
            kept = {name: last.blobs[name] for name in lasting}
            info["delta bytes"] = spent
            self._last = self.publisher.publish(cursor, info, {**contents, **own}, kept)
            self._delta_bytes, self.is_exact, chain.next = spent, exact, chain.next + 1
        else:
            self._last, contents = None, self._full()
            self._start_chain(contents)
            self._last = self.publisher.publish(cursor, info, {**contents, **own})
            self.is_exact = True

    def _is_delta_cheaper(self, last: Checkpoint, exact: bool) -> bool:
        if self.publisher.starts_a_day(last):  # It would keep its whole chain on disk for days.
            return False
        changed = sum(np.count_nonzero(each.touched) for each in self._served.values())
        if exact and 4 * changed > self._rows.used + len(self._biases):
            return False
        return self._delta_bytes < _DELTAS_A_FULL * self._full_bytes

    def _can_follow(self, last: Checkpoint) -> bool:
        """A chain that has lost a file is of no use, and only a full checkpoint mends that."""
        return self.publisher.is_intact(last, thorough=self._chain.next % deltas.RADIX == 0)

    def _full(self) -> dict[str, Arrays]:
        network = self._finite(self._network.to_arrays(self._rows.used))
        snapshot = Snapshot.of(self._rows.to_arrays(), network)._asdict()
        parts = {name: part.to_arrays() for name, part in self._parts.items()}
        return {"snapshot": snapshot, "network": network, **parts}

    def _start_chain(self, full: Mapping[str, Arrays]) -> None:
        snapshot = Snapshot(**full["snapshot"])
        self._serve(Delta(np.arange(len(snapshot.rows)), np.arange(len(snapshot.output)), snapshot))
        for served in self._served.values():
            served.touched[:] = _UNTOUCHED
        for part in self._parts.values():
            part.take_changes()
        self._chain, self._full_bytes, self._delta_bytes = Chain(self._sizes), _bytes_in(full), 0

    def _serve(self, delta: Delta) -> None:
        (places, buckets, new), (embedding, output) = delta, self._served.values()
        embedding.weights[places], embedding.scale[places] = new.embedding, new.embedding_scale
        output.weights[buckets], output.scale[buckets] = new.output, new.output_scale
        self._signatures[places], self._biases[buckets] = new.signatures, new.output_bias

    def _delta(self, exact: bool) -> Arrays:
        self._note_moves(exact)
        places, buckets = map(self._chain.due, _LAYERS)
        embedding, output = self._served.values()
        state = self._network.rows_to_arrays(places, buckets, without=_LAYERS)
        changed = Snapshot(
            self._rows.hashed[places],
            self._signatures[places],
            embedding.weights[places],
            embedding.scale[places],
            state["hidden_bias"].flatten(),
            output.weights[buckets],
            output.scale[buckets],
            self._biases[buckets],
        )
        arrays = {**Delta(places, buckets, changed).to_arrays(), **_named("network", state)}
        for name, part in self._parts.items():
            for table, rows in part.take_changes().items():
                self._chain.note(f"{name}.{table}", rows)
            due = {table: self._chain.due(f"{name}.{table}") for table in part.sizes}
            arrays |= _named(name, part.rows_to_arrays(due))
        return arrays

    def _note_moves(self, exact: bool) -> None:
        """Round the rows that have moved, and mark them for the next delta."""
        least = _SINCE_FULL if exact else _SINCE_DELTA
        places, buckets = (np.flatnonzero(each.touched >= least) for each in self._served.values())
        now = self._finite(self._network.rows_to_arrays(places, buckets))
        signatures, biases = self._rows.signatures(places), now["output_bias"].flatten()
        relearnt = signatures != self._signatures[places]
        rebiased = np.abs(biases - self._biases[buckets]) > _BIAS_DRIFT
        for name, rows, also in (("embedding", places, relearnt), ("output", buckets, rebiased)):
            served = self._served[name]
            moved = served.drifted(rows, now[name]) | also | exact
            served.weights[rows[moved]], served.scale[rows[moved]] = quantise(now[name][moved])
            served.touched[rows] = _SINCE_FULL
            self._chain.note(name, rows[moved])
            if name == "output":
                self._biases[rows[moved]] = biases[moved]
        self._signatures[places] = signatures

    def _exact_rows(self) -> Arrays:
        places, buckets = (np.flatnonzero(each.touched) for each in self._served.values())
        rows = {"places": places, "buckets": buckets}
        return {**self._network.rows_to_arrays(places, buckets), **rows}

    def _finite(self, arrays: Arrays) -> Arrays:
        if not all(np.isfinite(array.sum()) for array in arrays.values()):
            raise SolarStreamError(
                f"{self._name} has diverged, so it was not published. "
                "Lower the learning rates in config.json and start it again."
            )
        return arrays

    def restore(self, checkpoint: Checkpoint, blobs: Mapping[str, Arrays]) -> None:
        """Load a checkpoint's blobs into the network and the parts."""
        full = {
            name: blobs[name] for name in ("snapshot", "network", *self._parts) if name in blobs
        }
        self._rows.restore(np.arange(len(full["snapshot"]["rows"])), full["snapshot"])
        self._network.restore(full["network"])
        for name in self._parts.keys() & full.keys():
            self._parts[name].restore(full[name])
        self._start_chain(full)
        for number in deltas.numbers_in(checkpoint):
            self._chain.next = number
            self._apply(blobs[deltas.name_of(number)])
            self._chain.next += 1
        if exact := blobs.get(_EXACT):
            self._network.patch(exact["places"], exact["buckets"], exact)
            for served, rows in zip(self._served.values(), ("places", "buckets"), strict=True):
                served.touched[exact[rows]] = _SINCE_FULL
        self._delta_bytes = checkpoint.info.get("delta bytes", 0)
        # If a setting has added, dropped or resized a part since, the next checkpoint is full.
        self._last = checkpoint if checkpoint.info.get("sizes") == self._sizes else None

    def _apply(self, arrays: Arrays) -> None:
        places, buckets, new = delta = Delta.from_arrays(arrays)
        self._serve(delta)
        self._rows.restore(places, new._asdict())
        weights = {
            "embedding": new.embedding * new.embedding_scale[:, None],
            "output": new.output * new.output_scale[:, None],
        }
        self._network.patch(places, buckets, {**_within("network", arrays), **weights})
        self._chain.note("embedding", places)
        self._chain.note("output", buckets)
        for name, part in self._parts.items():
            if own := _within(name, arrays):
                part.patch(own)
                for table, rows in part.take_changes().items():
                    self._chain.note(f"{name}.{table}", rows)


def _named(prefix: str, arrays: Arrays) -> Arrays:
    return {f"{prefix}.{name}": array for name, array in arrays.items()}


def _within(prefix: str, arrays: Arrays) -> Arrays:
    start = f"{prefix}."
    return {name.removeprefix(start): a for name, a in arrays.items() if name.startswith(start)}


def _bytes_in(blobs: Mapping[str, Arrays]) -> int:
    return sum(array.nbytes for arrays in blobs.values() for array in arrays.values())
