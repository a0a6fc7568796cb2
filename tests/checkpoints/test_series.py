import numpy as np
import pytest

from solar_stream import ConflictError, StoreError
from solar_stream.checkpoints.series import Series
from solar_stream.checkpoints.staleness import far_behind
from solar_stream.config import Config
from solar_stream.log.cursor import Cursor


@pytest.fixture
def series(tmp_path):
    return Series(tmp_path / "checkpoints", Config.sized_for(9, {}), "chunk-00")


def publish(series, *generations):
    for generation in generations:
        arrays = {"n": np.full(3, generation, np.int8), "none": np.empty((0, 4), np.float32)}
        series.publish(generation, Cursor({0: generation}), {}, {"blob": arrays})


def newest(series):
    return series.newest(lambda checkpoint: checkpoint.arrays("blob")["n"][0])


def test_old_generations_go_but_stay_readable_while_mapped(series):
    assert newest(series) is None
    publish(series, 1)
    mapped = series.latest().arrays("blob")
    (series.folder / "00000002-dead.blob.safetensors").write_text("left by a killed writer")
    publish(series, 2, 3, 4, 5)
    assert series.generations() == [5, 4, 3]
    assert len(list(series.folder.iterdir())) == 6
    assert series.latest().cursor.position == {0: 5}
    assert (mapped["n"].tolist(), mapped["none"].shape) == ([1, 1, 1], (0, 4))


@pytest.mark.parametrize("generation", [5, 1], ids=["taken", "pruned"])
def test_a_writer_that_lost_the_race_changes_nothing(series, generation):
    publish(series, 1, 2, 3, 4, 5)
    before = sorted(series.folder.iterdir())
    with pytest.raises(ConflictError):
        publish(series, generation)
    assert sorted(series.folder.iterdir()) == before


@pytest.mark.parametrize("pattern", ["00000002.json", "00000002-*"])
@pytest.mark.parametrize(
    "damage",
    [lambda b: b[:-3], lambda b: b[:-2] + bytes([b[-2] ^ 1]) + b[-1:]],
    ids=["cut", "flip"],
)
def test_damage_falls_back_with_a_warning(series, caplog, pattern, damage):
    publish(series, 1, 2)
    (file,) = series.folder.glob(pattern)
    file.write_bytes(damage(file.read_bytes()))
    assert newest(series) == 1
    assert "checksum" in caplog.text


def test_another_stores_checkpoint_is_refused(series, tmp_path):
    publish(series, 1)
    with pytest.raises(StoreError, match="belongs to the store"):
        Series(tmp_path / "checkpoints", Config.sized_for(9, {}), "chunk-00").latest()


@pytest.mark.parametrize(
    ("chunks", "left_out"),
    [
        ([(1, 0), (2, 9_000)], set()),  # A quiet shop.
        ([(9_000, 90), (9_900, 99), (9_900, 99)], set()),  # A checkpoint apart.
        ([(500, 99), (9_900, 99), (9_900, 99)], {0}),  # Starting again.
        ([(9_000, 0), (9_000, 0), (9_900, 999), (9_900, 999)], {0, 1}),  # Stopped long ago.
        ([(10, 0), (10, 0), (9_900, 999)], set()),  # One ahead silences nobody.
    ],
)
def test_far_behind(chunks, left_out):
    cursors = {n: Cursor(events=events, time=time) for n, (events, time) in enumerate(chunks)}
    assert far_behind(cursors, stale_seconds=300) == left_out
