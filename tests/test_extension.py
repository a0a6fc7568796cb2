"""The manual's recipes work: a matcher and a feature each take one file and one registry line."""

import json
import re
import shutil
import tarfile
import urllib.request

import pytest

from solar_stream import Event, Store
from solar_stream.operations import declare
from solar_stream.util.progress import silent
from solar_stream_cli.shop import Shop
from tests.support import shop
from tests.support.processes import ROOT
from tests.test_docs import blocks

PAGE = "docs/architecture.md"

# A built matcher that answers every query with the products that have the most queries.
BUILT = {
    "solar_stream/models/common.py": """
import numpy as np
from solar_stream.models.label_map import LabelMap

class Common:
    beam, widest, reranked = 1, 1, 0

    def __init__(self, blobs, config):
        self.label_map = LabelMap(blobs["products"]["keys"], admit=None)
        self.scores = blobs["products"]["scores"].copy()

    def warm_up(self):
        pass

    def encode(self, query):
        return self

    def reach(self, beam):
        return np.arange(len(self.scores), dtype=np.int32), self.scores

    def signals(self, labels):
        return self.scores[labels].reshape(-1, 1)
""",
    "solar_stream/training/common/build.py": """
def build(corpus, config, pool, device):
    return {"products": {"keys": corpus.keys, "scores": corpus.answers.sum(axis=0)}}
""",
}
BUILT_LINE = '    Matcher("common", "models.common:Common", "Common", "for all", built=True),\n'


def edits():
    """The file, the lines before and the lines after, of each diff in the manual."""
    for diff in blocks(PAGE, "diff"):
        header, *lines = diff.splitlines(keepends=True)
        before, after = ([line[1:] for line in lines if line[0] != other] for other in "+-")
        yield header.split()[1], "".join(before), "".join(after)


def test_the_recipes_fit_the_source():
    added = {file: after.removeprefix(before) for file, before, after in edits()}
    for registry in ("matchers", "features"):
        assert added[f"solar_stream/search/{registry}/__init__.py"].count("\n") == 1
    assert len(blocks(PAGE, "python")) == len(added) == 3
    assert all((ROOT / file).read_text().count(before) == 1 for file, before, _ in edits())


def extend(copy):
    shutil.copytree(ROOT / "solar_stream", copy / "solar_stream")
    files = {code.split()[1]: code for code in blocks(PAGE, "python")}
    for file, code in (files | BUILT).items():
        (copy / file).parent.mkdir(exist_ok=True)
        (copy / file).write_text(code)
    built = (
        "solar_stream/search/matchers/__init__.py",
        "]\n\nMATCHERS",
        f"{BUILT_LINE}]\n\nMATCHERS",
    )
    for file, before, after in [*edits(), built]:
        (copy / file).write_text((copy / file).read_text().replace(before, after))


def ranker_features(path):
    with shop.opened(path) as node:
        return node.model.ranker.latest().info["features"]


@pytest.mark.slow
def test_a_released_store_is_searched_and_trained_with_them(cli, path, tmp_path, monkeypatch):
    with tarfile.open(ROOT / "tests/fixtures/format-1.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    declare.replica(path, {}, silent)

    def scores(query, *flags):
        return {hit["id"]: hit["score"] for hit in cli.json("search", query, *flags)["hits"]}

    before = scores("blue rucksack")
    extend(tmp_path / "copy")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "copy"))

    # What the ranker had learnt is kept, though the built matchers' features have moved.
    assert scores("blue rucksack") == pytest.approx(before, abs=1e-5)

    # The feature.
    first, *_, last = before
    cli.run("update-product", last, "--field=sale=true")
    after = scores("blue rucksack")
    assert after[last] - after[first] > before[last] - before[first] + 0.1

    # The matcher, alone and under the ranker.
    cli.run("add-product", "latest", "--title=Packraft")
    assert next(iter(scores("new in", "--matchers=newest"))) == "latest"
    hit = cli.json("search", "new in", "--explain")["hits"][0]
    assert (hit["id"], hit["explanation"]["newest"]) == ("latest", 20)

    # The dialect.
    (log := tmp_path / "acme.jsonl").write_text(
        '{"typed": "boat", "opened": {"article": "latest"}}'
    )
    assert "Acme as JSON Lines" in cli.json("import-events", log)["mappings"][0]
    assert list(scores("boat", "--matchers=clicks")) == ["latest"]

    # The built matcher, through the commands, the builder, status and the console.
    with Store(path) as store:
        store.disable(["tree", "elias"])
        seconded = [Event(f"q{n}", ["latest"]) for n in range(300)] * 2  # Or it would be a flood.
        store.add_events([*Shop(7).clicks(300), *seconded])
    cli.run("enable", "common")
    cli.run("worker", "builder", "--once")
    assert re.search(r"common +289 products", cli.run("status").stdout)
    assert next(iter(scores("anything", "--matchers=common"))) == "latest"
    url = re.search(r"http://\S+/", cli.serve("serve", "--console-listen=127.0.0.1:0").announced)[0]
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with opener.open(f"{url}console/session", b"{}") as reply:
        assert [name for name, *_ in json.load(reply)["matchers"]][-2:] == ["newest", "common"]

    # The next fit has the new features, and the examples from before them too.
    added = {"on sale", "newest score", "common vote"}
    assert added.isdisjoint(ranker_features(path))
    examples = cli.json("status")["ranker_examples"]
    cli.run("train", "--device=cpu")
    assert added.issubset(ranker_features(path))
    assert cli.json("status")["ranker_examples"] > examples >= 100
