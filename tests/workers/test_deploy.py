"""The files in deploy/ pass the real tools' checks, and their commands run."""

import json
import os
import re
import subprocess
import sys
import tomllib
import urllib.request
from contextlib import ExitStack, closing, suppress

import pytest
import trustme
import yaml

from solar_stream.client import Client
from solar_stream.server import keys
from tests.support import shop
from tests.support.kafka import free_ports
from tests.support.processes import ROOT, from_conda_forge, wait_for

MANIFESTS = ROOT / "deploy/kubernetes"
ALONE = {"PATH": f"{sys.prefix}/bin:/usr/bin:/bin", "no_proxy": "*"}


def test_a_serving_install_lacks_only_what_it_must():
    needed = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    listed = (ROOT / "deploy/requirements-serving.txt").read_text().splitlines()[1:]
    assert listed == [each for each in needed if not re.match("torch|scipy|pyarrow", each)]


def start(running, command, log, **options):
    output = running.enter_context(log.open("a"))
    process = running.enter_context(
        subprocess.Popen(command, stdout=output, stderr=output, **options)
    )
    running.callback(process.terminate)
    return process


def answers(url):
    with suppress(OSError), urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url):
        return True


@pytest.mark.slow
def test_kubernetes_accepts_the_manifests_under_its_strictest_policy(tmp_path):
    kubectl = from_conda_forge("kubernetes-client", "kubectl")
    clients, peers, port = (f"127.0.0.1:{each}" for each in free_ports(3))
    trustme.CA().private_key_pem.write_to_path(key := tmp_path / "key.pem")
    (tmp_path / "tokens").write_text("token,admin,1,system:masters\n")
    etcd = {"data-dir": tmp_path / "etcd", "initial-cluster": f"default=http://{peers}"}
    etcd |= dict.fromkeys(["listen-client-urls", "advertise-client-urls"], f"http://{clients}")
    etcd |= dict.fromkeys(["listen-peer-urls", "initial-advertise-peer-urls"], f"http://{peers}")
    api = {
        "etcd-servers": f"http://{clients}",
        "cert-dir": tmp_path,
        "bind-address": "127.0.0.1",
        "advertise-address": "127.0.0.1",
        "endpoint-reconciler-type": "none",
        "secure-port": port.split(":")[1],
        "token-auth-file": tmp_path / "tokens",
        "service-account-issuer": "test",
        "service-account-key-file": key,
        "service-account-signing-key-file": key,
    }

    def ask(*arguments):
        server = [f"--server=https://{port}", "--token=token", "--insecure-skip-tls-verify"]
        options = {"capture_output": True, "text": True, "env": ALONE | {"HOME": str(tmp_path)}}
        return subprocess.run([kubectl, *server, *arguments], **options)

    with ExitStack() as running:
        for package, program, flags in (
            ("etcd", "etcd", etcd),
            ("kubernetes-server", "kube-apiserver", api),
        ):
            command = [
                from_conda_forge(package, program),
                *(f"--{n}={v}" for n, v in flags.items()),
            ]
            running.callback(start(running, command, tmp_path / "log", env=ALONE).kill)
        wait_for(lambda: not ask("create", "namespace", "shop").returncode, "the API server", 180)
        ask("label", "namespace", "shop", "pod-security.kubernetes.io/warn=restricted")
        apply = ["apply", "--namespace=shop", "--validate=strict", "--warnings-as-errors"]
        done = ask(*apply, "--kustomize", MANIFESTS)
        assert (done.returncode, done.stdout.count("created")) == (0, 6), done.stderr
        loose = (MANIFESTS / "servers.yaml").read_text().replace("NonRoot: true", "NonRoot: false")
        (tmp_path / "loose.yaml").write_text(loose)
        assert "would violate" in ask(*apply, "--filename", tmp_path / "loose.yaml").stderr


