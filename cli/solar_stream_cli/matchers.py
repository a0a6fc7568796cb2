"""Commands that switch the optional matchers on and off."""

from pathlib import Path
from typing import Annotated

import typer

from solar_stream import InputError
from solar_stream.node import Node
from solar_stream.operations.switch import switch
from solar_stream.search.matchers import OPTIONAL
from solar_stream_cli import options, output
from solar_stream_cli.options import DEFAULT_STORE, StorePath

_CHOICES = f"one or more of {', '.join(OPTIONAL)}"
_Names = Annotated[list[str], typer.Argument(metavar="MATCHER", help=f"Name {_CHOICES}.")]
_Model = Annotated[
    str | None,
    typer.Option(
        help="For semantic: english, multilingual, or a folder that holds tokenizer.json and "
        "model.onnx. Default: by the store's language."
    ),
]


def enable(matchers: _Names, model: _Model = None, store: StorePath = DEFAULT_STORE) -> None:
    """Switch on an optional matcher, on every host. Nothing needs a restart.

    Example: solar-stream enable tree
    """
    _switch(matchers, store, on=True, model=model)
    output.say("`up` and the workers get it ready by themselves. Without them, run `train`.")


def disable(matchers: _Names, store: StorePath = DEFAULT_STORE) -> None:
    """Switch one off, on every host. Its builds or vectors are kept, for `enable` to serve again.

    Example: solar-stream disable elias
    """
    _switch(matchers, store, on=False)


def _switch(given: list[str], store: Path, *, on: bool, model: str | None = None) -> None:
    if not (names := [name for each in given for name in options.names(each)]):
        raise InputError(f"name {_CHOICES}.")
    with Node(store) as node:
        now = switch(node, names, on=on, model=model)
        output.say(f"Switched on: {', '.join(now.names) or 'none'}")
