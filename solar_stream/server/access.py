"""Who may reach a server, and how their connection is protected."""

import ipaddress
import logging
import socket
import ssl
from dataclasses import dataclass
from pathlib import Path

from solar_stream.errors import InputError
from solar_stream.server import address

_logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Access:
    """A server's security options: its file of API keys, its TLS files, and whether other machines
    may call without a key."""

    keys: Path | None = None
    certificate: Path | None = None
    private_key: Path | None = None
    allow_anonymous: bool = False

    def check(self, listen: str) -> None:
        """Raise `InputError` if the options conflict, or if other machines could reach `listen`
        without a key and that was not explicitly allowed."""
        if (self.certificate is None) != (self.private_key is None):
            raise InputError("--tls-cert and --tls-key go together: give both or neither.")
        if self.keys and self.allow_anonymous:
            raise InputError("give --keys or --allow-anonymous, but not both.")
        self.tls()
        if not (_is_loopback(listen) or self.keys or self.allow_anonymous):
            raise InputError(
                f"other machines could reach {listen}. Give --keys FILE (see `solar-stream "
                "add-key`), or --allow-anonymous if something else keeps strangers out."
            )

    def warn(self, listen: str) -> None:
        """Log a warning if keys would cross the network without TLS."""
        if self.keys and not self.certificate and not _is_loopback(listen):
            _logger.warning("Keys will reach %s in plain text, as there is no --tls-cert", listen)

    def url(self, listen: str) -> str:
        return f"http{'s' if self.certificate else ''}://{listen}/"

    def tls(self) -> ssl.SSLContext | None:
        """Return a TLS context from the files as they are now, or None if there is no
        certificate."""
        if self.certificate is None:
            return None
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        try:
            context.load_cert_chain(self.certificate, self.private_key, password="")
        except OSError as error:
            mismatch = "they must be a PEM certificate and its key, with no password"
            cause = mismatch if isinstance(error, ssl.SSLError) else error.strerror
            raise InputError(
                f"cannot use {self.certificate} and {self.private_key}: {cause}."
            ) from None
        return context


def _is_loopback(listen: str) -> bool:
    host, port = address.split(listen)
    try:
        found = socket.getaddrinfo(host.strip("[]"), port, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError):
        raise address.unusable(listen) from None
    return all(ipaddress.ip_address(place[0]).is_loopback for *_, place in found)
