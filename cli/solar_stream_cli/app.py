"""The commands, and how their errors reach the terminal."""

import io
import os
import sys
from collections.abc import Callable
from typing import Annotated, NoReturn

import typer

import solar_stream
from solar_stream import InputError, SolarStreamError
from solar_stream_cli import (
    demo,
    evaluating,
    fields,
    inspecting,
    keys,
    logs,
    operating,
    running,
    searching,
    setup,
    writing,
)

_SETTINGS = {"help_option_names": ["-h", "--help"]}
app = typer.Typer(pretty_exceptions_enable=False, context_settings=_SETTINGS)
_worker = typer.Typer(help="Run one worker, without end.")

_PANELS: dict[str, list[Callable[..., None]]] = {
    "Start": [demo.demo, setup.init, setup.join],
    "Catalog and events": [
        writing.add_product,
        writing.update_product,
        writing.remove_product,
        writing.add_event,
        writing.import_products,
        writing.import_events,
        fields.fields,
        fields.set_field,
    ],
    "Learn and serve": [running.train, running.up, running.serve],
    "Search": [searching.search, searching.related, evaluating.evaluate],
    "Inspect": [inspecting.status, inspecting.get_product, inspecting.rejected, inspecting.verify],
    "Operate": [
        keys.add_key,
        keys.remove_key,
        operating.backup,
        operating.restore,
        operating.declare,
        operating.rebuild,
        operating.rollback,
        operating.accept_gap,
        operating.trim,
    ],
}
for _panel, _commands in _PANELS.items():
    for _command in _commands:
        app.command(rich_help_panel=_panel)(_command)
for _command in (running.trainer, running.indexer, running.ranker):
    _worker.command()(_command)
app.add_typer(_worker, name="worker", rich_help_panel="Learn and serve")


def _version(wanted: bool) -> None:
    if wanted:
        print(f"solar-stream {solar_stream.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """A product search engine that learns from clicks as they happen."""


def main() -> NoReturn:
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")  # We report its errors in our own words.
    if isinstance(sys.stdout, io.TextIOWrapper):  # A title must not crash an ASCII terminal.
        sys.stdout.reconfigure(errors="backslashreplace")
    logs.start()
    try:
        code = app(sys.argv[1:] or ["--help"], prog_name="solar-stream", standalone_mode=False)
    except typer.TyperException as error:
        _fail(error.format_message(), error.exit_code)
    except SolarStreamError as error:
        _fail(str(error), 2 if isinstance(error, InputError) else 1)
    except OSError as error:
        _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error), 1)
    sys.exit(code or 0)


def _fail(message: str, code: int) -> NoReturn:
    logs.fatal(message)
    sys.exit(code)
