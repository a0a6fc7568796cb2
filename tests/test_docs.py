"""The manual's examples run."""

import os
import re
import subprocess
import sys
from contextlib import ExitStack, closing

import pytest

from solar_stream.server.grpc.server import Server
from tests.support.kafka import free_ports
from tests.support.processes import ROOT


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def test_the_python_examples(trained, tmp_path):
    with closing(Server(trained, "127.0.0.1:0")) as server:
        code = "\n".join(blocks("docs/api.md", "python")).replace("127.0.0.1:50051", server.address)
        done = subprocess.run(
            [sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True
        )
    assert done.stdout == "04433 Trail shoe {'price': 49.9}\nsh0 Item 0\n", done.stderr


def follow(page, folder, **replacements):
    """Run the page's commands, on free ports, and return what each printed. `up` stays up."""
    (folder / "examples").symlink_to(ROOT / "examples")
    web = f"127.0.0.1:{free_ports(1)[0]}"
    replacements |= {"up --console": f"up --listen 127.0.0.1:0 --console-listen {web}"}
    script = "".join(blocks(page, "sh"))
    for written, used in (replacements | {"127.0.0.1:8080": web}).items():
        script = script.replace(written, used)
    environment = os.environ | {"PATH": f"{sys.prefix}/bin:/usr/bin:/bin", "no_proxy": "*"}
    options, printed = {"cwd": folder, "env": environment, "text": True}, {}
    with ExitStack() as running:
        for line in script.splitlines():
            if line.startswith("solar-stream up "):
                command = ["sh", "-c", f"exec {line}"]
                up = running.enter_context(
                    subprocess.Popen(command, stdout=subprocess.PIPE, **options)
                )
                running.callback(up.terminate)
                assert any(said.startswith("Listening") for said in up.stdout)
            elif not line.startswith(("make ", ". ")):  # The tests are run that way.
                done = subprocess.run(["sh", "-c", line], capture_output=True, **options)
                assert done.returncode == 0, (line, done.stderr)
                printed[" ".join(line.split()[:2])] = done.stdout
    return printed


@pytest.mark.slow
def test_the_readme(tmp_path):
    printed = follow("README.md", tmp_path)
    # Training rounds differently on other CPUs, which may move the scores and swap close hits.
    (shown,), found = blocks("README.md", "text"), printed["solar-stream search"]
    shown, found = ([re.split(" {2,}", row) for row in t.splitlines()] for t in (shown, found))
    assert (found[0], len(found)) == (shown[0], len(shown))
    assert float(found[2].pop(2)) == pytest.approx(float(shown[2].pop(2)), abs=0.3)
    assert found[2] == shown[2]
    assert re.search(r"all +BM25 .* \+0\.\d+ to \+", printed["solar-stream evaluate"])
    assert 'class="bars"' in (tmp_path / "report.html").read_text()


@pytest.mark.slow
def test_the_guide(tmp_path, on_kafka):
    topics = [f"--set={name}={value}" for name, value in on_kafka.items() if "topic" in name]
    kafka = {
        "localhost:9092": on_kafka["kafka.servers"],
        "--set kafka.events_topic=shop-clicks": " ".join(topics),
    }
    printed = follow("docs/guide.md", tmp_path, **kafka)
    assert "Storm Shell, Crimson" in printed["curl -sS"]
    assert printed["solar-stream import-products"] == "Imported 288 products, and removed 0\n"


@pytest.mark.slow
def test_the_built_matchers(tmp_path):
    printed = follow("docs/built-matchers.md", tmp_path)
    assert "Crimson" in printed["solar-stream search"].splitlines()[2]
    assert re.search(r"tree +288 products.*\nelias +288 products", printed["solar-stream status"])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("page", "command", "said"),
    [("storefront", "suggest", "hiking boot"), ("rules", "search", "pinned by tents")],
)
def test_a_storefront_and_its_rules(tmp_path, page, command, said):
    assert said in follow(f"docs/{page}.md", tmp_path)[f"solar-stream {command}"]


def test_links_lead_somewhere():
    for page in (ROOT / "README.md", *ROOT.glob("docs/*.md")):
        for target, anchor in re.findall(r"\]\(([^):#]*)#?([\w-]*)\)", page.read_text()):
            linked = page.parent / target if target else page
            assert linked.exists(), (page, target)
            if anchor:
                titles = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
                slugs = [re.sub(r"[^\w -]", "", t).lower().replace(" ", "-") for t in titles]
                assert anchor in slugs, (page, target, anchor)
