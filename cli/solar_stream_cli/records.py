"""Commands that write one record to the log."""

from typing import Annotated, Any

import typer

from solar_stream import Event, InputError, Product, Store
from solar_stream.errors import shown
from solar_stream.log.codec import parse_json
from solar_stream.records import Action
from solar_stream.schema import as_number
from solar_stream_cli import output
from solar_stream_cli.options import DEFAULT_STORE, StorePath, names, pairs

_Fields = Annotated[
    list[str] | None,
    typer.Option(metavar="NAME=VALUE", help="VALUE is read as JSON if it can be, or as text."),
]


def add_product(
    id: str,
    title: Annotated[str, typer.Option(help="The product's name.")] = "",
    field: _Fields = None,
    store: StorePath = DEFAULT_STORE,
) -> None:
    """Add a product, or replace it whole. It is in the index when this returns.

    Example: solar-stream add-product 04433 --title "Trail shoe" --field price=59.9
    """
    with Store(store) as opened:
        product = Product(id, title, _fields(field))
        known = opened.get_product(id)
        opened.add_products([product])
    output.say(f"{'Replaced' if known else 'Added'} {id}")


def update_product(
    id: str,
    title: Annotated[str | None, typer.Option(help="A new name.")] = None,
    field: _Fields = None,
    store: StorePath = DEFAULT_STORE,
) -> None:
    """Change only the named fields of a product. The value null removes one.

    Example: solar-stream update-product 04433 --field price=49.9 --field colour=null
    """
    if title is None and not field:
        raise InputError("give --title or --field, to say what changes.")
    with Store(store) as opened:
        record = Product(id, fields=_fields(field)).to_record()
        opened.update_products([record if title is None else record | {"title": title}])
    output.say(f"Updated {id}")


def _fields(given: list[str] | None) -> dict[str, Any]:
    return {name: _value(text) for name, text in pairs("--field", given).items()}


def _value(text: str) -> Any:
    """Parse a field's value as JSON, or keep it as text if it is not JSON or if parsing would
    change a number's spelling: 1.10 and 12e3 may well be codes."""
    try:
        value = parse_json(text)
    except InputError:
        return text
    if isinstance(value, bool) or not isinstance(value, int | float):
        return value
    return value if as_number(text) is not None and str(value) == text else text


def remove_product(id: str, store: StorePath = DEFAULT_STORE) -> None:
    """Remove a product. It is out of the index when this returns.

    Example: solar-stream remove-product 04433
    """
    with Store(store) as opened:
        if not opened.remove_products([id]):
            raise InputError(f"there is no product {shown(id)}.")
    output.say(f"Removed {id}")


def add_event(
    query: Annotated[str, typer.Argument(help="What was typed. With --search-id, leave it out.")],
    ids: Annotated[
        list[str] | None, typer.Argument(metavar="ID", help="The products chosen.")
    ] = None,
    weight: Annotated[float, typer.Option(help="How much it counts beside other events.")] = 1.0,
    pages: Annotated[
        list[str] | None,
        typer.Option("--shown", help="The page's ids in order, with commas; '' for no hits."),
    ] = None,
    action: Annotated[Action, typer.Option(help="What the shopper did.")] = "click",
    user: Annotated[str | None, typer.Option(help="Who it was. Only a hash is stored.")] = None,
    variant: Annotated[str | None, typer.Option(help="The arm of an experiment.")] = None,
    search_id: Annotated[
        str | None, typer.Option(help="From `search --track`, in place of the query and the page.")
    ] = None,
    store: StorePath = DEFAULT_STORE,
) -> None:
    """Record that a query led to some products.

    Example: solar-stream add-event "red running shoes" 04433
    """
    ids = ids or []
    if search_id and pages is None and query:  # There is no query, so the first word is an id.
        query, ids = "", [query, *ids]
    event = Event(
        query,
        ids,
        weight=weight,
        shown=None if pages is None else [id for page in pages for id in names(page)],
        action=action,
        user=user,
        variant=variant,
        search_id=search_id,
    )
    with Store(store) as opened:
        opened.add_events([event])
    output.say("Recorded 1 event")
