"""The commands, and how their errors reach the terminal."""

import io
import os
import sys
from importlib import import_module
from typing import Annotated, NoReturn

import typer

import solar_stream
from solar_stream import InputError, SolarStreamError
from solar_stream_cli import logs

# For each panel of the help, its modules and their commands.
_PANELS = {
    "Start": {"demo": "demo", "setup": "init join"},
    "Catalog and events": {
        "imports": "import-products import-events export-products",
        "records": "add-product update-product remove-product add-event",
        "fields": "fields set-field",
        "synonyms": "synonyms add-synonyms remove-synonyms import-synonyms",
        "rules": "rules add-rule remove-rule import-rules",
    },
    "Learn and serve": {"processes": "train up serve worker", "matchers": "enable disable"},
    "Search": {
        "queries": "search browse suggest related",
        "evaluation": "evaluate",
        "insights": "insights",
    },
    "Inspect": {"inspection": "status get-product rejected verify", "gpu": "check-gpu"},
    "Operate": {
        "keys": "add-key remove-key",
        "operations": "backup restore declare rebuild rollback forget accept-gap trim",
    },
}
_NOT_FOR_SERVING = ("torch", "scipy", "pyarrow")
_WORKERS = ("trainer", "indexer", "ranker", "builder", "bridge")
_COMMANDS = {
    name: (panel, module)
    for panel, modules in _PANELS.items()
    for module, names in modules.items()
    for name in names.split()
}


def build(wanted: str = "") -> typer.Typer:
    """Make the Typer app. If `wanted` names a command, only that one is loaded, because loading
    them all would slow a short command down."""
    settings = {"help_option_names": ["-h", "--help"]}
    app = typer.Typer(pretty_exceptions_enable=False, context_settings=settings)
    app.callback()(_options)
    for name in [wanted] if wanted in _COMMANDS else _COMMANDS:
        panel, module_name = _COMMANDS[name]
        module = import_module(f"solar_stream_cli.{module_name}")
        if name == "worker":
            workers = typer.Typer(
                help="Run one worker, without end.\n\nExample: solar-stream worker indexer"
            )
            for worker in _WORKERS:
                workers.command()(getattr(module, worker))
            app.add_typer(workers, name=name, rich_help_panel=panel)
        else:
            app.command(name, rich_help_panel=panel)(getattr(module, name.replace("-", "_")))
    return app


def _version(wanted: bool) -> None:
    if wanted:
        print(f"solar-stream {solar_stream.__version__}")
        raise typer.Exit


def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """A product search engine that learns from clicks as they happen."""


def main() -> NoReturn:
    """Run the command line and exit. An expected error is printed as one line, and exits with 2 for
    bad input or 1 for anything else."""
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")  # We report its errors in our own words.
    if isinstance(sys.stdout, io.TextIOWrapper):  # A title must not crash an ASCII terminal.
        sys.stdout.reconfigure(errors="backslashreplace")
    logs.start()
    arguments = sys.argv[1:] or ["--help"]
    try:
        code = build(arguments[0])(arguments, prog_name="solar-stream", standalone_mode=False)
    except typer.TyperException as error:
        _fail(error.format_message(), error.exit_code)
    except SolarStreamError as error:
        _fail(str(error), 2 if isinstance(error, InputError) else 1)
    except ModuleNotFoundError as error:
        if error.name not in _NOT_FOR_SERVING:
            raise
        _fail(f"this needs {error.name}, which an install for serving lacks. Use a full one.", 1)
    except OSError as error:
        _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error), 1)
    sys.exit(code or 0)


def _fail(message: str, code: int) -> NoReturn:
    logs.fatal(message)
    sys.exit(code)
