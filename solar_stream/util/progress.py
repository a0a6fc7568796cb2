"""The callback through which long-running work reports its progress."""

from collections.abc import Callable
from typing import TypeAlias

Progress: TypeAlias = Callable[[str, int, int | None], None]
"""Called with a stage's name, how much of it is done, and its total if that is known."""


def silent(stage: str, done: int, total: int | None) -> None:
    """Ignore a progress report. This is the default callback."""
