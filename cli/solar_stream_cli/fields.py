"""Commands for the schema."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Annotated, Literal

import typer

from solar_stream import Field, InputError, Store
from solar_stream_cli import output
from solar_stream_cli.options import DEFAULT_STORE, AsJson, StorePath


def fields(as_json: AsJson = False, store: StorePath = DEFAULT_STORE) -> None:
    """List each field's type and weight, and whether it is searched, filtered and returned.

    Example: solar-stream fields
    """
    with Store(store) as opened:
        found = opened.fields()
    if as_json:
        output.say_json({"fields": [asdict(field) for field in found]})
    elif found:
        _show(found)
    else:
        output.note("No product has a field yet.")


def set_field(
    name: str,
    type: Annotated[
        Literal["text", "number", "boolean", "object"] | None, typer.Option(help="What it holds.")
    ] = None,
    searched: Annotated[bool | None, typer.Option(help="Match queries against its words.")] = None,
    filtered: Annotated[bool | None, typer.Option(help="Allow filters on it.")] = None,
    returned: Annotated[bool | None, typer.Option(help="Show it in hits.")] = None,
    weight: Annotated[
        int | None,
        typer.Option(help="How often a word in it counts, from 1 to 15. A title's is 2."),
    ] = None,
    store: StorePath = DEFAULT_STORE,
) -> None:
    """Override what was inferred for a field or a dotted path, before or after products have it.

    Example: solar-stream set-field cost --type number --no-returned
    """
    if {type, searched, filtered, returned, weight} == {None}:
        raise InputError(
            "give --type, --weight, --searched, --filtered, --returned or a --no- form of them."
        )
    with Store(store) as opened:
        flags = {"searched": searched, "filtered": filtered, "returned": returned}
        _show([opened.set_field(name, type=type, weight=weight, **flags)])


def _show(found: Sequence[Field]) -> None:
    flags = ("searched", "filtered", "returned")
    rows = [
        [f.name, f.type, *("yes" if getattr(f, n) else "no" for n in flags), str(f.weight)]
        for f in found
    ]
    output.table(["field", "type", *flags, ">weight"], rows)
