"""The calls as HTTP and JSON, through curl."""

import json
import os
import re
import shutil
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from solar_stream import Event
from solar_stream.server import keys
from solar_stream.util import files
from tests.support import pages
from tests.support.certificates import certify
from tests.support.processes import COMMAND, unavailable, wait_for, waiting_for_lock


def curl(url, body, *flags):
    if not shutil.which("curl"):
        unavailable("curl is not installed")
    data = [] if body is None else ["--data-binary", "@-"]
    command = ["curl", "-sS", "--noproxy", "*", "-w", "%{http_code}", *data, *map(str, flags), url]
    sent = body if type(body) is bytes else json.dumps(body).encode()
    said = subprocess.run(command, input=sent, capture_output=True, check=True).stdout
    return int(said[-3:]), json.loads(said[:-3])


def serve(cli, *flags):
    server = cli.serve("serve", "--console-listen", "127.0.0.1:0", *flags)
    return server, re.search(r"console at (\S+/)", server.announced)[1] + "v1/"


def test_every_call_and_its_errors(cli, trained, path):
    _, url = serve(cli)
    code, found = curl(url + "Search", {"query": "red shoes", "k": 1})
    assert (code, found["hits"][0]["id"], found["chunks_answered"]) == (200, "sh0", 4)
    assert found["hits"][0]["score"] == trained.search("red shoes", 1).hits[0].score
    product = {"id": "007", "title": "<b>Brolly", "fields": {"price": 3}}
    for name, request, reply in [
        ("UpsertProducts", {"products": [product]}, {"upserted": 1}),
        ("UpdateProducts", {"products": [{"id": "007"}]}, {"updated": 1}),
        ("GetProduct", {"id": "007"}, product),
        ("RecordEvents", {"events": [{"query": "q", "products": ["007"]}]}, {"recorded": 1}),
        ("RemoveProducts", {"ids": ["007", "absent"]}, {"removed": 1}),
        ("BatchSearch", {}, {"responses": []}),
    ]:
        assert curl(url + name, request) == (200, reply)
    before = trained.status()
    assert curl(url + "GetStatus", b"")[1]["events"] == str(before.events) == "121"
    remove = "RemoveProducts", {"ids": ["sh0"]}
    for name, request, flags, status, cause in [
        ("GetProduct", {"id": "007"}, [], 404, "no product '007'"),
        ("Search", {"qurey": "x"}, [], 400, "qurey"),
        ("Search", {"k": 5_000}, [], 400, "k must be"),
        ("Search", {"query": "\ud800"}, [], 400, "no SearchRequest"),
        ("Search", b"\xff{", [], 400, "no SearchRequest"),
        ("Search", b"[" * 99_999, [], 400, "no SearchRequest"),
        ("Search", b"{}", ["-H", "Content-Length: 99999999"], 400, "the limit is"),
        ("Search", None, [], 404, "POST JSON"),
        ("../../config.json", None, ["--path-as-is"], 404, "POST JSON"),
        (*remove, ["-H", "Origin: http://shop.example"], 403, "a page from"),
        (*remove, ["-H", "Host: shop.example"], 403, "only as localhost"),
    ]:
        code, reply = curl(url + name, request, *flags)
        assert (code, cause in reply["message"]) == (status, True), reply
    assert trained.status() == before

    events = [
        {"query": "q", "shown": ["1", "2"], "products": ["2"], "action": "cart", "variant": "B"},
        {"query": "q", "shown": []},
        {"query": "q", "shown": [], "products": ["2"], "action": "", "user": ""},
    ]
    assert curl(url + "RecordEvents", {"events": events}) == (200, {"recorded": 3})
    assert pages.logged(path)[1:] == [*map(Event.of, events[:2]), Event("q", ["2"])]


@pytest.mark.parametrize("processes", [1, 2])
@pytest.mark.slow
def test_it_has_the_keys_and_the_certificate_of_grpc(cli, trained, tmp_path, processes):
    certify(tmp_path)
    key = keys.add(tmp_path / "keys", "shop", ["search"])
    flags = ["--tls-cert", tmp_path / "cert.pem", "--tls-key", tmp_path / "key.pem"]
    flags += ["--processes", processes, "--metrics", "127.0.0.1:0"]
    server, url = serve(cli, "--keys", tmp_path / "keys", *flags)
    trust, bearer = ["--cacert", tmp_path / "ca.pem"], ["-H", f"Authorization: Bearer {key}"]
    assert url.startswith("https://")
    assert curl(url + "Search", {"query": "red"}, *trust)[0] == 401
    assert curl(url + "Search", {"query": "red"}, *trust, *bearer)[1]["hits"]
    assert curl(url + "RemoveProducts", {"ids": ["sh0"]}, *trust, *bearer)[0] == 403
    metrics = re.search(r"https://\S+/metrics", server.announced)[0]
    scraped = subprocess.check_output(["curl", "-sS", "--noproxy", "*", *trust, *bearer, metrics])
    assert b"solar_searches_total 1.0" in scraped


def test_beyond_loopback_needs_keys(cli, store):
    flags = ["--listen", "127.0.0.1:0", "--console-listen", "0.0.0.0:0"]
    assert "--keys" in cli.run("up", *flags, code=2).stderr


def test_overload_is_refused_and_sigterm_drains(cli, trained, path):
    server, url = serve(cli, "--max-calls", 1)
    with ThreadPoolExecutor(1) as pool:
        with files.lock(path / "locks/catalog"):
            call = pool.submit(curl, url + "RemoveProducts", {"ids": ["sh0"]})
            wait_for(lambda: waiting_for_lock(server), "the call to be under way")
            assert curl(url + "RemoveProducts", {"ids": ["sh1"]})[0] == 429
            assert curl(url + "Search", {"query": "red"})[0] == 200
            server.terminate()
        assert call.result() == (200, {"removed": 1})
    assert server.wait() == 0


def test_health_and_a_head_without_end(cli, trained):
    server = cli.serve("serve", "--http", "127.0.0.1:0")
    url = re.search(r"HTTP at (\S+/)", server.announced)[1]
    assert curl(url + "health/ready", None) == (200, {"status": "ready"})
    assert (curl(url + "health/live", None)[0], curl(url, None)[0]) == (200, 404)
    chunked = curl(url + "v1/Search", {"query": "red"}, "-H", "Transfer-Encoding: chunked")
    assert chunked[1]["hits"]
    with socket.create_connection(("127.0.0.1", urlsplit(url).port)) as connection:
        connection.sendall(b"GET /health/live HTTP/1.1\r\n")
        with pytest.raises(ConnectionError):
            connection.sendall(b"A: b\r\n" * 10_000_000)


@pytest.mark.slow
def test_schemathesis_finds_no_server_error(cli, trained, tmp_path):
    server = cli.serve("serve", "--http", "127.0.0.1:0")
    url = re.search(r"HTTP at (\S+/)", server.announced)[1]
    checks = "not_a_server_error,response_schema_conformance,content_type_conformance"
    command = [Path(COMMAND).with_name("schemathesis"), "run", f"{url}openapi.json", "-c", checks]
    command += ["--max-examples=25", "--seed=1", "--phases=coverage,fuzzing"]
    environment = os.environ | {"no_proxy": "*"}
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-4_000:]
