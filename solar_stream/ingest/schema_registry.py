"""Reads records in Schema Registry's framing: a zero byte, a schema's id, and Avro or JSON."""

import io
import os
from decimal import Decimal
from typing import Any
from urllib.parse import quote

import fastavro
import orjson
from fastavro.schema import SchemaParseException

from solar_stream import limits
from solar_stream.errors import InputError, UnavailableError
from solar_stream.log import codec
from solar_stream.util import web

VARIABLES = "SOLAR_STREAM_SCHEMA_REGISTRY_"

_HEAD = 5
_NO_SUCH_SCHEMA = 40403
_KEPT_SCHEMAS = 1_000
_JSON = "JSON"


class NoSchemaError(InputError):
    """A record cannot be read without a schema that is not to be had."""


class Decoder:
    """Decodes the values of other people's topics, whether they are framed or not.

    JSON needs no registry. Avro needs the one at `url`.
    """

    def __init__(self, url: str | None, timeout: float) -> None:
        self._url = url and web.check_url(url, "--schema-registry").rstrip("/")
        self._timeout = timeout
        name, password = (os.environ.get(VARIABLES + each, "") for each in ("USERNAME", "PASSWORD"))
        self._user = (name, password) if name else None
        self._schemas: dict[int, Any] = {}
        """For each id an Avro schema, `_JSON`, or the error that says why it cannot be used."""

    def decode(self, value: bytes | None) -> Any:
        """Raises InputError for a bad record, and UnavailableError if the registry is away."""
        if not value or value[0] or len(value) < _HEAD:
            return codec.unpack(value)
        limits.at_most("the record", len(value), limits.RECORD_BYTES, "bytes")
        id_, body = int.from_bytes(value[1:_HEAD]), value[_HEAD:]
        if not self._url:
            if body.lstrip().startswith(b"{"):
                return codec.unpack(body)
            raise NoSchemaError(f"the record needs the schema {id_}. Give --schema-registry URL.")
        schema = self._schema(id_)
        return codec.unpack(body) if schema is _JSON else _avro(body, schema, id_)

    def _schema(self, id_: int) -> Any:
        if id_ not in self._schemas:
            if len(self._schemas) >= _KEPT_SCHEMAS:
                self._schemas.clear()
            try:
                self._schemas[id_] = self._fetch(id_)
            except NoSchemaError as error:
                self._schemas[id_] = error
        if isinstance(schema := self._schemas[id_], NoSchemaError):
            raise NoSchemaError(str(schema))
        return schema

    def _fetch(self, id_: int) -> Any:
        if (found := self._get(f"schemas/ids/{id_}")) is None:
            raise NoSchemaError(f"{self._url} has no schema {id_}.")
        if (kind := found.get("schemaType", "AVRO")) == _JSON:
            return _JSON
        if kind != "AVRO":
            raise NoSchemaError(f"the schema {id_} is {kind}, and only Avro and JSON are read.")
        try:
            return self._parsed(found, {}, set())
        except (SchemaParseException, ValueError, KeyError, TypeError) as error:
            raise NoSchemaError(f"the schema {id_} is not valid Avro: {error}.") from None

    def _parsed(self, found: dict[str, Any], named: dict[str, Any], seen: set[str]) -> Any:
        """Parse an Avro schema, after those that it refers to."""
        for each in found.get("references") or ():
            path = f"subjects/{quote(each['subject'], safe='')}/versions/{int(each['version'])}"
            if path not in seen:
                seen.add(path)
                self._parsed(self._get(f"{path}?deleted=true") or {}, named, seen)
        return fastavro.parse_schema(orjson.loads(found["schema"]), named)

    def _get(self, path: str) -> dict[str, Any] | None:
        status, reply = web.call(f"{self._url}/{path}", self._timeout, self._user)
        if status == 200 and "schema" in reply:
            return reply
        if reply.get("error_code") == _NO_SUCH_SCHEMA:
            return None
        hint = f"Set {VARIABLES}USERNAME and _PASSWORD." if status in (401, 403) else ""
        raise UnavailableError(f"{self._url} gave no {path}: HTTP {status}. {hint}".strip())


def _avro(body: bytes, schema: Any, id_: int) -> Any:
    """Decode a record into what JSON would hold, with its times as ISO 8601."""
    try:
        record = fastavro.schemaless_reader(source := io.BytesIO(body), schema)
        if source.read(1):
            raise ValueError("it has bytes left over")
        return orjson.loads(orjson.dumps(record, _plain))
    except (EOFError, ValueError, TypeError, LookupError, ArithmeticError, RecursionError):
        raise InputError(f"the record does not fit its Avro schema, {id_}.") from None


def _plain(value: object) -> object:
    if isinstance(value, Decimal):
        return float(value)
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    raise TypeError
