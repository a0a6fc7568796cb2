"""Each test of a series runs in the store's own folder, in a shared one, and on S3."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from solar_stream import ConflictError, StoreError
from solar_stream.checkpoints import open_storage
from solar_stream.checkpoints.cluster import ClusterState
from solar_stream.checkpoints.publishing import Publisher, retained
from solar_stream.checkpoints.series import Series
from solar_stream.checkpoints.staleness import far_behind
from solar_stream.config import CheckpointSettings, Config
from solar_stream.log.cursor import Cursor
from solar_stream.log.ranges import RolledBackRange

CONFIG = Config.sized_for(9, {})


@pytest.fixture(params=["own", "shared", pytest.param("s3", marks=pytest.mark.slow)])
def on_host(request, tmp_path):
    if request.param == "s3":
        request.getfixturevalue("s3_server")
    location = {"own": "", "shared": str(tmp_path / "shared"), "s3": "s3://shop/a"}[request.param]

    def series(host="a", config=CONFIG, rolled_back=()):
        storage = open_storage(tmp_path / (location and host), CheckpointSettings(location))
        return Series(
            storage, ClusterState(1, config, {}, rolled_back), config.model_id, "chunk-00"
        )

    return series


def publish(publisher, *numbers):
    for number in numbers:
        arrays = {"n": np.full(3, number, np.int8), "none": np.empty((0, 4), np.float32)}
        publisher.publish(Cursor({0: number}), {}, {"blob": arrays})


def newest(series):
    series.storage.check_for_changes()  # As a command does. A poller would be a second late.
    return series.newest(lambda checkpoint: checkpoint.arrays("blob")["n"][0])


def names(series):
    return sorted(series.storage.names(series.folder))


def test_old_generations_go_but_stay_readable_while_mapped(on_host):
    series, reader = on_host(), on_host("b")
    assert newest(reader) is None
    publish(publisher := Publisher(series, CONFIG), 1, 2)
    assert newest(reader) == 2
    mapped = reader.latest().arrays("blob")
    series.storage.write(series.path("00000003-dead.blob.safetensors"), b"from a killed writer")
    publish(publisher, 3, 4, 5, 6)
    assert series.generations()[:3] == [6, 5, 4]
    assert len(names(series)) == 2 * len(series.generations()) < 12
    assert newest(reader) == 6
    assert (mapped["n"].tolist(), mapped["none"].shape) == ([2, 2, 2], (0, 4))
    if cache := reader.storage.cache:
        assert len(list(cache.rglob("*.safetensors"))) == 1


def test_of_rival_writers_one_wins_and_the_losers_change_nothing(on_host):
    rivals = [Publisher(on_host(host), CONFIG) for host in "abcdef"]
    with ThreadPoolExecutor(6) as pool:
        errors = [f.exception() for f in [pool.submit(publish, r, n) for n, r in enumerate(rivals)]]
    assert sorted(type(error).__name__ for error in errors) == ["ConflictError"] * 5 + ["NoneType"]
    winner = errors.index(None)
    assert newest(on_host()) == winner
    publish(rivals[winner], 7, 8, 9, 10, 11)
    before = names(on_host())
    with pytest.raises(ConflictError):
        publish(rivals[winner - 1], 12)
    assert names(on_host()) == before
    with pytest.raises(FileExistsError):
        on_host().storage.create(on_host().path("00000006.json"), b"")


def test_damage_falls_back_with_a_warning(on_host, caplog):
    series = on_host()
    publish(Publisher(series, CONFIG), 1, 2)
    files = [series.path(name) for name in names(series) if name.startswith("00000002")]
    assert len(files) == 2
    for file in files:
        whole = series.storage.read(file)
        for damaged in (b"", whole[:-3], whole[:-2] + bytes([whole[-2] ^ 1]) + whole[-1:]):
            caplog.clear()
            series.storage.write(file, damaged)
            assert newest(on_host()) == 1
            assert "checksum" in caplog.text
        series.storage.write(file, whole)
    assert newest(on_host()) == 2


def test_foreign_checkpoints_are_refused_and_undone_ones_passed_over(on_host):
    publish(Publisher(series := on_host(), CONFIG), 1, 2, 3)
    assert newest(on_host(rolled_back=(RolledBackRange({0: 2}, {0: 9}),))) == 2
    with pytest.raises(StoreError, match="belongs to the store"):
        on_host(config=Config.sized_for(9, {})).latest()
    reseeded = on_host(config=replace(CONFIG, seeds=CONFIG.seeds[::-1]))
    manifest = series.storage.read(series.path("00000003.json"))
    reseeded.storage.write(reseeded.path("00000003.json"), manifest)
    with pytest.raises(StoreError, match="belongs to the model"):
        reseeded.latest()


def test_the_first_checkpoint_of_each_recent_day_is_kept():
    days = [9.4, 9.3, 9.2, 9.1, 6.9, 6.5, 5.0]
    checkpoints = [SimpleNamespace(written=day * 86_400, day=day, files={day}) for day in days]
    assert [each.day for each in retained(checkpoints, 2, 2)] == [9.4, 9.3, 9.1, 6.5]
    for each in checkpoints[:6]:
        each.files.add("a full one")
    assert [each.day for each in retained(checkpoints, 2, 2)] == [9.4, 9.3, 9.1, 6.5, 5.0]


@pytest.mark.parametrize(
    ("chunks", "stopped", "left_out"),
    [
        ([(1, 0), (2, 9_000)], [], set()),  # A quiet shop.
        ([(9_000, 90), (9_900, 99), (9_900, 99)], [], set()),  # A checkpoint apart.
        ([(500, 99), (9_900, 99), (9_900, 99)], [], {0}),  # Starting again.
        ([(9_000, 0), (9_000, 0), (9_900, 999), (9_900, 999)], [], {0, 1}),  # Stuck long ago.
        ([(10, 0), (10, 0), (9_900, 999)], [], set()),  # One ahead silences nobody.
        ([(9_899, 99), (9_900, 99)], [0], {0}),
        ([(9_899, 99), (9_900, 99)], [0, 1], set()),  # All were stopped, a moment apart.
    ],
)
def test_far_behind(chunks, stopped, left_out):
    cursors = {n: Cursor(events=events, time=time) for n, (events, time) in enumerate(chunks)}
    assert far_behind(cursors, 300, lambda chunk: chunk not in stopped) == left_out
