"""A real S3 server on loopback: SeaweedFS, from the path or installed from conda-forge."""

import json
import subprocess
from contextlib import suppress

import botocore.session
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from tests.support.kafka import free_ports
from tests.support.processes import from_conda_forge, wait_for

KEY, SECRET = "test-access-key-id", "test-secret-that-must-not-leak"
PORTS = [
    f"{part}.port{kind}" for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")
]


class Server:
    """It has a bucket called shop, and can be stopped and started again with its data."""

    def __init__(self, folder):
        self._folder, self._process = folder, None
        self._ports = dict(zip(PORTS, free_ports(len(PORTS)), strict=True))
        self.environment = {
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{self._ports['s3.port']}",
            "AWS_ACCESS_KEY_ID": KEY,
            "AWS_SECRET_ACCESS_KEY": SECRET,
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "NO_PROXY": "127.0.0.1",
            "no_proxy": "127.0.0.1",
        }
        credentials = [{"accessKey": KEY, "secretKey": SECRET}]
        user = {
            "name": "test",
            "credentials": credentials,
            "actions": ["Admin", "Read", "Write", "List"],
        }
        (folder / "s3.json").write_text(json.dumps({"identities": [user]}))

    def start(self):
        flags = self._ports | {
            "dir": self._folder,
            "ip": "127.0.0.1",
            "ip.bind": "127.0.0.1",
            "master.telemetry": "false",
            "master.volumeSizeLimitMB": 64,
            "volume.max": 32,
            "s3": "true",
            "s3.config": self._folder / "s3.json",
            "s3.port.iceberg": 0,
        }
        command = [
            from_conda_forge("seaweedfs", "weed"),
            "server",
            *(f"-{name}={value}" for name, value in flags.items()),
        ]
        with (self._folder / "weed.log").open("ab") as log:
            self._process = subprocess.Popen(command, stdout=log, stderr=log, cwd=self._folder)
        wait_for(self._stores, "SeaweedFS to start", timeout=120)

    def _stores(self):
        assert self._process.poll() is None, (self._folder / "weed.log").read_text()
        once = Config(retries={"total_max_attempts": 1}, read_timeout=2)
        client = botocore.session.get_session().create_client("s3", config=once)
        with suppress(BotoCoreError, ClientError):
            client.create_bucket(Bucket="shop")
        with suppress(BotoCoreError, ClientError):
            # A first write can get through well before it has made its volumes.
            return [client.put_object(Bucket="shop", Key="ready", Body=b"?") for _ in range(5)]

    def stop(self):
        if self._process:
            self._process.kill()
            self._process.wait()
