"""Checkpoints on S3, through fsspec. The endpoint and credentials are found as by AWS's tools."""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import s3fs
from aiohttp import ClientError as TransportError
from botocore.exceptions import BotoCoreError, ClientError

from solar_stream.checkpoints import polling
from solar_stream.checkpoints.storage import Storage
from solar_stream.errors import UnavailableError

_PARTS = 10  # Of a blob, in flight at once.


class S3(Storage):
    """Storage under an S3 prefix. `create` relies on S3's conditional writes."""

    def __init__(self, url: str, cache: Path, timeout: float) -> None:
        super().__init__(url, cache)
        self._fs = s3fs.S3FileSystem(
            use_listings_cache=False,
            skip_instance_cache=True,
            max_concurrency=1,  # Or else each read asks for the size first, and costs double.
            config_kwargs={
                "connect_timeout": timeout,
                "read_timeout": timeout,
                "retries": {"total_max_attempts": 2, "mode": "standard"},
            },
        )
        self._fs.retries = 1  # Its own retries would multiply botocore's.
        self._recent = polling.Recent(
            lambda: self._find(polling.TOKEN) or b"", cache / polling.TOKEN
        )

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except (FileNotFoundError, FileExistsError):
            raise
        except (OSError, BotoCoreError, ClientError, TransportError) as error:
            # S3's own messages can quote the access key, so only its code is shown.
            refusal = error if isinstance(error, ClientError) else error.__cause__
            if isinstance(refusal, ClientError):
                cause = refusal.response["Error"].get("Code")
                if cause == "PreconditionFailed":
                    raise FileExistsError(errno.EEXIST, cause) from None
            else:
                cause = " ".join(str(error).split()) or type(error).__name__
            raise UnavailableError(f"cannot use {self.location}: {cause}") from None

    def names(self, folder: str) -> list[str]:
        with suppress(FileNotFoundError), self._errors():
            listed = self._fs.ls(self.where(folder), detail=False)
            return [os.path.basename(name) for name in listed if not name.endswith("/")]
        return []

    def read(self, name: str) -> bytes:
        with self._errors():
            return bytes(self._fs.cat_file(self.where(name)))

    def _find(self, name: str) -> bytes | None:
        with suppress(FileNotFoundError):
            return self.read(name)
        return None

    def names_recent(self, folder: str) -> list[str]:
        return self._recent.get(f"{folder}/", lambda: self.names(folder))

    def read_recent(self, name: str) -> bytes:
        if (content := self._recent.get(name, lambda: self._find(name))) is None:
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), self.where(name))
        return content

    def signal_change(self) -> None:
        self.write(polling.TOKEN, token := os.urandom(16).hex().encode())
        self._recent.note(token)

    def check_for_changes(self) -> None:
        self._recent.check()

    def write(self, name: str, content: bytes) -> None:
        with self._errors():
            self._fs.pipe_file(self.where(name), content)

    def create(self, name: str, content: bytes) -> None:
        with self._errors():
            self._fs.pipe_file(self.where(name), content, mode="create")  # If-None-Match: *

    def delete(self, name: str) -> None:
        with suppress(FileNotFoundError), self._errors():
            self._fs.rm_file(self.where(name))

    def delete_folder(self, folder: str) -> None:
        with suppress(FileNotFoundError), self._errors():
            self._fs.rm(self.where(folder), recursive=True)

    def download(self, name: str, path: Path) -> None:
        with self._errors():
            self._fs.get_file(self.where(name), str(path), max_concurrency=_PARTS)

    def upload(self, path: Path, name: str) -> None:
        with self._errors():
            self._fs.put_file(str(path), self.where(name), max_concurrency=_PARTS)
