"""Installs outside the checkout: whole from a wheel and from git, and one for serving alone."""

import os
import re
import subprocess
import sys
import sysconfig
import urllib.request
from contextlib import closing

import psutil
import pytest

from solar_stream.client import Client
from tests.support import shop
from tests.support.processes import ROOT, Cli, from_npm, wait_for

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]


def run(*command):
    return subprocess.run(command, check=True, cwd="/", stdout=subprocess.PIPE, text=True).stdout


def install(folder, package):
    """Return a new environment's python and its site-packages, with the package and no other."""
    run(sys.executable, "-m", "venv", folder / "venv")
    run(python := folder / "venv/bin/python", "-m", "pip", "install", "--no-deps", package)
    return python, next((folder / "venv").glob("lib/*/site-packages"))


def check_pages(console, storefront):
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    static = ROOT / "solar_stream/server/console/static"
    for file in static.iterdir():
        with direct.open(console + file.name.replace("index.html", "")) as reply:
            assert reply.read() == file.read_bytes()
    with direct.open(f"{storefront}config.js") as reply:
        server = re.search(r"http://[\d.:]+", reply.read().decode())[0]
    with direct.open(f"{server}/1/indexes/products/query", b'{"query": "packraft"}') as reply:
        assert b"SKU-2001" in reply.read()


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_demo_improves_serves_its_pages_and_leaves_nothing_behind(tmp_path, source):
    if source == "wheel":
        run(sys.executable, "-m", "build", "--outdir", tmp_path, ROOT)
    python, site = install(tmp_path, next(tmp_path.glob("*.whl"), f"git+{ROOT.as_uri()}"))
    # Borrows the dependencies, to save installing torch twice more. It does not lend our source.
    (site / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    assert str(site) in run(python, "-c", "import solar_stream; print(solar_stream.__file__)")

    (scratch := tmp_path / "scratch").mkdir()
    page = from_npm("examples/storefront").parent
    command = [python.with_name("solar-stream"), "demo", "--console", "--storefront", page]
    options = {"env": os.environ | {"TMPDIR": str(scratch)}, "cwd": scratch, "text": True}
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, **options
    ) as demo:
        try:
            said = ""
            while "Try it at" not in said:
                line = demo.stdout.readline()
                assert line, demo.stderr.read()
                said += line
            check_pages(*re.findall(r"http://\S+/", line))
        finally:
            demo.terminate()
        warnings = demo.communicate()[1].splitlines()
    assert (demo.returncode, warnings) == (0, [])  # So nothing was compiled for a search.
    assert "made up" in said
    quality = [float(figure) for figure in re.findall(r"nDCG@10 (\S+)", said)]
    assert quality == sorted(quality)
    assert quality[0] + 0.3 < quality[-1] > 0.85
    assert said.count("1. SKU-2001") == 2
    assert not list(scratch.glob("solar-*"))
    commands = [" ".join(p.info["cmdline"] or []) for p in psutil.process_iter(["cmdline"])]
    assert not [line for line in commands if str(scratch) in line]


def test_an_install_for_serving_is_under_700_mb_and_serves_every_model(built, path, tmp_path):
    python, _ = install(tmp_path, ROOT)
    run(python, "-m", "pip", "install", "--requirement", ROOT / "deploy/requirements-serving.txt")
    with closing(Cli(path, tmp_path, [python.with_name("solar-stream")])) as cli:
        cli.run("import-products", ROOT / "examples/catalog.csv")
        cli.start("worker", "indexer")
        with closing(Client(cli.serve("serve", "--http", "127.0.0.1:0").address)) as client:
            for matcher in ("solar", "tree", "elias"):
                assert shop.best(client, "red shoes", matcher) == ["sh0"]
            client.add_events(shop.visit("ann", "brolly", "la0"))
            wait_for(lambda: shop.best(client, "brolly", "clicks") == ["la0"], "the indexer")
        for command in (["status"], ["verify"], ["backup", tmp_path / "b"], ["forget", "ann"]):
            cli.run(*command)
        assert "needs torch, which an install for serving lacks" in cli.run("train", code=1).stderr
    size = sum(file.lstat().st_blocks * 512 for file in (tmp_path / "venv").rglob("*"))
    print(f"{size / 1e6:.0f} MB")
    assert size < 700e6
