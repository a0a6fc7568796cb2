"""A broker as a provider runs it: with ACLs, and with tokens or IAM in place of passwords."""

import json
import os
import time
import uuid
from base64 import urlsafe_b64encode
from contextlib import closing, suppress

import pytest
from botocore.auth import SigV4QueryAuth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials
from kafka import KafkaAdminClient, KafkaProducer
from kafka.admin import (
    ACL,
    ACLFilter,
    ACLOperation,
    ACLPermissionType,
    ResourcePattern,
    ResourcePatternFilter,
    ResourceType,
)
from kafka.admin import ACLResourcePatternType as Pattern
from kafka.errors import KafkaError

from solar_stream import Event, InputError, Product, Store, UnavailableError
from solar_stream.log.kafka_topics import prepare_topics
from tests.support import kafka, shop, web
from tests.support.processes import ROOT, wait_for

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def broker(lasting_cluster, tmp_path_factory):
    folder, listener = tmp_path_factory.mktemp("managed"), "listener.name.sasl_ssl"
    oauth = "org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule required"
    settings = kafka.tls_settings(folder) | {
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "super.users": "User:ANONYMOUS",  # Whoever uses the port with no TLS.
        "auto.create.topics.enable": "false",
        "sasl.enabled.mechanisms": "OAUTHBEARER,AWS_MSK_IAM",
        f"{listener}.oauthbearer.sasl.jaas.config": f'{oauth} unsecuredLoginStringClaim_sub="b";',
        f"{listener}.oauthbearer.connections.max.reauth.ms": 60_000,
        f"{listener}.aws_msk_iam.sasl.jaas.config": f'MskLogin required saved="{folder}/iam";',
    }
    plugin = ROOT / "tests/support/MskLogin.java"
    (made,) = lasting_cluster(settings=settings, secured=["SASL_SSL"], plugin=plugin)
    made.files = folder
    with closing(KafkaAdminClient(bootstrap_servers=made.servers)) as admin:

        def has_groups():
            with suppress(KafkaError):
                return admin.list_group_offsets("any")

        wait_for(has_groups, "the topic of offsets")
    yield made
    made.stop()


def token(user, seconds=3_600):
    claims = {"sub": user, "iat": time.time() - 1, "exp": time.time() + seconds}
    parts = [urlsafe_b64encode(json.dumps(p).encode()) for p in ({"alg": "none"}, claims)]
    return b".".join([*parts, b""]).decode().replace("=", "")


class User:
    """It has topics and groups of its own, and at first no right."""

    def __init__(self, broker, admin, name):
        self._admin, self.name, own = admin, name, uuid.uuid4().hex[:12]
        self.names = {each: f"{own}-{each}" for each in ("products", "events", "theirs", "groups")}
        self.settings = shop.SMALL | {
            "kafka.servers": broker.listeners["SASL_SSL"],
            "kafka.security": "SASL_SSL",
            "kafka.sasl_mechanism": "OAUTHBEARER",
            "kafka.products_topic": self.names["products"],
            "kafka.events_topic": self.names["events"],
            "kafka.group_prefix": self.names["groups"],
        }

    def may(self, **rights):
        """Replace its rights, as in products="Read Write"."""

        def acl(resource, operation):
            kind = ResourceType.GROUP if resource == "groups" else ResourceType.TOPIC
            pattern = ResourcePattern(kind, self.names[resource], Pattern.PREFIXED)
            allowed = ACLOperation[operation.upper().replace("CONFIGS", "_CONFIGS")]
            return ACL(f"User:{self.name}", "*", allowed, ACLPermissionType.ALLOW, pattern)

        anything = ResourcePatternFilter(ResourceType.ANY, None, Pattern.ANY)
        own = ACLFilter(
            f"User:{self.name}", None, ACLOperation.ANY, ACLPermissionType.ANY, anything
        )
        self._admin.delete_acls([own])
        wanted = {acl(name, each) for name, listed in rights.items() for each in listed.split()}
        self._admin.create_acls(list(wanted))
        wait_for(lambda: set(self._admin.describe_acls(own)[0]) == wanted, "the ACLs")


