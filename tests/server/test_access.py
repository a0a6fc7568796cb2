"""Keys and TLS, on a real server process."""

import re
import ssl
import subprocess
import urllib.error
import urllib.request
from contextlib import closing, suppress

import grpc
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc

from solar_stream import InputError, SolarStreamError
from solar_stream.client import Client
from solar_stream.server import keys
from solar_stream.server.access import Access
from solar_stream.server.grpc.server import Server
from solar_stream.server.service import SERVICE
from solar_stream.server.v1 import solar_stream_pb2 as pb
from solar_stream.server.v1.solar_stream_pb2_grpc import SolarStreamStub
from tests.support.certificates import certify
from tests.support.processes import COMMAND, wait_for

ALLOWED = {
    "search": {"Browse", "Suggest", "Search", "BatchSearch", "GetProduct", "GetStatus"},
    "events": {"RecordEvents", "GetStatus"},
    "catalog": {"UpsertProducts", "UpdateProducts", "RemoveProducts", "GetProduct", "GetStatus"}
    | {"ListSynonyms", "AddSynonyms", "RemoveSynonyms", "ListRules", "UpsertRules", "RemoveRules"},
    "undo": {"Rollback", "ForgetUsers", "GetStatus"},
    "insights": {"GetInsights", "GetStatus"},
    "browser": {"Browse", "Suggest", "Search", "BatchSearch", "GetProduct", "RecordEvents"},
}
NEEDED = {"GetProduct": {"id": "sh1"}, "Rollback": {"query": "red shoes", "dry_run": True}}


def test_each_right_opens_only_its_calls(trained, tmp_path):
    secrets = {right: keys.add(tmp_path / "keys", right, [right]) for right in ALLOWED}
    trained.set_field("price", returned=False)
    with (
        closing(Server(trained, "127.0.0.1:0", Access(tmp_path / "keys"))) as server,
        grpc.insecure_channel(server.address) as channel,
    ):

        def call(name, header):
            request = getattr(pb, SERVICE.methods_by_name[name].input_type.name)(
                **NEEDED.get(name, {})
            )
            metadata = [("authorization", header)] if header else []
            return getattr(SolarStreamStub(channel), name).future(request, metadata=metadata)

        digest = (tmp_path / "keys").read_text().split()[-1]
        for name in SERVICE.methods_by_name:
            for header in (None, "Bearer ", f"Bearer {digest}", f"Basic {secrets['catalog']}"):
                assert call(name, header).code() == grpc.StatusCode.UNAUTHENTICATED
            for right, allowed in ALLOWED.items():
                expected = "OK" if name in allowed else "PERMISSION_DENIED"
                assert call(name, f"Bearer {secrets[right]}").code().name == expected
        rights = "search", "browser", "catalog"
        seen = [call("GetProduct", f"bearer {secrets[right]}").result() for right in rights]
        assert [list(product.fields) for product in seen] == [[], [], ["price"]]
        assert (
            health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest()).status == 1
        )


@pytest.mark.parametrize("processes", [1, 2])
@pytest.mark.slow
def test_tls_and_keys_from_the_command_line(cli, trained, tmp_path, monkeypatch, processes):
    def bare(*arguments, code=0):
        done = subprocess.run([COMMAND, *arguments, "--keys", file], capture_output=True, text=True)
        assert done.returncode == code, done.stderr
        return done.stdout.strip()

    certify(tmp_path)
    file = tmp_path / "keys"
    secret = bare("add-key", "web", "--rights", "search,events")
    bare("add-key", "web", "--rights", "search", code=2)
    bare("add-key", "boss", "--rights", "root", code=2)
    tls = ["--tls-cert", tmp_path / "cert.pem", "--tls-key", tmp_path / "key.pem"]
    flags = ["--keys", file, "--metrics=127.0.0.1:0", "--processes", processes]
    server = cli.serve("serve", *tls, *flags)
    search = ["search", "red shoes", "--server", server.address]
    trusting = [*search, "--tls-ca", tmp_path / "ca.pem"]
    assert "UNAUTHENTICATED" in cli.run(*trusting, code=1).stderr
    monkeypatch.setenv("SOLAR_STREAM_API_KEY", secret)
    assert cli.json(*trusting)["hits"][0]["id"] == "sh0"
    cli.run(*search, code=1)
    cli.run(*search, "--tls", code=1)

    def scrape(**headers):
        url = re.search(r"https://\S+/metrics", server.announced)[0]
        context = ssl.create_default_context(cafile=tmp_path / "ca.pem")
        handlers = urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=context)
        request = urllib.request.Request(url, headers=headers)
        with urllib.request.build_opener(*handlers).open(request) as reply:
            return reply.read().decode()

    certify(tmp_path)  # A renewed certificate needs no restart.
    cli.run(*trusting)
    with pytest.raises(urllib.error.HTTPError, match="401"):
        scrape()
    assert "solar_searches_total 2.0" in scrape(Authorization=f"Bearer {secret}")

    with closing(Client(server.address, key=secret, ca=tmp_path / "ca.pem")) as client:

        def refused():
            with suppress(SolarStreamError):
                return not client.search("red shoes")
            return True

        assert not refused()
        bare("remove-key", "web")
        wait_for(refused, "the key to be revoked")
    cli.run("backup", tmp_path / "backup")
    assert not [f for f in tmp_path.rglob("*") if f.is_file() and secret.encode() in f.read_bytes()]


def test_beyond_loopback_needs_keys_or_a_flag(tmp_path):
    """These only check addresses. Nothing listens."""
    for listen in ("0.0.0.0:1", "[::]:1"):
        with pytest.raises(InputError, match="--allow-anonymous"):
            Access().check(listen)
        Access(allow_anonymous=True).check(listen)
        Access(keys=tmp_path).check(listen)
    for listen in ("127.0.0.2:1", "[::1]:1", "localhost:1"):
        Access().check(listen)


@pytest.mark.parametrize("command", ["serve", "up"])
def test_bad_access_flags_start_nothing(cli, store, tmp_path, command):
    (tmp_path / "pasted").write_text("solar_hunter2\n")
    for flags, cause in [
        (["--keys", tmp_path / "none"], "cannot read the keys"),
        (["--keys", tmp_path / "pasted"], "line 1: expected"),
        (["--tls-cert", tmp_path / "pasted"], "go together"),
        (["--tls-cert", tmp_path / "pasted", "--tls-key", tmp_path / "pasted"], "PEM"),
    ]:
        said = cli.run(command, "--listen=127.0.0.1:0", *flags, code=2).stderr
        assert cause in said
        assert "hunter2" not in said
