"""The Nth write, fsync, link or rename fails, or kills the process, for every N."""

import itertools
import json
import os
import shutil
import subprocess
import sys

import pytest

from solar_stream import Product, Store
from solar_stream.node import identity
from solar_stream.operations import declare
from solar_stream.util.progress import silent
from tests.support import shop
from tests.support.processes import ROOT, unavailable
from tests.support.shop import best, learnt

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]

TINY = shop.SMALL | {"model.chunks": 1, "training.replays": 10, "training.checkpoints_kept": 2}


@pytest.fixture(scope="module")
def forker(tmp_path_factory):
    if not shutil.which("cc"):
        unavailable("injecting faults needs a C compiler")
    shim = tmp_path_factory.mktemp("shim") / "fail_nth.so"
    source = ROOT / "tests/support/fail_nth.c"
    subprocess.run(["cc", "-shared", "-fPIC", "-o", shim, source, "-ldl"], check=True)
    with subprocess.Popen(
        [sys.executable, "-m", "tests.support.forking"],
        cwd=ROOT,
        env=os.environ | {"LD_PRELOAD": str(shim)},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as process:
        yield process


@pytest.fixture(params=["error", "kill"])
def each_fault(request, forker, tmp_path):
    """Runs a command on a fresh copy of a store for each N, and yields that and the exit code."""

    def run(template, *arguments, stamped=True):
        sign, log, path = tmp_path / "struck", tmp_path / "log", tmp_path / "victim"
        for number in itertools.count(1):
            shutil.rmtree(path, ignore_errors=True)
            if template:
                shutil.copytree(template, path)
                if stamped:
                    identity.stamp(path)
            log.write_text("")
            environment = {"FAIL_UNDER": str(path), "FAIL_AT": str(number), "FAIL_SIGN": str(sign)}
            environment |= {"FAIL_BY_KILL": "1"} if request.param == "kill" else {}
            command = [*map(str, arguments), f"--store={path}"]
            print(json.dumps([command, environment, str(log)]), file=forker.stdin, flush=True)
            code, said = int(forker.stdout.readline()), log.read_text()
            assert "Traceback" not in said, said
            if not sign.exists():
                assert (code, number > 5) == (0, True), said
                return
            sign.unlink()
            assert code in ((-9,) if request.param == "kill" else (0, 1)), said
            assert (code == 1) == ("error: " in said), said
            yield path, code

    return run


@pytest.fixture(scope="module")
def template(tmp_path_factory):
    """It has as many checkpoints as it keeps, and ten events to learn."""
    path = tmp_path_factory.mktemp("template")
    with Store.create(path, settings=TINY | {"ranker.examples": 0}) as store:
        for _ in range(3):
            shop.stock(store)
        store.add_events(shop.EVENTS[:10])
    return path


def check(path, events=370):
    with Store(path) as store:
        assert store.verify() == []
        store.train(device="cpu")
        assert (store.status().events, *{*learnt(store)}) == (events, events)
        assert best(store, "red shoes") == ["sh0"]
        assert store.verify() == []


def test_of_a_checkpoint(each_fault, template):
    seen = set()
    for path, _ in each_fault(template, "train"):
        with Store(path) as store:
            seen.add(*learnt(store))
        check(path)
    assert seen == {360, 370}


def test_of_a_build(each_fault, built_template, tmp_path):
    shutil.copytree(built_template, template := tmp_path / "template")
    identity.stamp(template)
    with Store(template) as store:
        store.add_events(shop.EVENTS[:10])
    seen = set()
    for path, _ in each_fault(template, "worker", "builder", "--once", "--matchers=tree"):
        with Store(path) as store:
            seen.add(store.status().builds[0].events)
            assert (best(store, "red shoes", "tree"), store.verify()) == (["sh0"], [])
    assert seen == {120, 130}


def test_of_the_config(each_fault):
    for path, code in each_fault(None, "init", *shop.SMALL_FLAGS):
        if not (path / "config.json").exists():
            assert code == -9 or not path.exists()
            Store.create(path, settings=shop.SMALL).close()
        with Store(path) as store:
            store.add_products([Product("a")])
            assert store.verify() == []


def test_of_an_import(each_fault, template, tmp_path):
    file = shop.write_lines(tmp_path / "new.jsonl", [Product(f"new-{n}", "New") for n in range(99)])
    for path, code in each_fault(template, "import-products", file):
        check(path)
        with Store(path) as store:
            assert store.status().products in ((139,) if code == 0 else (40, 139))


def test_of_a_rollback(each_fault, template):
    outcomes = set()
    for path, _ in each_fault(template, "rollback", "--since", "1d"):
        with Store(path) as store:
            store.train(device="cpu")
            outcomes.add((store.status().events, *learnt(store)))
            assert store.verify() == []
    assert outcomes == {(370, 370), (0, 0)}


def test_of_a_rebuild(each_fault, template):
    models = set()
    for path, _ in each_fault(template, "rebuild", "--chunks=1", "--buckets=200"):
        check(path)
        with Store(path) as store:
            models.add(store.status().model[:7])
    assert models == {"k1-b128", "k1-b200"}


def test_of_a_declaration(each_fault, template):
    for path, _ in each_fault(template, "declare", "fork", stamped=False):
        if identity.id_of(path) is None:
            declare.fork(path, {}, silent)
        check(path)
