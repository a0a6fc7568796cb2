"""What a host's polling of S3 costs, and how soon it sees a change."""

import http.client
import time
from collections import Counter
from contextlib import closing
from http.server import BaseHTTPRequestHandler
from urllib.parse import urlsplit

import pytest

from solar_stream import Event, Store
from solar_stream.checkpoints import polling
from solar_stream.client import Client
from tests.support import shop, web
from tests.support.processes import wait_for

MONTH = 30 * 86_400
DOLLARS = {"GET": 0.0004e-3, "HEAD": 0.0004e-3, "LIST": 0.005e-3, "PUT": 0.005e-3, "DELETE": 0}
"""For one request to S3 Standard in us-east-1."""


def counting(endpoint, counts):
    """Yield the URL of a proxy that counts the requests by their kind."""

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def forward(self):
            counts["LIST" if "list-type" in self.path else self.command] += 1
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            with closing(http.client.HTTPConnection(urlsplit(endpoint).netloc)) as line:
                line.request(self.command, self.path, body, dict(self.headers))
                reply = line.getresponse()
                content = reply.read()
            self.send_response_only(reply.status)
            sizes = {} if self.command == "HEAD" else {"Content-Length": len(content)}
            for name, value in (dict(reply.getheaders()) | sizes).items():
                if name != "Transfer-Encoding":
                    self.send_header(name, value)
            self.end_headers()
            self.wfile.write(content)

        do_GET = do_HEAD = do_PUT = do_DELETE = do_POST = forward

    return web.serving(Handler)


@pytest.mark.slow
def test_an_idle_host_costs_under_five_dollars_a_month(
    cli, other, on_kafka, s3_server, monkeypatch
):
    settings = shop.SMALL | on_kafka | {"model.chunks": 8, "ranker.examples": 0}
    cli.run("init", *shop.flags(settings), "--checkpoints", "s3://shop/search")
    with Store(cli.store) as store:
        shop.stock(store)
    other.run("join", "s3://shop/search")
    training, standing_by, real = Counter(), Counter(), s3_server.environment["AWS_ENDPOINT_URL"]
    with counting(real, training) as first, counting(real, standing_by) as second:
        servers = []
        for host, url in ((cli, first), (other, second)):
            monkeypatch.setenv("AWS_ENDPOINT_URL", url)
            servers.append(host.serve("up"))
        with closing(Client(servers[1].address)) as client:

            def lists():
                return training["LIST"] + standing_by["LIST"]

            def is_quiet():
                before = lists()
                time.sleep(11)  # Every loop has come round by then.
                return lists() == before

            wait_for(lambda: client.status() and is_quiet(), "both hosts to have seen everything")
            for counts in (training, standing_by):
                counts.clear()
            time.sleep(seconds := 30)  # This is the measurement; it waits for nothing.
            for counts in (training, standing_by):
                steady = sum(DOLLARS[kind] * n for kind, n in counts.items()) * MONTH / seconds
                # Each listing is also made again now and then: 13 folders, by three processes.
                periodic = (
                    39 * (DOLLARS["LIST"] + 2 * DOLLARS["GET"]) * MONTH / polling._KEPT_SECONDS
                )
                print(f"{dict(counts)} in {seconds} s: ${steady:.2f} + ${periodic:.2f} a month")
                assert steady + periodic < 5

            client.add_events([Event("purple umbrella", ["la0"])] * 5)
            wait_for(
                lambda: shop.best(client, "purple umbrella", "solar") == ["la0"], "a checkpoint"
            )
        for server in servers:
            server.terminate()
            assert server.wait() == 0


def test_a_change_that_was_never_signalled_is_seen_in_the_end(tmp_path, monkeypatch):
    token, value = [b"a"], [1]
    recent = polling.Recent(lambda: token[0], tmp_path / "token")
    assert recent.get("key", lambda: value[0]) == 1
    value[0] = 2
    recent.check()
    assert recent.get("key", lambda: value[0]) == 1
    token[0] = b"b"
    recent.check()
    monkeypatch.setattr(polling, "_KEPT_SECONDS", 0)
    assert recent.get("key", lambda: value[0]) == 2
    value[0] = 3
    assert recent.get("key", lambda: value[0]) == 3
