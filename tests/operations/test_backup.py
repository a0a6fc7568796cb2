import shutil
from contextlib import closing

import pytest

from solar_stream import Event, Product, Store, StoreError
from solar_stream.client import Client
from tests.support import shop
from tests.support.processes import meanwhile, wait_for
from tests.support.shop import best, learnt


@pytest.mark.slow
def test_a_running_store_is_backed_up_and_restored(cli, other, trained, tmp_path):
    with closing(Client(cli.serve("up").address)) as client:

        def write(number):
            client.add_products([Product(f"new-{number}")])
            client.add_events([Event(f"query {number}", [f"new-{number}"])])

        with meanwhile(write) as written:
            wait_for(lambda: min(learnt(client)) > 130, "checkpoints to be coming")
            acknowledged = len(written)
            cli.run("backup", tmp_path / "backup")
    other.run("restore", tmp_path / "backup")
    other.run("verify")
    assert "declare" in other.run("add-event", "q", "a", code=1).stderr
    other.run("declare", "replica")
    with Store(other.store) as restored:
        assert best(restored, "red shoes", "solar") == ["sh0"]
        restored.train(device="cpu")
        assert all(restored.get_product(f"new-{number}") for number in range(acknowledged))
        assert learnt(restored) == [restored.status().events] * 4
        assert restored.status().events >= 120 + acknowledged
        assert restored.verify() == []


@pytest.mark.slow
def test_mistakes_and_damage_leave_nothing(cli, other, trained, tmp_path):
    backup = tmp_path / "backup"
    assert "no finished backup" in other.run("restore", backup, code=2).stderr
    assert "inside the store" in cli.run("backup", cli.store / "in", code=2).stderr
    assert "not an empty folder" in cli.run("backup", tmp_path, code=2).stderr
    cli.run("backup", backup)
    assert "already a backup" in cli.run("backup", backup, code=2).stderr
    assert "already a store" in cli.run("restore", backup, code=2).stderr
    log = backup / "log/data.mdb"
    log.write_bytes(log.read_bytes()[:-1] + b"?")
    assert "data.mdb is damaged" in other.run("restore", backup, code=1).stderr
    assert not other.store.exists()


@pytest.mark.slow
def test_a_copy_reads_but_writes_nothing_until_it_is_declared(cli, other, trained, tmp_path):
    shutil.copytree(cli.store, other.store)
    with Store(other.store) as copy:
        assert best(copy, "red shoes") == ["sh0"]
        for write in (
            lambda: copy.add_events(shop.EVENTS),
            lambda: copy.add_products([Product("new")]),
            lambda: copy.remove_products(["sh0"]),
            lambda: copy.set_field("price", returned=False),
            copy.train,
        ):
            with pytest.raises(StoreError, match="is a copy"):
                write()
    for command in (["up"], ["rollback", "--since=1d"], ["trim", "--older-than=0s"], ["rebuild"]):
        assert "is a copy" in other.run(*command, code=1).stderr
    assert "not a copy" in cli.run("declare", "fork", code=2).stderr
    other.run("declare", "fork")
    with Store(other.store.rename(tmp_path / "moved")) as fork:
        fork.add_events(shop.EVENTS[:1])
        fork.train(device="cpu")
        assert (learnt(fork), fork.verify()) == ([121] * 4, [])
    # Its checkpoints are now foreign to the original.
    for file in tmp_path.glob("moved/checkpoints/k*/chunk-00/00000002*"):
        shutil.copy(file, cli.store / file.relative_to(tmp_path / "moved"))
    assert "belongs to the store" in cli.run("train", code=1).stderr


@pytest.fixture
def backed_up(cli, other, on_kafka, tmp_path):
    """A store on Kafka with shared checkpoints, and its backup restored as `other`."""
    settings = shop.SMALL | on_kafka | {"checkpoints.location": str(tmp_path / "shared")}
    with Store.create(cli.store, settings=settings) as store:
        shop.stock(store)
        cli.run("backup", tmp_path / "backup")
        other.run("restore", tmp_path / "backup")
        yield store


@pytest.mark.parametrize("to", ["embedded", "kafka"])
def test_a_fork_leaves_the_original_alone(backed_up, other, on_kafka, tmp_path, to):
    before, shared = backed_up.status(), sorted(tmp_path.glob("shared/**/*"))
    topics = {name: f"{value}-fork" for name, value in on_kafka.items() if name.endswith("topic")}
    if to == "kafka":
        same = other.run("declare", "fork", "--kafka", on_kafka["kafka.servers"], code=2)
        assert "new, empty products topic" in same.stderr
    other.run("declare", "fork", *shop.flags(topics if to == "kafka" else {}))
    with Store(other.store) as fork:
        assert shop.answers(fork) == pytest.approx(shop.answers(backed_up))
        fork.remove_products(["sh0"])
        fork.add_events(shop.EVENTS[:3])
        fork.train(device="cpu")
        assert (fork.status().log, learnt(fork), fork.verify()) == (to, [123] * 4, [])
    assert (backed_up.status(), sorted(tmp_path.glob("shared/**/*"))) == (before, shared)


@pytest.mark.slow
def test_a_replica_catches_up_and_puts_back_lost_checkpoints(backed_up, other, tmp_path):
    backed_up.add_events(shop.EVENTS[:3])
    shutil.rmtree(tmp_path / "shared")
    other.run("declare", "replica")
    other.run("add-product", "new")
    other.run("train")
    backed_up.train(device="cpu")
    assert (learnt(backed_up), backed_up.get_product("new")) == ([123] * 4, Product("new"))
    assert not (other.store / "checkpoints").exists()
    other.run("verify")
