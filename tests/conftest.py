import os
import shutil
import uuid
from contextlib import ExitStack, closing

import pytest
from hypothesis import settings
from kafka import KafkaAdminClient

from solar_stream import Store
from solar_stream.node import identity
from tests.support import kafka, s3, shop
from tests.support.processes import Cli, unavailable

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, max_examples=100
)
settings.load_profile("seeded")


def clusters(tmp_path_factory):
    if missing := kafka.missing_tools():
        unavailable(f"Apache Kafka needs {' and '.join(missing)}; or set SOLAR_STREAM_TEST_KAFKA")
    with ExitStack() as running:

        def make(count=1, **options):
            brokers = kafka.cluster(tmp_path_factory.mktemp("kafka"), count, **options)
            for broker in brokers:
                running.callback(broker.stop)
                broker.start()
            for broker in brokers:
                broker.wait()
            return brokers

        yield make


make_cluster = pytest.fixture(clusters, name="make_cluster")
lasting_cluster = pytest.fixture(clusters, scope="session", name="lasting_cluster")


@pytest.fixture
def s3_server(tmp_path_factory, monkeypatch):
    """SeaweedFS, with the environment pointing at it and at nothing else."""
    server = s3.Server(tmp_path_factory.mktemp("s3"))
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    for name, value in server.environment.items():
        monkeypatch.setenv(name, value)
    try:
        server.start()
        yield server
    finally:
        server.stop()


@pytest.fixture(scope="session")
def kafka_servers(request):
    given = os.environ.get("SOLAR_STREAM_TEST_KAFKA")
    return given or request.getfixturevalue("lasting_cluster")()[0].servers


@pytest.fixture
def admin(kafka_servers):
    with closing(KafkaAdminClient(bootstrap_servers=kafka_servers)) as client:
        yield client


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


def template(folder, settings, enable=()):
    settings = settings | {"training.checkpoint_seconds": 60, "ranker.examples": 0}
    with Store.create(folder, settings=settings, enable=enable) as made:
        shop.stock(made)
    config = folder / "config.json"
    config.write_text(config.read_text().replace('point_seconds": 60.0', 'point_seconds": 0.2'))
    return folder


def copied(folder, path):
    shutil.copytree(folder, path)
    identity.stamp(path)
    return Store(path)


@pytest.fixture(scope="session")
def trained_template(tmp_path_factory):
    return template(tmp_path_factory.mktemp("trained"), shop.SMALL)


@pytest.fixture(scope="session")
def built_template(tmp_path_factory):
    return template(tmp_path_factory.mktemp("built"), shop.BUILT, ["tree", "elias"])


@pytest.fixture
def trained(trained_template, path):
    """A store at `path` that has learnt the tiny shop, with one checkpoint of each chunk."""
    with copied(trained_template, path) as copy:
        yield copy


@pytest.fixture
def built(built_template, path):
    """The same, with one build of the tree and one of ELIAS."""
    with copied(built_template, path) as copy:
        yield copy


@pytest.fixture
def cli(path, tmp_path):
    runner = Cli(path, tmp_path)
    yield runner
    runner.close()


@pytest.fixture
def other(tmp_path):
    """The commands of a second host, or of a second store."""
    (logs := tmp_path / "other-logs").mkdir()
    runner = Cli(tmp_path / "other", logs)
    yield runner
    runner.close()


@pytest.fixture
def page():
    """In headless Chromium. The test fails if a script does, or if a page asks another host."""
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        unavailable("Chromium is not installed")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        opened, problems = playwright.chromium.launch(executable_path=chromium).new_page(), []
        opened.set_default_timeout(60_000)
        opened.on("pageerror", lambda error: problems.append(error))
        opened.on("dialog", lambda dialog: problems.append(dialog))
        opened.on("request", lambda r: "//127.0.0.1:" in r.url or problems.append(r.url))
        yield opened
    assert problems == []
