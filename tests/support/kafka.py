"""A real Apache Kafka broker on loopback, fetched from Maven Central."""

import base64
import hashlib
import shutil
import socket
import subprocess
import uuid
from contextlib import closing, suppress
from pathlib import Path

import trustme
from cryptography.hazmat.primitives import serialization
from kafka import KafkaAdminClient
from kafka.errors import KafkaError

from solar_stream.util import files
from tests.support.processes import ROOT, wait_for

POM = Path(__file__).with_name("pom.xml")
COPY = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies"


def missing_tools():
    return [tool for tool in ("java", "mvn") if not shutil.which(tool)]


def jars():
    folder = ROOT / ".cache" / f"kafka-{hashlib.sha256(POM.read_bytes()).hexdigest()[:8]}"
    with files.lock(ROOT / ".cache/fetching"):  # Tests run in several processes.
        if not folder.exists():
            draft = folder.with_suffix(".draft")
            command = ["mvn", "-q", "-B", "-f", POM, COPY, f"-DoutputDirectory={draft}"]
            done = subprocess.run(command, capture_output=True, text=True)
            assert done.returncode == 0, f"Maven could not fetch Kafka:\n{done.stdout}{done.stderr}"
            draft.rename(folder)
    return folder


def tls_settings(folder):
    """A broker's settings for a new certificate, whose authority is in ca.pem. The certificate and
    its key, in identity.pem, also serve a client."""
    authority = trustme.CA()
    authority.cert_pem.write_to_path(folder / "ca.pem")
    issued = authority.issue_cert("127.0.0.1")
    # Java reads only PKCS #8 keys.
    key = serialization.load_pem_private_key(issued.private_key_pem.bytes(), None).private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    (folder / "identity.pem").write_bytes(key + issued.cert_chain_pems[0].bytes())
    return {
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": folder / "identity.pem",
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": folder / "ca.pem",
    }


def free_ports(count):
    sockets = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    ports = [each.getsockname()[1] for each in sockets]
    for each in sockets:
        each.close()
    return ports


def cluster(folder, count, settings=None, secured=None, plugin=None):
    """KRaft nodes, each a broker and a controller. `secured` names the protocols of more ports, and
    `plugin` is a Java file for them to load."""
    if plugin:
        subprocess.run(
            ["javac", "-cp", f"{jars()}/*", "-d", folder / "classes", plugin], check=True
        )
    secured = secured or []
    ports = iter(free_ports(count * (2 + len(secured))))
    listeners = [
        {name: f"127.0.0.1:{next(ports)}" for name in ("PLAINTEXT", "CONTROLLER", *secured)}
        for _ in range(count)
    ]
    voters = ",".join(f"{n}@{each['CONTROLLER']}" for n, each in enumerate(listeners))
    common = {
        "process.roles": "broker,controller",
        "controller.quorum.voters": voters,
        "controller.listener.names": "CONTROLLER",
        "offsets.topic.replication.factor": count,
        "offsets.topic.num.partitions": 1,
        "transaction.state.log.replication.factor": 1,
        "transaction.state.log.min.isr": 1,
        "transaction.state.log.num.partitions": 1,
        "group.initial.rebalance.delay.ms": 0,
        "log.cleaner.backoff.ms": 200,
        "log.cleaner.dedupe.buffer.size": 2**21,
    }
    name = base64.urlsafe_b64encode(uuid.uuid4().bytes).decode().rstrip("=")
    return [
        Broker(folder / str(node), node, name, each, common | (settings or {}))
        for node, each in enumerate(listeners)
    ]


class Broker:
    """It can be stopped and started again with its data."""

    def __init__(self, folder, node, cluster, listeners, settings):
        self.listeners, self.servers = listeners, listeners["PLAINTEXT"]
        self._folder, self._config, self._process = folder, folder / "server.properties", None
        settings = settings | {
            "node.id": node,
            "listeners": ",".join(f"{name}://{place}" for name, place in listeners.items()),
            "listener.security.protocol.map": ",".join(
                f"{name}:{name.replace('CONTROLLER', 'PLAINTEXT')}" for name in listeners
            ),
            "log.dirs": folder / "data",
        }
        folder.mkdir()
        classes = f"{jars()}/*:{folder.parent / 'classes'}"
        self._config.write_text("".join(f"{key}={value}\n" for key, value in settings.items()))
        self._java = ["java", "-Xmx512m", "-XX:TieredStopAtLevel=1", "-cp", classes]
        arguments = ["format", f"--cluster-id={cluster}", "-c", self._config]
        command = [*self._java, "kafka.tools.StorageTool", *arguments]
        done = subprocess.run(command, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr

    def start(self):
        with (self._folder / "broker.log").open("ab") as log:
            command = [*self._java, "kafka.Kafka", self._config]
            self._process = subprocess.Popen(command, stdout=log, stderr=log)

    def wait(self):
        wait_for(self._answers, "Kafka to start", timeout=120)

    def _answers(self):
        assert self._process.poll() is None, (self._folder / "broker.log").read_text()
        try:
            admin = KafkaAdminClient(bootstrap_servers=self.servers, bootstrap_timeout_ms=1000)
        except KafkaError:
            return False
        with closing(admin), suppress(KafkaError):
            ports = [broker["port"] for broker in admin.describe_cluster()["brokers"]]
            return int(self.servers.split(":")[1]) in ports

    def stop(self):
        if self._process:
            self._process.kill()
            self._process.wait()
