"""The matchers, which each propose products for a query, and their registry.

Read `match` first, for the interface. Everything that needs to know which matchers exist asks the
registry. Importing it is cheap, because a matcher's own code is loaded only when it is first used.
"""

from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pkgutil import resolve_name
from typing import Any

from solar_stream.errors import InputError, shown

SEMANTIC = "semantic"


@dataclass(frozen=True)
class Matcher:
    """A matcher's entry in the registry."""

    name: str
    """What requests, commands and stored checkpoints call it."""
    path: str
    """Its class, as "module:Class" within `solar_stream`. That is a `Match`, or a `Build` for a
    built matcher."""
    title: str
    finds: str
    """What it finds, in a few words. The console shows this and the title above its hits."""
    built: bool = False
    """Whether it is optional, and built from the log in batches by `training/<name>/build.py`."""

    @property
    def optional(self) -> bool:
        return self.built or self.name == SEMANTIC

    @cached_property
    def implementation(self) -> Any:
        """The class that `path` names, imported on first use."""
        return resolve_name(f"solar_stream.{self.path}")


# Add new lines at the end: the order of the optional matchers is part of stored names.
_REGISTRY = [
    Matcher("solar", "search.matchers.solar:SolarMatch", "SOLAR", "what similar queries led to"),
    Matcher("lexical", "search.matchers.lexical:LexicalMatch", "Lexical", "BM25 on the words"),
    Matcher("clicks", "search.matchers.clicks:ClickMatch", "Clicks", "what this query led to"),
    Matcher("tree", "models.tree:LabelTree", "Tree", "XR-Linear, as last built", built=True),
    Matcher("elias", "models.elias:EliasIndex", "ELIAS", "as last built", built=True),
    Matcher(SEMANTIC, "search.matchers.semantic:SemanticMatch", "Semantic", "what means the same"),
]

MATCHERS = {each.name: each for each in _REGISTRY}
ALWAYS_ON = tuple(each.name for each in _REGISTRY if not each.optional)
OPTIONAL = tuple(each.name for each in _REGISTRY if each.optional)
BUILT = tuple(each.name for each in _REGISTRY if each.built)


def among(choices: Sequence[str], names: Iterable[str], done: str) -> tuple[str, ...]:
    """Check that the names are among the choices, and put them in the registry's order."""
    given = [names] if isinstance(names, str) else list(names)
    if unknown := [name for name in given if name not in choices]:
        listed = f"{', '.join(choices[:-1])} and {choices[-1]}"
        raise InputError(f"only {listed} can be {done}, not {shown(unknown[0])}.")
    return tuple(name for name in choices if name in given)


def check_enabled(name: str, enabled: Container[str]) -> None:
    if name not in enabled:
        raise InputError(f"{name} is not switched on. See `solar-stream enable`.")
