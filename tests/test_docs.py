"""The manual's examples run."""

import re
import subprocess
import sys

from tests.support.processes import ROOT


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def test_the_python_example(tmp_path):
    (code,) = blocks("docs/api.md", "python")
    done = subprocess.run(
        [sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.stdout == "04433 Trail shoe {'price': 49.9}\n", done.stderr


def test_the_readmes_first_store(tmp_path):
    (script,) = [block for block in blocks("README.md", "sh") if "solar-stream init" in block]
    environment = {"PATH": f"{sys.prefix}/bin:/usr/bin:/bin"}
    lines = [line for line in script.splitlines() if not line.startswith((". ", "solar-stream up"))]
    done = subprocess.run(
        ["sh", "-ec", "\n".join(lines)],
        cwd=tmp_path,
        env=environment,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("Trail shoe") == 2
