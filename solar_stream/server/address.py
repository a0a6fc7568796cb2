"""Where a server listens."""

import re

from solar_stream.errors import InputError, SolarStreamError, shown

DEFAULT = "127.0.0.1:50051"
CONSOLE = "127.0.0.1:8080"


def split(address: str) -> tuple[str, int]:
    """Split HOST:PORT into its host and port. An IPv6 host keeps its brackets."""
    match = re.fullmatch(r"([\w.-]+|\[[0-9a-fA-F:.]+\]):(\d{1,5})", address, re.ASCII)
    if not match or int(match[2]) > 65_535:
        raise InputError(f"an address must be HOST:PORT, such as {DEFAULT}, not {shown(address)}.")
    return match[1], int(match[2])


def origin(given: str) -> str:
    """Check a web page's origin, and return it as a browser sends it."""
    found = re.fullmatch(r"(https?://(?:[\w.-]+|\[[0-9a-f:]+\])(?::\d{1,5})?)/?", given.lower())
    if given != "*" and not found:
        raise InputError(f"an origin must be like https://shop.example, not {shown(given)}.")
    return re.sub(r"^(http://.*):80$|^(https://.*):443$", r"\1\2", found[1]) if found else given


def unusable(address: str) -> SolarStreamError:
    """Return the error to raise for an address that cannot be listened on."""
    return SolarStreamError(
        f"cannot listen on {address}: the port is in use, or the host is not this machine."
    )
