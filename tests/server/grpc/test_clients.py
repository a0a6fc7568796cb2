"""Our Python client, grpcurl, and a Java client that is generated from proto/."""

import json
import shutil
import subprocess
from contextlib import closing, suppress

import grpc
import pytest

from solar_stream import InputError, NotFoundError, Product, Range, UnavailableError
from solar_stream.client import Client
from solar_stream.server.dispatch import Dispatcher, RefusedError
from solar_stream.server.grpc.server import Server
from solar_stream.util import files
from tests.support import kafka
from tests.support.processes import ROOT, from_conda_forge, unavailable


@pytest.fixture
def address(trained):
    with closing(Server(trained, "127.0.0.1:0")) as server:
        yield server.address


def test_the_python_client_does_what_the_store_does(trained, path, address):
    with Client(address) as client:
        queries, options = ["red shoes", "lamp"], {"filters": {"price": Range(lt=20)}, "k": 3}
        assert client.search_batch(queries, **options) == trained.search_batch(queries, **options)
        assert client.related("sh0") == trained.related("sh0")
        assert client.add_products([{"id": 7, "title": "Brolly", "ean": 2**60 + 1, "old": 1}]) == 1
        assert client.update_products([{"id": "7", "price": 2.5, "old": None}]) == 1
        expected = Product("7", "Brolly", {"ean": str(2**60 + 1), "price": 2.5})
        assert client.get_product("7") == trained.get_product("7") == expected
        assert client.add_events([{"query": "umbrella", "products": ["7"]}]) == 1
        assert (client.remove_products(["7"]), client.get_product("7")) == (1, None)
        assert client.status() == trained.status()
        with pytest.raises(NotFoundError):
            client.update_products([{"id": "7", "price": 1}])
        with pytest.raises(InputError, match="type number"):
            client.add_products([{"id": "7", "price": "free"}])
    with (
        Client(address, timeout=0.2) as hasty,
        files.lock(path / "locks/catalog"),
        pytest.raises(UnavailableError),
    ):
        hasty.remove_products(["sh0"])


@pytest.mark.parametrize(
    ("call", "code", "attempts"),
    [
        ("search", "RESOURCE_EXHAUSTED", 3),
        ("search", "UNAVAILABLE", 3),
        ("search", "CANCELLED", 3),
        ("remove_products", "RESOURCE_EXHAUSTED", 3),
        ("remove_products", "UNAVAILABLE", 1),  # It may have been carried out.
        ("remove_products", "CANCELLED", 1),
    ],
)
def test_the_client_tries_again_where_that_is_safe(address, monkeypatch, call, code, attempts):
    admit, tried = Dispatcher.admit, []

    def busy_at_first(dispatcher, *arguments):
        tried.append(arguments)
        if len(tried) < 3:
            raise RefusedError(grpc.StatusCode[code], "not now")
        return admit(dispatcher, *arguments)

    monkeypatch.setattr(Dispatcher, "admit", busy_at_first)
    with Client(address) as client, suppress(UnavailableError):
        assert getattr(client, call)("red shoes" if call == "search" else ["sh0"])
    assert len(tried) == attempts


def run(*command, cwd=None):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.slow
def test_grpcurl_searches(address):
    command = [from_conda_forge("grpcurl", "grpcurl"), "-plaintext", "-d", '{"query": "red shoes"}']
    found = run(*command, address, "solar_stream.v1.SolarStream/Search")
    assert json.loads(found)["hits"][0]["id"] == "sh0"


@pytest.mark.slow
def test_a_generated_java_client_searches(address, tmp_path):
    if missing := kafka.missing_tools():
        unavailable(f"needs {' and '.join(missing)}")
    for folder in ("proto", "examples/java"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    run("mvn", "-q", "-B", "compile", cwd=(folder := tmp_path / "examples/java"))
    command = ["java", "-cp", "target/classes:target/dependency/*", "Search", address, "red shoes"]
    assert run(*command, cwd=folder).startswith("sh0 Item 0\n")
