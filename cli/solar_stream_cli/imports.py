"""Commands that move whole files in and out."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from solar_stream import Imported, Layout, Store
from solar_stream.formats import exports
from solar_stream_cli import output
from solar_stream_cli.layouts import with_layout
from solar_stream_cli.options import DEFAULT_STORE, AsJson, DryRun, Files, SkipInvalid, StorePath


@with_layout(events=False)
def import_products(
    files: Files,
    layout: Layout,
    merge: Annotated[
        bool, typer.Option("--merge", help="Change only the fields that the file names.")
    ] = False,
    replace: Annotated[
        bool, typer.Option("--replace", help="Also remove the products that the file lacks.")
    ] = False,
    allow_removals: Annotated[
        bool, typer.Option("--allow-removals", help="Let --replace remove over a tenth.")
    ] = False,
    skip_invalid: SkipInvalid = False,
    dry_run: DryRun = False,
    as_json: AsJson = False,
    store: StorePath = DEFAULT_STORE,
) -> None:
    """Add or replace the products in files. Shopify, WooCommerce and Google feeds are recognised.

    Example: solar-stream import-products catalog.csv --column id="Article no" --replace
    """
    flags = {"merge": merge, "replace": replace, "allow_removals": allow_removals}
    flags |= {"skip_invalid": skip_invalid, "dry_run": dry_run}
    with Store(store) as opened, output.progress_bars() as progress:
        imported = opened.import_products(files, layout=layout, progress=progress, **flags)
    removed = f", and {'remove' if dry_run else 'removed'} {imported.removed:,}" * replace
    _report(imported, output.count(imported.records, "product") + removed, dry_run, as_json)
    if imported.repeated:
        output.note(f"Rows whose id came earlier too: {imported.repeated:,}. The last one counts.")


@with_layout()
def import_events(
    files: Files,
    layout: Layout,
    again: Annotated[
        bool, typer.Option("--again", help="Count events even if they were imported before.")
    ] = False,
    skip_invalid: SkipInvalid = False,
    dry_run: DryRun = False,
    as_json: AsJson = False,
    store: StorePath = DEFAULT_STORE,
) -> None:
    """Append the clicks in files, for `train` or the workers. UBI and Metarank are recognised.

    Example: solar-stream import-events clicks.csv --column query="Search term" --where site=de
    """
    flags = {"again": again, "skip_invalid": skip_invalid, "dry_run": dry_run}
    with Store(store) as opened, output.progress_bars() as progress:
        imported = opened.import_events(files, layout=layout, progress=progress, **flags)
    _report(imported, output.count(imported.records - imported.repeated, "event"), dry_run, as_json)
    if imported.repeated:
        output.note(f"Imported before, and not counted again: {imported.repeated:,}. See --again.")
    if imported.unknown:
        output.note(
            f"{imported.unknown / imported.records:.1%} of the events ({imported.unknown:,}) name "
            "no known product."
        )


def describe(mappings: Sequence[str], left_out: Mapping[str, int]) -> None:
    """Tell the user how the files were read, and what was left out."""
    for mapping in mappings[:10]:
        output.note(f"Read {mapping}")
    if len(mappings) > 10:
        output.note(f"Read {output.count(len(mappings) - 10, 'more file')}")
    for what, count in left_out.items():
        output.note(f"Left out {what}: {count:,}")


def _report(imported: Imported, what: str, dry_run: bool, as_json: bool) -> None:
    if as_json:
        output.say_json(asdict(imported))
        return
    describe(imported.mappings, imported.left_out)
    skipped = f", without {output.count(imported.skipped, 'bad row')}" * bool(imported.skipped)
    output.say(f"{'Would import' if dry_run else 'Imported'} {what}{skipped}")


def export_products(
    file: Annotated[
        str,
        typer.Argument(help="Ends in .jsonl, .csv or .tsv, and may add .gz. - prints JSON Lines."),
    ] = "-",
    store: StorePath = DEFAULT_STORE,
) -> None:
    """Write out the catalog, in a form that import-products reads.

    Example: solar-stream export-products catalog.csv
    """
    with Store(store) as opened:
        if file == "-":
            for product in opened.products():
                output.say_json(product.to_record())
        else:
            names = [field.name for field in opened.fields()]
            count = exports.write(Path(file), opened.products(), names)
            output.say(f"Exported {output.count(count, 'product')} to {file}")