@pytest.fixture
def user(broker, tmp_path, monkeypatch):
    name = uuid.uuid4().hex
    (tmp_path / "token").write_text(token(name))
    monkeypatch.setenv("SOLAR_STREAM_KAFKA_TOKEN_FILE", str(tmp_path / "token"))
    monkeypatch.setenv("SOLAR_STREAM_KAFKA_CA", str(broker.files / "ca.pem"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with closing(KafkaAdminClient(bootstrap_servers=broker.servers)) as admin:
        yield User(broker, admin, name)


def documented(role):
    """The rights in a row of the manual's table."""
    lines = (ROOT / "docs/kafka.md").read_text().splitlines()
    (row,) = (line for line in lines if line.startswith(f"| {role}"))
    cells = [cell.replace(",", "") for cell in row.split("|")[2:-1]]
    return dict(zip(("products", "events", "groups", "theirs"), cells, strict=True))


def test_each_role_works_with_its_documented_rights_alone(user, cli, broker, caplog):
    user.may(**documented("`init`"))
    Store.create(cli.store, settings=user.settings).close()

    user.may(**documented("`serve`"))
    with Store(cli.store) as store:
        store.add_products(shop.PRODUCTS)
        store.add_events(shop.EVENTS)
        store.search("item", track=True, user="ann")
        assert store.status().events == 121
    with shop.opened(cli.store) as node:
        assert node.log.raw.tombstone_seconds() == 60_566_400

    def run(role, arguments, finished):
        user.may(**documented(role))
        worker = cli.start("worker", *arguments)
        with Store(cli.store) as store:
            wait_for(lambda: finished(store), role)
        worker.terminate()
        assert (worker.wait(), "warning" in worker.log.read_text()) == (0, False)

    run("`worker indexer`", ["indexer"], lambda store: not store.status().events_lag)
    run("`worker trainer`", ["trainer"], shop.settled)
    with (
        closing(KafkaAdminClient(bootstrap_servers=broker.servers)) as admin,
        closing(KafkaProducer(bootstrap_servers=broker.servers)) as producer,
    ):
        assert admin.list_group_offsets(group := f"{user.names['groups']}.chunk-00")[group]
        admin.create_topics({user.names["theirs"]: {}}, wait_for_metadata=True)
        producer.send(user.names["theirs"], b'{"query": "tea", "product": "sh0"}').get(30)
    run("`worker bridge`", ["bridge", user.names["theirs"]], lambda s: s.status().events == 122)
    assert not [r for r in caplog.records if r.name.startswith("solar")]


def test_a_missing_right_is_named(user, path, caplog):
    products, events = user.names["products"], user.names["events"]

    def denied(right):
        return pytest.raises((UnavailableError, InputError), match=f"denies this user {right}")

    user.may(groups="Read")
    with denied(f"Describe on the topic {products}"):
        Store.create(path, settings=user.settings)
    user.may(products="Read", events="Read")
    with denied(f"Create on the topic {products}.*cleanup.policy=compact"):
        Store.create(path, settings=user.settings)
    user.may(products="Create Describe", events="Create Describe")
    with Store.create(path, settings=user.settings) as store, shop.opened(path) as node:
        assert f"DescribeConfigs on the topic {products}" in prepare_topics(node.config.kafka)[0]
        with denied(f"DescribeConfigs on the topic {products}"):
            node.log.raw.tombstone_seconds()
        with denied(f"Write on the topic {events}"):
            store.add_events(shop.EVENTS[:1])
        user.may(products="Describe", events="Write")
        with denied(f"Write on the topic {products}"):
            store.add_products(shop.PRODUCTS)
        store.add_events(shop.EVENTS)
        with denied(f"Read on the topic {events}"):
            store.train(device="cpu")
        user.may(products="Read", events="Read")
        store.train(device="cpu")
        assert shop.learnt(store) == [120] * 4
        assert f"Read on the group {user.names['groups']}.chunk-00" in caplog.text


def test_tokens_are_fetched_and_renewed_before_they_expire(user, path, monkeypatch, tmp_path):
    issued, secret = [], "secret-that-must-not-leak"

    def issue(_, client, form):
        if (client, form) != (f"shop:{secret}", {"grant_type": "client_credentials", "scope": "k"}):
            return 401, {"error": "invalid_client"}
        issued.append(time.time())
        return 200, {"access_token": token(user.name, 4), "expires_in": 4}

    user.may(products="All", events="All")
    monkeypatch.delenv("SOLAR_STREAM_KAFKA_TOKEN_FILE")
    with pytest.raises(InputError, match="TOKEN_URL, _CLIENT_ID and _CLIENT_SECRET"):
        Store.create(path, settings=user.settings)
    with web.service(issue) as url:
        given = {"TOKEN_URL": url, "CLIENT_ID": "shop", "CLIENT_SECRET": "?", "SCOPE": "k"}
        for name, value in (given | {"EXTENSIONS": "logicalCluster=lkc-1"}).items():
            monkeypatch.setenv(f"SOLAR_STREAM_KAFKA_{name}", value)
        with pytest.raises(UnavailableError, match="no token for Kafka: HTTP 401, invalid_client"):
            Store.create(path, settings=user.settings)
        monkeypatch.setenv("SOLAR_STREAM_KAFKA_CLIENT_SECRET", secret)
        with Store.create(path, settings=user.settings) as store:
            written = 0
            while not written or time.time() < issued[0] + 10:  # Past two tokens' lives.
                written += store.add_products([Product(str(written))])
            assert store.status().products == written
    assert len(issued) < 40
    assert not [f for f in tmp_path.rglob("*") if f.is_file() and secret.encode() in f.read_bytes()]


def test_msk_gets_a_request_that_is_signed_as_aws_signs(user, broker, path, monkeypatch):
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("HOME", str(path))
    user.name, settings = "iam", user.settings | {"kafka.sasl_mechanism": "AWS_MSK_IAM"}
    user.may(products="All", events="All")
    with pytest.raises(InputError, match="Set AWS_DEFAULT_REGION"):
        Store.create(path, settings=settings)
    monkeypatch.setenv("AWS_DEFAULT_REGION", "eu-west-1")
    with pytest.raises(InputError, match="no AWS credentials"):
        Store.create(path, settings=settings)
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "test-key")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "test-secret")
    with Store.create(path, settings=settings) as store:
        assert store.add_events([Event("tea", ["a"])]) == store.status().events == 1

    sent = json.loads((broker.files / "iam").read_bytes())
    request = AWSRequest("GET", f"https://{sent['host']}/?Action=kafka-cluster%3AConnect")
    request.context["timestamp"] = sent["x-amz-date"]
    signer = SigV4QueryAuth(
        Credentials("test-key", "test-secret"), "kafka-cluster", "eu-west-1", 900
    )
    signer._modify_request_before_signing(request)
    signed = signer.string_to_sign(request, signer.canonical_request(request))
    assert sent["x-amz-signature"] == signer.signature(signed, request)
