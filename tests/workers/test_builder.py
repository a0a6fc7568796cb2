"""Switching the built matchers on and off, and keeping them built."""

import time

import psutil
import pytest

from solar_stream import Event, InputError, Product, Store
from solar_stream.client import Client
from solar_stream.operations import backup, rebuild, rollback, trim
from solar_stream.training.builds import schedule
from solar_stream.training.tree import build as tree
from solar_stream.util.progress import silent
from tests.support import shop
from tests.support.corpora import topical
from tests.support.processes import wait_for
from tests.support.shop import best, generations, opened, top
from tests.workers.test_processes import gone

UMBRELLA = [Event(f"purple umbrella {more}", ["la0"]) for more in ("", "big", "new")]


@pytest.mark.slow
def test_switched_on_later_a_running_store_builds_and_serves_it(cli, trained, path):
    shop.configure(path, {"builder.seconds": 0.5})
    up = cli.serve("up")
    with Client(up.address) as client:
        with pytest.raises(InputError, match="tree is not switched on"):
            best(client, "red shoes", "tree")
        assert "Switched on: tree" in cli.run("enable", "tree").stdout
        wait_for(lambda: generations(client) == {"tree": 1}, "the first build")
        wait_for(
            lambda: "tree" in client.search("red", explain=True).hits[0].explanation, "serving"
        )
        client.add_events(UMBRELLA)
        wait_for(lambda: best(client, "purple umbrella", "tree") == ["la0"], "the next build")
        assert client.status().builds == trained.status().builds
        assert len(client.search("red", 40, matchers=["tree"], beam=1).hits) == 40
        cli.run("disable", "tree")
        wait_for(
            lambda: "tree" not in client.search("red", explain=True).hits[0].explanation, "off"
        )
    assert trained.verify() == []


def test_a_server_answers_from_both_without_torch(cli, built):
    server = cli.serve()
    for name in ("tree", "elias"):
        asked = ("search", "red shoes", f"--matchers={name}", "--beam=1", "-k40")
        hits = cli.json(*asked, "--server", server.address)["hits"]
        assert (hits[0]["id"], len(hits) < 20) == ("sh0", True)
    assert "libtorch" not in " ".join(
        each.path for each in psutil.Process(server.pid).memory_maps()
    )


@pytest.mark.slow
def test_a_killed_build_leaves_the_last_one_serving_and_is_tried_again(cli, built, path):
    shop.configure(path, {"builder.seconds": 0.5, "elias.first_epochs": 1_000})
    before = built.search("red shoes", matchers=["elias"])
    worker = cli.start("worker", "builder", "--matchers=elias", "--device=cpu")
    parent = psutil.Process(worker.pid)

    def building():
        return built.status().builds[1].worker and parent.children()

    (first,) = wait_for(building, "a build")
    first.kill()
    wait_for(lambda: "build of elias ended with -9" in worker.log.read_text(), "the report")
    (second,) = wait_for(building, "another build")
    second.terminate()
    wait_for(lambda: "build of elias ended with 1" in worker.log.read_text(), "the next report")
    (third,) = wait_for(building, "a third build")
    worker.kill()
    wait_for(lambda: gone(third), "the build to end with its worker")
    with Store(path) as restarted:
        assert restarted.search("red shoes", matchers=["elias"]) == before
        assert (generations(restarted), restarted.verify()) == ({"tree": 1, "elias": 1}, [])


def test_a_failed_build_leaves_the_last_one_serving(built, monkeypatch):
    def fail(*_):
        raise MemoryError

    built.add_events(UMBRELLA)
    with monkeypatch.context() as patch:
        patch.setattr(tree, "build", fail)
        with pytest.raises(MemoryError):
            built.train(device="cpu")
    assert (best(built, "red shoes", "tree"), generations(built)["tree"]) == (["sh0"], 1)
    built.train(device="cpu")
    assert best(built, "purple umbrella", "tree") == ["la0"]


def test_a_damaged_build_is_passed_over_reported_and_built_again(built, path):
    built.disable(["elias"])
    built.add_events(UMBRELLA)
    built.train(device="cpu")
    (blob,) = path.glob("checkpoints/*/tree/00000002-*.linear.*")
    blob.unlink()
    blob.write_bytes(b"junk")
    with Store(path) as store:
        assert best(store, "red shoes", "tree") == ["sh0"]
        assert "checksum is wrong" in store.verify()[0]
        store.train(device="cpu")
        assert best(store, "purple umbrella", "tree") == ["la0"]


@pytest.mark.slow
def test_the_worker_replaces_a_damaged_build_though_the_log_is_idle(cli, built, path):
    (blob,) = path.glob("checkpoints/*/tree/*.linear.*")
    blob.unlink()
    blob.write_bytes(b"junk")
    cli.start("worker", "builder")
    wait_for(lambda: generations(built) == {"tree": 2, "elias": 1}, "a new build")
    wait_for(lambda: best(built, "red shoes", "tree") == ["sh0"], "serving")


def test_train_builds_only_what_is_outdated(built, path):
    built.train(device="cpu")
    assert generations(built) == {"tree": 1, "elias": 1}
    shop.configure(path, {"tree.threshold": 0.3, "elias.beam": 9})
    with Store(path) as store:
        size = store.status().builds[0].bytes
        store.train(device="cpu")
        assert generations(store) == {"tree": 2, "elias": 1}
        assert store.status().builds[0].bytes < size