@pytest.mark.slow
def test_the_pods_commands_make_a_store_that_learns(tmp_path, on_kafka, monkeypatch):
    """Each container is a plain process here, and each pod's volume a folder."""
    built = subprocess.check_output(
        [from_conda_forge("kubernetes-client", "kubectl"), "kustomize", MANIFESTS]
    )
    found = {(each["kind"], each["metadata"]["name"]): each for each in yaml.safe_load_all(built)}
    settings = found["ConfigMap", "solar-stream"]["data"] | {
        "CHECKPOINTS": str(tmp_path / "shared"),
        "KAFKA": on_kafka["kafka.servers"],
        "KAFKA_SECURITY": "PLAINTEXT",
    }
    places = {
        f"0.0.0.0:{n}": f"127.0.0.1:{port}"
        for n, port in zip((50051, 8080, 9090), free_ports(3), strict=True)
    }
    secret = keys.add(tmp_path / "keys.txt", "shop", ["search", "events", "catalog"])

    def containers(kind, name, part, pod=0):
        data = tmp_path / f"{name}-{pod}"
        for container in found[kind, f"solar-stream-{name}"]["spec"]["template"]["spec"][part]:
            own = {each["name"]: each.get("value", str(pod)) for each in container.get("env", ())}
            changes = places | {"/data": str(data), "/keys/": f"{tmp_path}/"}
            changes |= {f"$({variable})": value for variable, value in settings.items()}
            command = [*container.get("command", ["solar-stream"]), *container.get("args", ())]
            for old, new in changes.items():
                command = [each.replace(old, new) for each in command]
            yield (
                command,
                os.environ | ALONE | settings | own | {"SOLAR_STREAM_STORE": f"{data}/store"},
            )

    ((command, environment),) = containers("Job", "init", "containers")
    subprocess.run([*command, *shop.flags(shop.SMALL | on_kafka)], env=environment, check=True)
    with ExitStack() as running:
        started = []
        for name, pod in (("server", 0), ("trainer", 0), ("trainer", 1)):
            for command, environment in [
                *containers("StatefulSet", name, "initContainers", pod)
            ] * 2:
                subprocess.run(command, env=environment, check=True)
            for command, environment in containers("StatefulSet", name, "containers", pod):
                started.append(start(running, command, tmp_path / "log", env=environment))
        server = found["StatefulSet", "solar-stream-server"]["spec"]["template"]["spec"][
            "containers"
        ][0]
        probed = f"http://{places['0.0.0.0:8080']}{server['livenessProbe']['httpGet']['path']}"
        wait_for(lambda: answers(probed), "the probe", 180)
        client = running.enter_context(closing(Client(places["0.0.0.0:50051"], key=secret)))
        client.add_products(shop.PRODUCTS)
        client.add_events(shop.EVENTS)
        wait_for(lambda: shop.learnt(client) == [120] * 4, "both trainers", 180)
        assert [each.poll() for each in started] == [None] * 10


@pytest.mark.slow
def test_compose_accepts_its_file_and_its_commands_run(tmp_path, on_kafka):
    compose = from_conda_forge("docker-compose", "docker-compose")
    command = [compose, "--file", ROOT / "deploy/compose.yaml", "config", "--format=json"]
    services = json.loads(subprocess.check_output(command))["services"]
    assert services["search"]["build"]["context"] == str(ROOT)
    assert {port["host_ip"] for port in services["search"]["ports"]} == {"127.0.0.1"}
    environment = os.environ | ALONE | {"SOLAR_STREAM_STORE": f"{tmp_path}/store"}
    (script,) = services["init"]["command"]
    script = script.replace("/data", str(tmp_path)).replace("kafka:9092", on_kafka["kafka.servers"])
    for _ in range(2):
        flags = " ".join(shop.flags(shop.SMALL | on_kafka))
        subprocess.run(
            [*services["init"]["entrypoint"], f"{script} {flags}"], env=environment, check=True
        )
    grpc, http = (f"127.0.0.1:{port}" for port in free_ports(2))
    places = {"0.0.0.0:50051": grpc, "0.0.0.0:8080": http}
    check = [
        each.replace("127.0.0.1:8080", http)
        for each in services["search"]["healthcheck"]["test"][1:]
    ]
    with ExitStack() as running:
        up = ["solar-stream", *(places.get(each, each) for each in services["search"]["command"])]
        start(running, up, tmp_path / "log", env=environment)
        options = {"env": environment, "capture_output": True}
        wait_for(lambda: not subprocess.run(check, **options).returncode, "the health check", 180)
