"""Loads the newest published models and any encoder, and swaps them in for searches."""

import logging
import threading
import time
from collections.abc import Callable, Mapping
from functools import partial

from solar_stream.analysis import encoder
from solar_stream.checkpoints.blobs import Blobs
from solar_stream.checkpoints.series import Checkpoint, Series
from solar_stream.errors import SolarStreamError, StoreError, UnavailableError
from solar_stream.kernels import labels
from solar_stream.kernels.nets import Nets
from solar_stream.kernels.ranker import Weights
from solar_stream.log.interface import Position, furthest
from solar_stream.models.build import Build
from solar_stream.models.published import Models
from solar_stream.models.solar import Chunk, load_chunk
from solar_stream.node import ModelCheckpoints, Node
from solar_stream.search import ranker
from solar_stream.search.features import built as built_features
from solar_stream.search.features import semantic
from solar_stream.search.matchers import MATCHERS, SEMANTIC

_logger = logging.getLogger(__name__)

_ENCODER_SECONDS = 10.0


def open_build(node: Node, name: str, blobs: Blobs) -> Build:
    """Load a build, compile its kernels, and map its labels to this node's doc ids."""
    build: Build = MATCHERS[name].implementation(blobs, node.config)
    build.warm_up()
    labels.warm_up()
    built_features.warm_up()
    build.label_map.follow(node.catalog)
    return build


class ModelLoader:
    """Keeps `current` set to the newest `Models` that the checkpoints hold."""

    def __init__(self, node: Node) -> None:
        self.current = Models()
        self._node = node
        self._loaded: _Loaded | None = None
        self._refreshing = threading.Lock()
        self._failing, self._fresh_until = False, 0.0

    def poll(self) -> Models:
        """Return the current models, refreshed if the storage's polling interval has passed."""
        if time.monotonic() >= self._fresh_until:
            return self.refresh(now=False)
        self._label_new_products()
        return self.current

    def _label_new_products(self) -> None:
        for build in filter(None, self.current.built.values()):
            build.label_map.follow(self._node.catalog)

    def refresh(self, *, now: bool = True) -> Models:
        """Load any new checkpoints, and return the current models. If loading fails, it logs a
        warning and the models stay as they are. `now` is as for `Node.refresh`."""
        with self._refreshing:
            try:
                self._node.refresh(now=now)
                self._refresh()
            except (SolarStreamError, OSError) as error:
                if not self._failing:
                    _logger.warning("Cannot load new checkpoints: %s", error)
                self._failing = True
            else:
                self._failing = False
            self._fresh_until = time.monotonic() + self._node.storage.poll_seconds
            self._label_new_products()
            return self.current

    def _refresh(self) -> None:
        """Load new checkpoints and replace `current`. After a rebuild or a rollback, everything is
        loaded before anything is swapped in."""
        node = self._node
        model = node.model
        node.catalog.complete_buckets(model.config, model.cluster.config.model_id)
        if self._loaded is None or self._loaded.model is not model:
            self._loaded = _Loaded(node, model)
        loaded = self._loaded
        loaded.refresh()
        cursors = {number: chunk.checkpoint.cursor for number, chunk in loaded.chunks.items()}
        used = sorted(cursors.keys() - node.left_out(model, cursors))
        if used != loaded.used:
            nets = Nets([loaded.chunks[chunk].net for chunk in used])
            seen = [*(cursor.position for cursor in cursors.values()), *loaded.built_to.values()]
            position, built = furthest(seen), dict(loaded.built)
            model_id, language = model.config.model_id, model.config.language
            optional = *built, *[SEMANTIC] * bool(model.cluster.encoder)
            self.current = Models(
                model_id, nets, loaded.weights, position, built, language, optional, loaded.encoder
            )
            loaded.used = used


class _Loaded:
    """The newest checkpoint of each series of one model."""

    def __init__(self, node: Node, model: ModelCheckpoints) -> None:
        self._node, self.model = node, model
        self.built: dict[str, Build | None] = dict.fromkeys(model.builds)
        self.built_to: dict[str, Position] = {}
        self.chunks: dict[int, Chunk] = {}
        self.weights: Mapping[tuple[str, ...], Weights] = {}
        self.used: list[int] | None = None
        """The chunks that are being served, or None if something was loaded after they were
        chosen."""
        self.encoder: encoder.Encoder | None = None
        self._encoder_tried: tuple[bool, float] | None = None
        self._listed: dict[Series, list[int]] = {}

    def refresh(self) -> None:
        self._refresh(self.model.ranker, self._load_ranker)
        for chunk, series in enumerate(self.model.chunks):
            self._refresh(series, partial(self._load_chunk, chunk))
        for series in self.model.builds.values():
            self._refresh(series, self._load_build)
        if self.model.cluster.encoder and not self.encoder:
            self._load_encoder(self.model.cluster.encoder)

    def _load_encoder(self, model: str) -> None:
        """A search never waits for a download. So this tries again once the first vectors show that
        whoever makes them has the model, and then now and again."""
        with self._node.catalog.db.read() as txn:
            begun = self._node.catalog.vectors.state(txn).model == model
        tried, when = self._encoder_tried or (None, 0.0)
        if begun == tried and time.monotonic() < when + _ENCODER_SECONDS:
            return
        self._encoder_tried = begun, time.monotonic()
        try:
            self.encoder, self.used = encoder.load(model, download=False), None
            semantic.warm_up()
        except UnavailableError as error:
            if tried is None:
                _logger.warning("%s Search goes on without it", error)

    def _refresh(self, series: Series, load: Callable[[Checkpoint], None]) -> None:
        if (listed := series.generations()[:1]) != self._listed.get(series, []):
            try:
                series.newest(load)
            except StoreError as error:
                _logger.warning("Cannot load %s: %s", series.name, error)
            self._listed[series], self.used = listed, None

    def _load_ranker(self, checkpoint: Checkpoint) -> None:
        self.weights = ranker.load(checkpoint)

    def _load_build(self, checkpoint: Checkpoint) -> None:
        name, blobs = checkpoint.series.name, {b: checkpoint.arrays(b) for b in checkpoint.blobs}
        self.built[name] = open_build(self._node, name, blobs)
        self.built_to[name] = checkpoint.cursor.position

    def _load_chunk(self, chunk: int, checkpoint: Checkpoint) -> None:
        config = self.model.config
        self.chunks[chunk] = load_chunk(checkpoint, chunk, config, self.chunks.get(chunk))
