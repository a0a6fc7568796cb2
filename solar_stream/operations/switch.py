"""Switches the optional matchers on and off, for every node."""

import os
from collections.abc import Iterable
from typing import NamedTuple

from solar_stream.analysis import encoder
from solar_stream.config import Config
from solar_stream.errors import InputError
from solar_stream.node import Node
from solar_stream.search.matchers import BUILT, OPTIONAL, SEMANTIC, among


class Switches(NamedTuple):
    """What is switched on, as the cluster state holds it."""

    enabled: tuple[str, ...] = ()
    encoder: str = ""

    @property
    def names(self) -> tuple[str, ...]:
        return self.enabled + (SEMANTIC,) * bool(self.encoder)

    def turned(
        self, config: Config, names: Iterable[str], *, on: bool, model: str = ""
    ) -> "Switches":
        """Return them with the named matchers switched on or off, and the others as they are."""
        given = set(among(OPTIONAL, names, "switched on and off"))
        if model and SEMANTIC not in given:
            raise InputError("only the semantic matcher takes a model.")
        now = given.union(self.names) if on else set(self.names) - given
        model = encoder.checked_model(model) if model else self.encoder
        model = model or encoder.default_model(config.catalog_language)
        return Switches(tuple(name for name in BUILT if name in now), model * (SEMANTIC in now))


def switch(
    node: Node, names: Iterable[str], *, on: bool, model: str | os.PathLike[str] | None = None
) -> Switches:
    """Switch the named matchers in the cluster state, and return what is now on."""
    basis = node.refresh(now=True)
    before = Switches(basis.enabled, basis.encoder)
    after = before.turned(node.config, names, on=on, model=os.fspath(model or ""))
    if after != before:
        node.decide(basis, **after._asdict())
    return after
