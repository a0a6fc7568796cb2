"""A real Apache Kafka broker on loopback, fetched from Maven Central."""

import base64
import hashlib
import shutil
import socket
import subprocess
import uuid
from pathlib import Path

from kafka import KafkaAdminClient
from kafka.errors import KafkaError

from tests.support.processes import ROOT, wait_for

POM = Path(__file__).with_name("pom.xml")
COPY = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies"


def missing_tools():
    return [tool for tool in ("java", "mvn") if not shutil.which(tool)]


def jars():
    folder = ROOT / ".cache" / f"kafka-{hashlib.sha256(POM.read_bytes()).hexdigest()[:8]}"
    if not folder.exists():
        draft = folder.with_suffix(".draft")
        command = ["mvn", "-q", "-B", "-f", POM, COPY, f"-DoutputDirectory={draft}"]
        done = subprocess.run(command, capture_output=True, text=True)
        assert done.returncode == 0, f"Maven could not fetch Kafka:\n{done.stdout}{done.stderr}"
        draft.rename(folder)
    return folder


def free_ports(count):
    sockets = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    ports = [each.getsockname()[1] for each in sockets]
    for each in sockets:
        each.close()
    return ports


class Broker:
    """One KRaft node. It can be stopped and started again with its data."""

    def __init__(self, folder):
        port, controller = free_ports(2)
        self.servers = f"127.0.0.1:{port}"
        self._folder = folder
        self._config = folder / "server.properties"
        settings = {
            "process.roles": "broker,controller",
            "node.id": 1,
            "controller.quorum.bootstrap.servers": f"127.0.0.1:{controller}",
            "listeners": f"PLAINTEXT://{self.servers},CONTROLLER://127.0.0.1:{controller}",
            "controller.listener.names": "CONTROLLER",
            "log.dirs": folder / "data",
            "offsets.topic.replication.factor": 1,
            "offsets.topic.num.partitions": 1,
            "transaction.state.log.replication.factor": 1,
            "transaction.state.log.min.isr": 1,
            "transaction.state.log.num.partitions": 1,
            "group.initial.rebalance.delay.ms": 0,
            "log.cleaner.backoff.ms": 200,
            "log.cleaner.dedupe.buffer.size": 2**21,
        }
        self._config.write_text("".join(f"{key}={value}\n" for key, value in settings.items()))
        self._java = ["java", "-Xmx512m", "-XX:TieredStopAtLevel=1", "-cp", f"{jars()}/*"]
        cluster = base64.urlsafe_b64encode(uuid.uuid4().bytes).decode().rstrip("=")
        arguments = ["format", "--standalone", f"--cluster-id={cluster}", "-c", self._config]
        command = [*self._java, "kafka.tools.StorageTool", *arguments]
        subprocess.run(command, check=True, capture_output=True)

    def start(self):
        with (self._folder / "broker.log").open("ab") as log:
            command = [*self._java, "kafka.Kafka", self._config]
            self._process = subprocess.Popen(command, stdout=log, stderr=log)
        wait_for(self._answers, "Kafka to start", timeout=120)

    def _answers(self):
        assert self._process.poll() is None, (self._folder / "broker.log").read_text()
        try:
            admin = KafkaAdminClient(bootstrap_servers=self.servers, bootstrap_timeout_ms=1000)
        except KafkaError:
            return False
        try:
            return admin.describe_cluster()["brokers"]
        finally:
            admin.close()

    def stop(self):
        self._process.kill()
        self._process.wait()
