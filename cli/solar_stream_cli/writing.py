"""Commands that write to the log."""

from typing import Annotated, Any

import typer

from solar_stream import Event, Imported, InputError, Product, Store
from solar_stream.errors import shown
from solar_stream.log.codec import parse_json
from solar_stream_cli import output
from solar_stream_cli.options import DEFAULT_STORE, StorePath, pairs

_File = Annotated[str, typer.Argument(help="JSON Lines, plain or gzipped; - for standard input.")]
_SkipInvalid = Annotated[
    bool, typer.Option("--skip-invalid", help="Pass over bad lines instead of importing nothing.")
]


def add_product(
    id: str,
    title: Annotated[str, typer.Option(help="The product's name.")] = "",
    field: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=VALUE", help="VALUE is read as JSON if it can be, or as text."),
    ] = None,
    store: StorePath = DEFAULT_STORE,
) -> None:
    """Add a product, or replace it whole. It is in the index when this returns.

    Example: solar-stream add-product 04433 --title "Trail shoe" --field price=59.9
    """
    fields = {name: _value(text) for name, text in pairs("--field", field).items()}
    product = Product(id, title, fields)
    with Store(store) as opened:
        known = opened.get_product(id)
        opened.add_products([product])
    output.say(f"{'Replaced' if known else 'Added'} {id}")


def _value(text: str) -> Any:
    try:
        return text if text in ("NaN", "Infinity", "-Infinity") else parse_json(text)
    except InputError:
        return text


def remove_product(id: str, store: StorePath = DEFAULT_STORE) -> None:
    """Remove a product. It is out of the index when this returns.

    Example: solar-stream remove-product 04433
    """
    with Store(store) as opened:
        if not opened.remove_products([id]):
            raise InputError(f"there is no product {shown(id)}.")
    output.say(f"Removed {id}")


def add_event(
    query: str,
    ids: Annotated[list[str], typer.Argument(metavar="ID...", help="The products clicked.")],
    weight: Annotated[float, typer.Option(help="How much it counts beside other events.")] = 1.0,
    store: StorePath = DEFAULT_STORE,
) -> None:
    """Record that a query led to some products.

    Example: solar-stream add-event "red running shoes" 04433
    """
    event = Event(query, ids, weight=weight)
    with Store(store) as opened:
        opened.add_events([event])
    output.say("Recorded 1 event")


def import_products(
    file: _File, skip_invalid: _SkipInvalid = False, store: StorePath = DEFAULT_STORE
) -> None:
    """Add or replace the products in a file.

    Example: solar-stream import-products products.jsonl.gz
    """
    with Store(store) as opened, output.progress_bars() as progress:
        imported = opened.import_products(file, skip_invalid=skip_invalid, progress=progress)
    _report(imported, "product")


def import_events(
    file: _File, skip_invalid: _SkipInvalid = False, store: StorePath = DEFAULT_STORE
) -> None:
    """Append the events in a file, for `train` or the workers to learn.

    Example: solar-stream import-events clicks.jsonl.gz
    """
    with Store(store) as opened, output.progress_bars() as progress:
        imported = opened.import_events(file, skip_invalid=skip_invalid, progress=progress)
    _report(imported, "event")


def _report(imported: Imported, noun: str) -> None:
    skipped = f", and skipped {output.count(imported.skipped, 'bad line')}"
    output.say(f"Imported {output.count(imported.records, noun)}{skipped * bool(imported.skipped)}")
