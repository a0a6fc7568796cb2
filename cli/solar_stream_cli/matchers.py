"""Commands that switch the built matchers on and off."""

from pathlib import Path
from typing import Annotated

import typer

from solar_stream import InputError
from solar_stream.node import Node
from solar_stream.operations.switch import switch
from solar_stream.search.matchers import BUILT
from solar_stream_cli import options, output
from solar_stream_cli.options import DEFAULT_STORE, StorePath

_CHOICES = f"one or more of {', '.join(BUILT)}"
_Names = Annotated[list[str], typer.Argument(metavar="MATCHER", help=f"Name {_CHOICES}.")]


def enable(matchers: _Names, store: StorePath = DEFAULT_STORE) -> None:
    """Switch on a matcher that is built from the log, on every host. Nothing needs a restart.

    Example: solar-stream enable tree
    """
    _switch(matchers, store, on=True)
    output.say("`up` and `worker builder` build by themselves. Without them, run `train`.")


def disable(matchers: _Names, store: StorePath = DEFAULT_STORE) -> None:
    """Switch one off, on every host. Its last builds are kept, for `enable` to serve again.

    Example: solar-stream disable elias
    """
    _switch(matchers, store, on=False)


def _switch(given: list[str], store: Path, *, on: bool) -> None:
    if not (names := [name for each in given for name in options.names(each)]):
        raise InputError(f"name {_CHOICES}.")
    with Node(store) as node:
        switch(node, names, on=on)
        output.say(f"Switched on: {', '.join(node.cluster.enabled) or 'none'}")
