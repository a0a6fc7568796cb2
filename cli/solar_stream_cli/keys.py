"""Commands for a server's API keys."""

from pathlib import Path
from typing import Annotated

import typer

from solar_stream_cli import output
from solar_stream_cli.options import names

_File = Annotated[
    Path, typer.Option("--keys", envvar="SOLAR_STREAM_KEYS", help="The file that `serve` is given.")
]


def add_key(
    name: str,
    rights: Annotated[
        str,
        typer.Option(
            help="Any of search,events,catalog,insights,undo; or browser, for a key in a web page."
        ),
    ],
    file: _File,
) -> None:
    """Make an API key, and print it. Only its digest is kept.

    Example: solar-stream add-key storefront --rights search,events --keys keys.txt
    """
    from solar_stream.server import keys

    chosen = names(rights)
    output.say(keys.add(file, name, chosen))
    output.note('It cannot be shown again. Clients send it as "authorization: Bearer KEY".')
    if "browser" in chosen and set(chosen) != {"browser"}:
        output.note("It has more rights than browser, so do not put it in a web page.")


def remove_key(name: str, file: _File) -> None:
    """Revoke an API key. Running servers refuse it within a second.

    Example: solar-stream remove-key storefront --keys keys.txt
    """
    from solar_stream.server import keys

    keys.remove(file, name)
    output.say(f"Removed {name}")
