import os
import shutil
import uuid

import pytest
from hypothesis import settings

from solar_stream import Store
from tests.support import kafka, shop
from tests.support.processes import Cli

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, max_examples=100
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def make_broker(tmp_path_factory):
    if missing := kafka.missing_tools():
        reason = f"Apache Kafka needs {' and '.join(missing)}; or set SOLAR_STREAM_TEST_KAFKA"
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)
    made = []

    def make():
        made.append(kafka.Broker(tmp_path_factory.mktemp("kafka")))
        made[-1].start()
        return made[-1]

    yield make
    for broker in made:
        broker.stop()


@pytest.fixture(scope="session")
def kafka_servers(request):
    given = os.environ.get("SOLAR_STREAM_TEST_KAFKA")
    return given or request.getfixturevalue("make_broker")().servers


@pytest.fixture
def on_kafka(kafka_servers):
    """Settings with topics and groups that no other test uses."""
    name = f"test-{uuid.uuid4().hex[:12]}"
    return {
        "kafka.servers": kafka_servers,
        "kafka.products_topic": f"{name}-products",
        "kafka.events_topic": f"{name}-events",
        "kafka.group_prefix": name,
        "kafka.partitions": 3,
        "kafka.timeout_seconds": 30,
    }


@pytest.fixture
def path(tmp_path):
    return tmp_path / "store"


@pytest.fixture
def store(path):
    """An empty store at `path`."""
    with Store.create(path, settings=shop.SMALL) as made:
        yield made


@pytest.fixture(scope="session")
def trained_template(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    with Store.create(
        folder, settings=shop.SMALL | {"training.checkpoint_seconds": 60, "ranker.examples": 0}
    ) as made:
        made.add_products(shop.PRODUCTS)
        made.add_events(shop.EVENTS)
        made.train(device="cpu")
    config = folder / "config.json"
    config.write_text(config.read_text().replace('point_seconds": 60.0', 'point_seconds": 0.2'))
    return folder


@pytest.fixture
def trained(trained_template, path):
    """A store at `path` that has learnt the tiny shop, with one checkpoint of each chunk."""
    shutil.copytree(trained_template, path)
    with Store(path) as copy:
        yield copy


@pytest.fixture
def cli(path, tmp_path):
    runner = Cli(path, tmp_path)
    yield runner
    runner.close()
