"""Brokers that stop, and brokers that want credentials."""

import shutil
from contextlib import closing, suppress

import pytest
import trustme
from kafka import KafkaAdminClient
from kafka.admin import ScramMechanism, UserScramCredentialUpsertion

from solar_stream import Event, Product, UnavailableError
from solar_stream.client import Client
from tests.support import kafka, shop
from tests.support.processes import meanwhile, wait_for
from tests.support.shop import best, learnt, settled

pytestmark = pytest.mark.slow


def accepted(client, number):
    with suppress(UnavailableError):
        client.add_products([Product(f"new-{number}")])
        return client.add_events([Event("tea", ["a"], source=f"till-{number % 5}", seq=number)])


def test_kafka_is_stopped_and_started_again(cli, make_cluster):
    (broker,) = make_cluster()
    cli.run("init", *shop.SMALL_FLAGS, "--kafka", broker.servers, "--set=kafka.timeout_seconds=3")
    cli.run("add-product", "a", "--title", "Kettle")
    up = cli.serve("up")
    with closing(Client(up.address)) as client:
        wait_for(lambda: accepted(client, 0), "the first event")
        wait_for(lambda: learnt(client) == [1] * 4, "learning")
        broker.stop()
        with pytest.raises(UnavailableError, match="Kafka at"):
            client.add_events([Event("tea", ["a"], source="till-1", seq=1)])
        assert "Kafka at" in cli.run("add-product", "b", code=1).stderr
        assert not client.status().log_available
        assert "cannot reach Kafka" in cli.run("status").stdout
        assert best(client, "kettle") == best(client, "tea", "solar") == ["a"]
        assert cli.json("search", "kettle", "--server", cli.serve().address)["hits"]
        wait_for(lambda: "trainer warning: cannot" in up.log.read_text(), "the trainer to notice")
        broker.start()
        wait_for(lambda: accepted(client, 1), "writes to work again")
        wait_for(lambda: settled(client), "the workers")
        assert (learnt(client), client.status().events) == ([2] * 4, 2)
    assert "restarting" not in up.log.read_text()
    cli.run("verify")


def test_tracked_pages_wait_for_kafka(cli, make_cluster):
    (broker,) = make_cluster()
    cli.run("init", *shop.SMALL_FLAGS, "--kafka", broker.servers, "--set=kafka.timeout_seconds=3")
    cli.run("add-product", "a", "--title", "Kettle")
    server = cli.serve()
    broker.stop()
    with closing(Client(server.address)) as client:
        assert all(result.hits for result in client.search_batch(["kettle"] * 5, track=True))
        wait_for(lambda: "Cannot log the pages" in server.log.read_text(), "the warning")
        assert client.search("kettle", track=True).search_id
        broker.start()
        wait_for(lambda: client.status().events >= 6, "the pages")


def test_a_leader_is_killed_in_a_cluster_of_three(cli, make_cluster):
    brokers = make_cluster(3)
    servers = ",".join(broker.servers for broker in brokers)
    cli.run("init", *shop.SMALL_FLAGS, "--kafka", servers, "--set=kafka.timeout_seconds=8")
    cli.run("add-product", "a", "--title", "Kettle")
    with closing(KafkaAdminClient(bootstrap_servers=servers)) as admin:
        (partition,) = admin.describe_topics(["solar-products"])[0]["partitions"]
    assert len(partition["isr_nodes"]) == 3
    up = cli.serve("up")
    with closing(Client(up.address)) as client:

        def write(number):
            wait_for(lambda: accepted(client, number), "a write")

        with meanwhile(write) as written, meanwhile(lambda _: best(client, "kettle")) as found:
            wait_for(lambda: len(written) > 30, "writes")
            brokers[partition["leader_id"]].stop()
            before = len(written)
            wait_for(lambda: len(written) > before + 30, "writes under a new leader")
        assert {*map(tuple, found)} == {("a",)}
        wait_for(lambda: settled(client), "the workers")
        status = client.status()
        assert (status.products - 1, status.events, *learnt(client)) == (len(written),) * 6
    assert "restarting" not in up.log.read_text()
    cli.run("verify")


def test_tls_and_sasl(cli, other, make_cluster, tmp_path, monkeypatch):
    password, ca, identity = (
        "pass-that-must-not-leak",
        tmp_path / "ca.pem",
        tmp_path / "identity.pem",
    )
    trustme.CA().cert_pem.write_to_path(stranger := tmp_path / "stranger.pem")
    login = "org.apache.kafka.common.security.{} required {};".format
    settings = kafka.tls_settings(tmp_path) | {
        "listener.name.ssl.ssl.client.auth": "required",
        "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-512",
        "listener.name.sasl_ssl.plain.sasl.jaas.config": login(
            "plain.PlainLoginModule", f'user_shop="{password}"'
        ),
        "listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config": login(
            "scram.ScramLoginModule", ""
        ),
    }
    (broker,) = make_cluster(settings=settings, secured=["SSL", "SASL_SSL"])
    with closing(KafkaAdminClient(bootstrap_servers=broker.servers)) as admin:
        user = UserScramCredentialUpsertion("shop", ScramMechanism.SCRAM_SHA_512, password)
        admin.alter_user_scram_credentials([user])

    def given(**variables):
        for name, value in variables.items():
            monkeypatch.setenv(f"SOLAR_STREAM_KAFKA_{name}", str(value))

    def init(security, *flags):
        more = [f"--set=kafka.security={security}", "--set=kafka.timeout_seconds=5", *flags]
        return ["init", *shop.SMALL_FLAGS, "--kafka", broker.listeners[security], *more]

    said = [cli.run(*init("SASL_SSL"), code=2).stderr]
    assert "SOLAR_STREAM_KAFKA_USERNAME" in said[-1]
    given(USERNAME="shop", PASSWORD=password, CA=stranger)
    said.append(cli.run(*init("SASL_SSL"), code=1).stderr)
    assert "certificate verify failed" in said[-1]
    given(PASSWORD=f"{password}-mistyped", CA=ca)
    said.append(cli.run(*init("SASL_SSL"), code=1).stderr)
    assert "Authentication" in said[-1] or "the credentials" in said[-1]

    given(PASSWORD=password)
    cli.run(*init("SASL_SSL"), "--checkpoints", tmp_path / "shared")
    up = cli.serve("up")
    with closing(Client(up.address)) as client:
        wait_for(lambda: accepted(client, 0), "a write")
        wait_for(lambda: learnt(client) == [1] * 4, "learning")
    up.terminate()
    assert up.wait() == 0
    plain = other.run("join", tmp_path / "shared", "--set=kafka.sasl_mechanism=PLAIN")
    assert "1 product" in plain.stdout
    shutil.rmtree(other.store)
    other.run(*init("SSL"), code=1)
    given(CERT=identity)
    other.run(*init("SSL"))
    other.run("add-product", "b")

    said += [cli.run("status", "--json").stdout, cli.run("backup", tmp_path / "backup").stdout]
    cli.run("verify")
    written = [file.read_bytes() for file in tmp_path.rglob("*") if file.is_file()]
    assert not [text for text in (*map(str.encode, said), *written) if password.encode() in text]
