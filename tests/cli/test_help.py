"""Help with an example that parses, and shell completion."""

import os
import shlex
import subprocess

import pytest
import typer

from solar_stream_cli import app
from tests.support.processes import COMMAND


def commands(group, *names):
    for name, command in group.commands.items():
        yield " ".join((*names, name)), command
        if hasattr(command, "commands"):
            yield from commands(command, name)


COMMANDS = dict(commands(typer.main.get_command(app.build())))


@pytest.mark.parametrize("name", COMMANDS)
def test_each_command_has_an_example_that_it_accepts(name, capsys):
    app.build(name.split()[0])([*name.split(), "--help"], standalone_mode=False)
    assert f"Example: solar-stream {name}" in " ".join(capsys.readouterr().out.split())
    example = shlex.split(COMMANDS[name].help.partition("Example: ")[2])
    COMMANDS[name].make_context(name, example[1 + len(name.split()) :])


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("import-", "import-products import-events import-synonyms import-rules"),
        ("worker br", "bridge"),
        ("evaluate f --sp", "--split-time"),
    ],
)
def test_bash_completes(typed, offered):
    script = f"""
        eval "$(solar-stream --show-completion)"
        COMP_WORDS=(solar-stream {typed}); COMP_CWORD={len(typed.split())}
        _solar_stream_completion solar-stream; echo "${{COMPREPLY[@]}}"
    """
    environment = os.environ | {"PATH": f"{os.path.dirname(COMMAND)}:{os.environ['PATH']}"}
    done = subprocess.run(["bash", "-c", script], env=environment, capture_output=True, text=True)
    assert done.stdout.strip() == offered, done.stderr
