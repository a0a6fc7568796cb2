"""Describes everything that a user's program can depend on, as one line for each fact.

    python -m tests.compatibility.surface > tests/fixtures/surface-COMMIT.txt

Record it once for each release that adds to the surface. Later code may add lines, and must keep
every recorded one.
"""

import dataclasses
import inspect
import json
import re
import tempfile
import urllib.error
import urllib.request
from contextlib import closing
from pathlib import Path
from typing import Literal, get_args, get_origin

import typer
from prometheus_client.parser import text_string_to_metric_families

import solar_stream
from solar_stream.client import AsyncClient, Client
from solar_stream.server.v1 import solar_stream_pb2 as pb
from solar_stream_cli import app
from tests.support import shop
from tests.support.processes import Cli

_PROTOCOLS = ("__init__", "__enter__", "__exit__")


def python():
    public = {f"solar_stream.{name}": getattr(solar_stream, name) for name in solar_stream.__all__}
    public["solar_stream.client.Client"] = Client
    public["solar_stream.client.AsyncClient"] = AsyncClient
    for path, kind in public.items():
        yield f"class {path}"
        for base in kind.__mro__[1:-1]:
            if base in public.values() or base.__module__ == "builtins":
                yield f"class {path} is a {base.__name__}"
        fields = dataclasses.fields(kind) if dataclasses.is_dataclass(kind) else ()
        for name in [*(field.name for field in fields), *getattr(kind, "__optional_keys__", ())]:
            yield f"field {path}.{name}"
        for name in dir(kind):
            member = getattr(kind, name)
            ours = inspect.isfunction(member) or inspect.ismethod(member)
            if ours and (name in _PROTOCOLS or not name.startswith("_")):
                yield from _signature(f"{path}.{name}", member)


def _signature(path, function):
    parameters = [p for p in inspect.signature(function).parameters.values() if p.name != "self"]
    named = [p for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
    yield f"method {path} needs ({', '.join(p.name for p in named if p.default is p.empty)})"
    for place, each in enumerate(parameters):
        where = f"at {place}" if each.kind == each.POSITIONAL_OR_KEYWORD else each.kind.description
        default = getattr(each.default, "__name__", repr(each.default))
        yield f"parameter {path} {each.name}, {where}" + f" = {default}" * (
            each.default is not each.empty
        )


def command_line(command=None, path="solar-stream"):
    command = command or typer.main.get_command(app.build())
    needed = [each.opts[0] if each.opts[0][0] == "-" else "ARGUMENT" for each in _required(command)]
    yield f"command {path} needs ({', '.join(needed)})"
    arguments = [each for each in command.params if each.param_type_name == "argument"]
    for each in command.params:
        kind = each.type_descriptor.annotation
        choices = get_args(kind) if get_origin(kind) is Literal else ()
        if each in arguments:
            names = [f"argument {arguments.index(each)}"]
        else:
            names = [] if each.hidden else [*each.opts, *each.secondary_opts]
        for name in names:
            yield f"flag {path} {name} takes {kind.__name__} = {each.default}"
            yield from (f"flag {path} {name} may be {choice}" for choice in choices)
            if each.envvar:
                yield f"flag {path} {name} reads {each.envvar}"
    for name, below in getattr(command, "commands", {}).items():
        yield from command_line(below, f"{path} {name}")


def _required(command):
    return [each for each in command.params if each.required]


def grpc():
    for service in pb.DESCRIPTOR.services_by_name.values():
        for call in service.methods:
            yield f"rpc {call.full_name}({call.input_type.name}) {call.output_type.name}"
    for enum in pb.DESCRIPTOR.enum_types_by_name.values():
        yield from (f"enum {enum.full_name}.{each.name} = {each.number}" for each in enum.values)
    for message in pb.DESCRIPTOR.message_types_by_name.values():
        for field in message.fields:
            kind = field.message_type or field.enum_type
            label = "repeated " * field.is_repeated + "optional " * field.has_presence
            kind = kind.full_name if kind else f"type {field.type}"
            yield f"message {field.full_name} = {field.number}, {label}{kind}"


def settings(cli):
    stored = json.loads((cli.store / "config.json").read_text())
    for section, values in stored.items():
        for name, value in values.items() if isinstance(values, dict) else ():
            yield f"setting {section}.{name} is {type(value).__name__}"


def json_output(cli):
    events = shop.write_lines(cli.store.parent / "events.jsonl", shop.EVENTS[:5])
    for name, arguments in {
        "status": [],
        "fields": [],
        "search": ["red shoes", "--explain"],
        "import-events": [events, "--dry-run"],
        "evaluate": [events, "--at=10"],
        "evaluate --report": [cli.store.parent / "report.html", events, "--at=10"],
    }.items():
        printed = cli.json(*name.split(), *arguments)
        yield from (f"json {name} {path}" for path in _paths(printed, ""))


def _paths(value, path):
    for key, item in value.items() if isinstance(value, dict) else ():
        yield f"{path}.{key}"
        yield from _paths(item, f"{path}.{key}")
    if isinstance(value, list) and value:
        yield from _paths(value[0], f"{path}[]")


def http(cli):
    server = cli.serve("serve", "--console-listen=127.0.0.1:0", "--metrics=127.0.0.1:0")
    console, metrics = re.findall(r"http://[\d.:]+", server.announced)
    calls = [call.name for call in pb.DESCRIPTOR.services_by_name["SolarStream"].methods]
    for call in calls:
        yield f"route POST /v1/{call} with {{}} gives {_fetch(f'{console}/v1/{call}', b'{}')[0]}"
    yield f"route GET / gives {_fetch(f'{console}/')[0]}"
    status, scraped = _fetch(f"{metrics}/metrics")
    yield f"route GET /metrics gives {status}"
    for family in text_string_to_metric_families(scraped):
        for sample in family.samples:
            if not sample.name.endswith("_created"):
                yield f"metric {sample.name}{{{','.join(sorted(sample.labels))}}} {family.type}"


def _fetch(url, body=None):
    try:
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, body) as reply:
            return reply.status, reply.read().decode()
    except urllib.error.HTTPError as error:
        return error.code, ""


def describe(cli):
    """`cli` runs on a store that has learnt the tiny shop, with the tree and ELIAS switched on."""
    parts = python(), command_line(), grpc(), settings(cli), json_output(cli), http(cli)
    return {line for part in parts for line in part}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch) / "store"
        with solar_stream.Store.create(path, settings=shop.BUILT, enable=["tree", "elias"]) as made:
            shop.stock(made)
        with closing(Cli(path, Path(scratch))) as commands:
            print(*sorted(describe(commands)), sep="\n")
