"""How a client proves who it is to Kafka.

Credentials come only from the environment, so that none can reach a config or a backup.
"""

import math
import os
import ssl
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from kafka.errors import SaslAuthenticationFailedError
from kafka.net.sasl.oauth import AbstractTokenProvider

from solar_stream.config import KafkaSettings
from solar_stream.errors import InputError, UnavailableError
from solar_stream.util import web

_USED_SHARE = 0.5  # Of a token's life. Clients sign in again at 0.85 of what is left of it.


def security_options(settings: KafkaSettings, prefix: str) -> dict[str, Any]:
    """Return kafka-python's options for TLS and SASL, from the variables with this prefix."""

    def given(name: str) -> str | None:
        return os.environ.get(prefix + name) or None

    options: dict[str, Any] = {"security_protocol": settings.security}
    if settings.security.endswith("SSL"):
        try:
            options["ssl_context"] = context = ssl.create_default_context(cafile=given("CA"))
            if certificate := given("CERT"):
                context.load_cert_chain(certificate, given("KEY"), given("KEY_PASSWORD") or "")
        except OSError as error:
            raise InputError(
                f"cannot load the files in {prefix}CA, _CERT and _KEY: {error.strerror}."
            ) from None
    if not settings.security.startswith("SASL"):
        return options
    options["sasl_mechanism"] = settings.sasl_mechanism
    if settings.sasl_mechanism == "OAUTHBEARER":
        options["sasl_oauth_token_provider"] = _Tokens(given, prefix, settings.timeout_seconds)
    elif settings.sasl_mechanism == "AWS_MSK_IAM":
        _check_aws(settings)
    elif given("USERNAME") and given("PASSWORD"):
        options["sasl_plain_username"] = given("USERNAME")
        options["sasl_plain_password"] = given("PASSWORD")
    else:
        raise InputError(f"{settings.security} needs {prefix}USERNAME and _PASSWORD set.")
    return options


def _check_aws(settings: KafkaSettings) -> None:
    """kafka-python finds the credentials itself, but would report their lack as a timeout."""
    from botocore.exceptions import BotoCoreError, ClientError
    from botocore.session import Session

    if settings.security != "SASL_SSL":
        raise InputError("AWS_MSK_IAM needs kafka.security=SASL_SSL.")
    try:
        if not (session := Session()).get_config_variable("region"):
            raise InputError("AWS_MSK_IAM needs the cluster's region. Set AWS_DEFAULT_REGION.")
        if not (credentials := session.get_credentials()):
            raise InputError("AWS_MSK_IAM found no AWS credentials: no role, profile or keys.")
        credentials.get_frozen_credentials()
    except (BotoCoreError, ClientError) as error:
        raise UnavailableError(f"cannot get AWS credentials: {error}") from None


class _Tokens(AbstractTokenProvider):  # type: ignore[misc]
    """Gives OAUTHBEARER its tokens, from a file or by OAuth's grant of client credentials."""

    def __init__(self, given: Callable[[str], str | None], prefix: str, timeout: float) -> None:
        self._file, self._url, self._timeout = given("TOKEN_FILE"), given("TOKEN_URL"), timeout
        self._client = given("CLIENT_ID") or "", given("CLIENT_SECRET") or ""
        if not (self._file or (self._url and all(self._client))):
            raise InputError(
                f"OAUTHBEARER needs {prefix}TOKEN_URL, _CLIENT_ID and _CLIENT_SECRET set, or else "
                f"{prefix}TOKEN_FILE."
            )
        if self._url:
            web.check_url(self._url, f"{prefix}TOKEN_URL")
        extras = {name: value for name in ("scope", "audience") if (value := given(name.upper()))}
        self._form = {"grant_type": "client_credentials", **extras}
        pairs = [each.partition("=") for each in (given("EXTENSIONS") or "").split(",") if each]
        if not all(name.strip().isalpha() and value for name, _, value in pairs):
            raise InputError(f"{prefix}EXTENSIONS must be NAME=VALUE, with commas between.")
        self._extensions = {name.strip(): value.strip() for name, _, value in pairs}
        self._fetching, self._token, self._fresh_until = threading.Lock(), "", 0.0
        self._current()  # Here a failure keeps its cause.

    def token(self) -> str:
        try:
            return self._current()
        except UnavailableError as error:
            raise SaslAuthenticationFailedError(str(error)) from None

    def extensions(self) -> dict[str, str]:
        return self._extensions

    def _current(self) -> str:
        if self._file:  # Whoever owns it replaces it before it expires.
            try:
                return Path(self._file).read_text(errors="replace").strip()
            except OSError as error:
                raise UnavailableError(f"cannot read {self._file}: {error.strerror}.") from None
        with self._fetching:
            if time.monotonic() >= self._fresh_until:
                self._fetch()
            return self._token

    def _fetch(self) -> None:
        assert self._url
        asked = time.monotonic()
        status, reply = web.call(self._url, self._timeout, self._client, self._form)
        if status != 200 or not isinstance(reply.get("access_token"), str):
            cause = f"HTTP {status}, {reply.get('error', 'no access_token')!s:.60}"
            raise UnavailableError(f"{self._url} gave no token for Kafka: {cause}.")
        self._token, life = reply["access_token"], reply.get("expires_in")
        known = isinstance(life, int | float) and math.isfinite(life)
        self._fresh_until = asked + (_USED_SHARE * reply["expires_in"] if known else 0)