def test_a_build_is_due_after_its_time_or_once_the_log_has_grown(built, path, monkeypatch):
    def due():
        ends = {topic: node.log.end(topic) for topic in ("events", "products")}
        return schedule.due(node, "tree", node.model.builds["tree"].latest(), ends)

    later = time.time() + 9_000
    with opened(path) as node, monkeypatch.context() as patch:
        built.add_products([Product("a")])
        assert (due(), built.status().warnings) == (False, [])
        patch.setattr(time, "time", lambda: later)
        assert due()
        assert "tree is overdue" in built.status().warnings[0]
        patch.undo()
        built.add_events(shop.EVENTS[:31])
        assert due()


def test_a_rollback_undoes_a_build(built, path):
    built.disable(["elias"])
    since = time.time()
    built.add_events(shop.BAD)
    built.train(device="cpu")
    assert best(built, "red shoes", "tree") == ["te3"]
    with opened(path) as node:
        rollback.carry_out(node, rollback.plan(node, rollback.Scope.of(since)), silent)
    wait_for(lambda: best(built, "red shoes", "tree") == ["sh0"], "the earlier build")
    built.train(device="cpu")
    assert (best(built, "red shoes", "tree"), generations(built)) == (["sh0"], {"tree": 3})


def test_events_that_were_rolled_back_take_no_room_from_a_build(built, path):
    built.disable(["elias"])
    shop.configure(path, {"builder.events": 100})
    since = time.time()
    built.add_events([shop.BAD[0]] * 100)
    with opened(path) as node:
        rollback.carry_out(node, rollback.plan(node, rollback.Scope.of(since)), silent)
    with Store(path) as store:
        store.add_events(UMBRELLA)
        store.train(device="cpu")
        assert (store.status().builds[0].events, generations(store)) == (100, {"tree": 2})
    with opened(path) as node:
        assert trim.trim(node, time.time()).deleted <= 23


def test_a_busy_store_is_rebuilt_with_one_build_and_its_chunks_come_last(built, path, monkeypatch):
    def build(*arguments):
        calls.append(built.add_events(shop.EVENTS[:5]))
        return real(*arguments)

    calls, real = [], tree.build
    built.disable(["elias"])
    monkeypatch.setattr(tree, "build", build)
    monkeypatch.setattr(rebuild, "_CLOSE_ENOUGH", 0)
    with opened(path) as node:
        rebuild.rebuild(node, node.config.resized(100, {"model.chunks": 1}), "cpu", silent)
    assert len(calls) <= 2  # One is for the ranker.
    assert [chunk.lag for chunk in built.status().chunks] == [0]


def test_builds_survive_a_backup_and_a_rebuild(built, path, tmp_path):
    with opened(path) as node:
        backup.back_up(node, tmp_path / "backup", silent)
        rebuild.rebuild(node, node.config.resized(100, {"model.chunks": 1}), "cpu", silent)
    backup.restore(tmp_path / "backup", tmp_path / "restored", silent)
    for folder in (path, tmp_path / "restored"):
        with Store(folder) as store:
            assert best(store, "red shoes", "tree") == best(store, "red shoes", "elias") == ["sh0"]


def test_trim_spares_its_events_and_a_log_that_lost_them_replaces_no_build(built, path):
    with opened(path) as node:
        assert trim.trim(node, time.time()) == (0, 120, "the builder")
        built.disable(["tree", "elias"])
        assert trim.trim(node, time.time()).deleted == 120
    built.enable(["tree"])
    built.add_events(UMBRELLA)
    built.train(device="cpu")
    assert (best(built, "red shoes", "tree"), generations(built)) == (["sh0"], {"tree": 1})
    assert "tree keeps its last build" in built.status().warnings[0]


@pytest.mark.slow
def test_two_hosts_on_kafka_and_s3_serve_the_same_builds(cli, other, on_kafka, s3_server):
    settings = shop.BUILT | on_kafka | {"checkpoints.location": "s3://shop/search"}
    with Store.create(cli.store, settings=settings, enable=["tree", "elias"]) as first:
        events = topical(queries=2)
        first.add_products(Product(id_) for (id_,) in {tuple(e.products) for e in events})
        first.add_events(events)
        other.run("join", "s3://shop/search")
        other.run("worker", "builder", "--once", "--device=cpu")
        with Store(other.store) as second:
            for name in ("tree", "elias"):
                found = first.search(events[0].query, matchers=[name])
                assert top(found)[0] == "0-0"
                assert second.search(events[0].query, matchers=[name]) == found


@pytest.mark.slow
def test_the_commands(cli, path):
    assert "not 'oak'" in cli.run("init", "--enable", "tree,oak", code=2).stderr
    assert not path.exists()
    cli.run("init", "--enable", "tree", *shop.SMALL_FLAGS)
    cli.run("add-product", "a", "--title", "Kettle")
    assert "tree has no build yet" in cli.run("status").stdout
    assert "elias is not switched on" in cli.run("search", "x", "--matchers=elias", code=2).stderr
    once = ("worker", "builder", "--once")
    assert "elias is not switched on" in cli.run(*once, "--matchers=elias", code=2).stderr
    assert "not 'gpu'" in cli.run("worker", "builder", "--device=gpu", code=2).stderr
    cli.run(*once)
    assert "tree      1 product in" in cli.run("status").stdout
    assert cli.json("search", "ketle", "--matchers=tree")["hits"][0]["id"] == "a"
    assert "not 'solar'" in cli.run("disable", "solar", code=2).stderr
