"""Builds the built matchers from the log, and publishes each one whole or not at all."""

import logging
import time
from collections.abc import Collection, Iterable
from dataclasses import replace
from functools import cached_property
from importlib import import_module

from solar_stream.checkpoints.blobs import Blobs, frozen
from solar_stream.checkpoints.publishing import Publisher
from solar_stream.checkpoints.series import Checkpoint
from solar_stream.log.cursor import Cursor
from solar_stream.log.interface import Entry, Position, lag
from solar_stream.models.published import Models
from solar_stream.node import Node
from solar_stream.search.loader import open_build
from solar_stream.training.builds import corpus, schedule
from solar_stream.training.builds.corpus import Corpus
from solar_stream.util.progress import Progress
from solar_stream.util.threads import ThreadPool, cores

_logger = logging.getLogger(__name__)

_POLL_SECONDS = 0.2
_FRESH = 0.1  # The ranker may be fitted to a build that lacks at most this share of the events.


class Builder:
    """Makes builds from this node's current catalog and the events before `end`, leaving out the
    queries whose keys are in `without`."""

    def __init__(
        self,
        node: Node,
        end: Position,
        device: str,
        progress: Progress,
        without: Collection[bytes] = (),
    ) -> None:
        self._node, self._model, self._device, self._without = node, node.model, device, without
        self._ends: schedule.Ends = {"events": end, "products": node.catalog.position()}
        self._pool = ThreadPool(node.config.builder.threads or cores(), progress)

    def publish(self, names: Iterable[str], *, wait: bool) -> None:
        """Build and publish those of the named matchers that are outdated.

        If another process is building one, this waits for it or skips it, according to `wait`.
        """
        node, config = self._node, self._model.config
        for name in names:
            series = self._model.builds[name]
            while not (claim := node.claim(series)) and wait:
                self._pool.progress(f"Waiting for a running build of {name}", 0, None)
                time.sleep(_POLL_SECONDS)
            if claim is None:
                continue
            with claim:
                publisher, started = Publisher(series, config), time.monotonic()
                latest = series.newest(Checkpoint.checked)
                outdated = schedule.outdated(node, name, latest, self._ends)
                if outdated and (blobs := self._build(name)):
                    learnt, cursor = self._read
                    facts = {
                        "queries": len(learnt.queries),
                        "products": len(blobs["products"]["keys"]),
                        "bytes": sum(a.nbytes for blob in blobs.values() for a in blob.values()),
                        "seconds": time.monotonic() - started,
                    }
                    basis = {
                        "catalog": self._ends["products"],
                        "titles": learnt.titles_lead,
                        "settings": schedule.settings_of(config, name),
                    }
                    publisher.publish(cursor, facts | basis, blobs)
                    _logger.info(
                        "Built %s from %d events in %.1f s",
                        *(name, cursor.events, facts["seconds"]),
                        extra={"facts": facts | {"matcher": name, "events": cursor.events}},
                    )

    def without_held_out(self, models: Models, entries: Collection[Entry]) -> Models:
        """Return the models with builds that have not seen the queries in `without`, so that the
        ranker can be fitted to them.

        A published build is reused if it is recent and has seen none of their `entries`. The
        builds that are made here are never published.
        """
        built = dict(models.built)
        for name, series in self._model.builds.items():
            if (latest := series.latest()) and built.get(name):
                at, events = latest.cursor.position, latest.cursor.events
                seen = any(each.is_before(at) for each in entries)
                if not seen and lag(at, self._ends["events"]) <= _FRESH * events:
                    continue
            blobs = self._build(name)
            built[name] = open_build(self._node, name, frozen(blobs)) if blobs else None
        return replace(models, built=built)

    @cached_property
    def _read(self) -> tuple[Corpus, Cursor]:
        return corpus.read(self._node, self._ends["events"], self._without, self._pool.progress)

    def _build(self, name: str) -> Blobs | None:
        """Train one matcher and return its arrays, or None if there is nothing to learn."""
        (learnt, _), config = self._read, self._model.config
        if not learnt.queries:
            return None
        module = import_module(f"solar_stream.training.{name}.build")
        blobs: Blobs = module.build(learnt, config, self._pool, self._device)
        return blobs
