"""Small calls to other people's JSON services."""

import base64
import json
import re
from collections.abc import Mapping
from http.client import HTTPException
from typing import Any
from urllib.error import HTTPError
from urllib.parse import urlencode
from urllib.request import Request, urlopen

from solar_stream.errors import InputError, UnavailableError

_REPLY_BYTES = 2**22


def check_url(url: str, what: str) -> str:
    """Return the URL if it is of the web. It is not quoted otherwise, as it may hold a password."""
    if not re.fullmatch(r"https?://[\w.:\[\]-]+(/[!-~]*)?", url, re.ASCII):
        raise InputError(f"{what} must be https://HOST/PATH. Credentials go in the environment.")
    return url


def call(
    url: str, timeout: float, user: tuple[str, str] | None, form: Mapping[str, str] | None = None
) -> tuple[int, dict[str, Any]]:
    """GET the URL, or POST a form to it. Return the status, and the reply if it is an object."""
    request = Request(url, urlencode(form).encode() if form else None)
    if user:
        secret = base64.b64encode(":".join(user).encode()).decode()
        request.add_unredirected_header("Authorization", f"Basic {secret}")
    try:
        try:
            response = urlopen(request, timeout=timeout)
        except HTTPError as refusal:
            response = refusal
        with response:
            body = response.read(_REPLY_BYTES)
    except (OSError, HTTPException) as error:
        raise UnavailableError(f"cannot reach {url}: {getattr(error, 'reason', error)}.") from None
    try:
        reply = json.loads(body)
    except (ValueError, RecursionError):
        reply = None
    return response.status, reply if isinstance(reply, dict) else {}
