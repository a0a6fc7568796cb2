import json

import pytest

from solar_stream import InputError, Store, StoreError
from solar_stream.config import Config, ModelSettings
from solar_stream.node import footprint
from tests.support.processes import ROOT

PAPER = {
    "model.chunks": 16,
    "model.buckets": 30_000,
    "model.inputs": 100_000,
    "model.hidden": 4_096,
}


@pytest.mark.parametrize(
    ("products", "chunks", "buckets"), [(50, 8, 256), (10_000, 8, 1_024), (1_670_000, 16, 32_768)]
)
def test_size_follows_the_catalog(products, chunks, buckets):
    model = Config.sized_for(products, {}).model
    assert (model.chunks, model.buckets) == (chunks, buckets)


def test_the_papers_size_can_be_set_and_is_costed():
    config = Config.sized_for(1_670_000, PAPER)
    assert Config.from_json(config.to_json(), "it") == config
    assert len(set(config.seeds)) == 16
    weights = (100_000 + 30_000) * 4_096 * 4
    assert weights < footprint.estimate(config).chunk_memory < 1.5 * weights


def test_the_model_id_covers_the_shape_and_the_seeds_only():
    def model_id(**settings):
        return Config.sized_for(
            100, {k.replace("__", "."): v for k, v in settings.items()}
        ).model_id

    assert model_id() == model_id(training__replays=9)
    changes = ["model__seed", "model__chunks", "model__buckets", "model__hidden", "model__inputs"]
    assert len({model_id(), *(model_id(**{name: 17}) for name in changes)}) == 6


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"model.chunks": 0}, "from 1 to 64"),
        ({"model.chunks": 2.5}, "whole number"),
        ({"training.output_rate": "nan"}, "must be a number"),
        ({"replays": 3}, "Did you mean training.replays"),
        ({"kafka.servers": "nowhere"}, "HOST:PORT"),
        ({"kafka.events_topic": "solar-products"}, "must differ"),
        ({"checkpoints.location": "/mnt/shared"}, "share the log too"),
        ({"checkpoints.location": "s3://me:hunter2@bucket"}, r"^[^@]*Credentials go in"),
    ],
)
def test_bad_settings_make_no_store(path, settings, cause):
    with pytest.raises(InputError, match=cause):
        Store.create(path, settings=settings)
    assert not path.exists()


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"format": 3}, "Upgrade solar-stream"),
        ({"seeds": [1]}, "1 seeds for 8 chunks"),
        ({"training": {"replays": -1}}, "training.replays"),
        ({"model": 3}, "not valid"),
    ],
)
def test_a_bad_config_file_is_refused(change, cause):
    text = json.dumps(json.loads(Config.sized_for(9, {}).to_json()) | change)
    with pytest.raises(StoreError, match=cause):
        Config.from_json(text, "config.json")


def test_every_setting_is_documented():
    manual = (ROOT / "docs/configuration.md").read_text()
    stored = json.loads(Config.sized_for(9, {}).to_json())
    names = [
        f"{s}.{name}" for s, values in stored.items() if type(values) is dict for name in values
    ]
    assert [name for name in names if f"`{name}`" not in manual] == []


def test_a_resized_config_keeps_what_a_user_chose():
    before = Config.sized_for(100, {"training.replays": 7, "model.buckets": 99})
    after = before.resized(1_000_000, {"model.inputs": 1_000})
    assert (after.store_id, after.training.replays) == (before.store_id, 7)
    assert after.model == ModelSettings(16, 16_384, 1_000, 128, seed=1)
