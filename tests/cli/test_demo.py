import os
import re
import subprocess
import sys
import sysconfig

import psutil
import pytest

from tests.support.processes import COMMAND, ROOT


def check_demo(command, tmp_path):
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    environment = os.environ | {"TMPDIR": str(scratch)}
    done = subprocess.run(
        [command, "demo"], capture_output=True, text=True, env=environment, cwd=scratch
    )
    warnings = [line for line in done.stderr.splitlines() if "Compiling the search" not in line]
    assert (done.returncode, warnings) == (0, [])
    assert "made up" in done.stdout
    quality = [float(figure) for figure in re.findall(r"nDCG@10 (\S+)", done.stdout)]
    assert quality == sorted(quality)
    assert quality[0] + 0.3 < quality[-1] > 0.85
    assert done.stdout.count("1. SKU-2001") == 2
    assert not list(scratch.glob("solar-*"))
    commands = [" ".join(p.info["cmdline"] or []) for p in psutil.process_iter(["cmdline"])]
    assert not [line for line in commands if str(scratch) in line]


@pytest.mark.slow
def test_the_demo_improves_and_leaves_nothing_behind(tmp_path):
    check_demo(COMMAND, tmp_path)


@pytest.mark.slow
@pytest.mark.timeout(900)
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_it_installs_and_runs_outside_the_checkout(tmp_path, source):
    def run(*command):
        return subprocess.run(
            command, check=True, cwd=tmp_path, stdout=subprocess.PIPE, text=True
        ).stdout

    if source == "wheel":
        run(sys.executable, "-m", "build", "--outdir", tmp_path, ROOT)
        (package,) = tmp_path.glob("*.whl")
    else:
        package = f"git+{ROOT.as_uri()}"
    run(sys.executable, "-m", "venv", "venv")
    python = tmp_path / "venv/bin/python"
    run(python, "-m", "pip", "install", "--no-deps", package)
    # Borrows the dependencies, to save installing torch twice more. It does not lend our source.
    (site,) = (tmp_path / "venv").glob("lib/*/site-packages")
    (site / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    assert str(site) in run(python, "-c", "import solar_stream; print(solar_stream.__file__)")
    check_demo(tmp_path / "venv/bin/solar-stream", tmp_path)
