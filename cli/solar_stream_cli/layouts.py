"""The options that describe a user's files, which every command that reads one has."""

from typing import Annotated, Any, Literal

import typer

from solar_stream import InputError, Layout
from solar_stream.errors import shown
from solar_stream.schema import as_number
from solar_stream_cli import options
from solar_stream_cli.groups import Decorator, option_group

_FOR_EVENTS = ("weight", "window", "time_format")
_FOR_FILES = ("encoding", "decimal", "sheet")


def _option(text: str, metavar: str) -> Any:
    return typer.Option(help=text, metavar=metavar, rich_help_panel="Reading")


def _layout(
    column: Annotated[
        list[str] | None,
        _option("As in id=ArticleNo, product=item.sku, or user= for none. Repeat it.", "WHAT=PATH"),
    ] = None,
    where: Annotated[
        list[str] | None, _option("Read only rows with site=de, or bot!=true.", "PATH=VALUE")
    ] = None,
    weight: Annotated[
        list[str] | None, _option("Usually click=1, add_to_cart=3, purchase=5.", "ACTION=NUMBER")
    ] = None,
    window: Annotated[str, _option("How far apart a click and its query may be.", "AGE")] = "1d",
    time_format: Annotated[str | None, _option("As in '%d/%m/%Y %H:%M'.", "FORM")] = None,
    encoding: Annotated[str | None, _option("As in cp1250. Default: detected.", "NAME")] = None,
    decimal: Annotated[Literal[".", ","] | None, _option("The decimal sign.", ".|,")] = None,
    sheet: Annotated[str | None, _option("Of a workbook that has several.", "NAME")] = None,
) -> Layout:
    weights: dict[str, Any] = options.pairs("--weight", weight)
    if (seconds := options.duration(window)) is None:
        raise InputError(f"--window takes a length such as 30m or 2d, not {shown(window)}.")
    return Layout(
        columns=options.pairs("--column", column),
        where=where or (),
        weights={a: w if (number := as_number(w)) is None else number for a, w in weights.items()},
        window_seconds=seconds,
        time_format=time_format,
        encoding=encoding,
        decimal=decimal,
        sheet=sheet,
    )


def with_layout(*, events: bool = True, files: bool = True) -> Decorator:
    """Give a command these options in place of its parameter `layout`."""
    unused = (*(() if events else _FOR_EVENTS), *(() if files else _FOR_FILES))
    return option_group("layout", _layout, unused)
