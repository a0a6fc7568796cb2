"""The OpenAPI document, made from the protobuf messages so that the two cannot differ."""

from typing import Any

from google.protobuf.descriptor import FieldDescriptor

import solar_stream
from solar_stream.server.dispatch import rights_for
from solar_stream.server.http.instantsearch import events, parameters
from solar_stream.server.service import SERVICE
from solar_stream.server.v1 import solar_stream_pb2 as pb

_Schema = dict[str, Any]

_TEXT, _OBJECT = {"type": "string"}, {"type": "object"}
_LONG = {"type": ["string", "integer"], "pattern": "^-?[0-9]+$"}  # Replies have 64 bits as text.
_SCALARS: dict[int, _Schema] = {
    FieldDescriptor.CPPTYPE_STRING: _TEXT,
    FieldDescriptor.CPPTYPE_BOOL: {"type": "boolean"},
    FieldDescriptor.CPPTYPE_DOUBLE: {"type": "number"},
    FieldDescriptor.CPPTYPE_FLOAT: {"type": "number"},
    FieldDescriptor.CPPTYPE_INT32: {"type": "integer", "format": "int32"},
    FieldDescriptor.CPPTYPE_UINT32: {"type": "integer", "minimum": 0},
    FieldDescriptor.CPPTYPE_INT64: _LONG,
    FieldDescriptor.CPPTYPE_UINT64: _LONG,
}
_WELL_KNOWN: dict[str, _Schema] = {
    "google.protobuf.Struct": _OBJECT,
    "google.protobuf.Value": {},
    "google.protobuf.ListValue": {"type": "array", "items": {}},
    "google.protobuf.Timestamp": {"type": "string", "format": "date-time"},
}


def document() -> _Schema:
    paths = {
        f"/v1/{call.name}": _post(
            call.name, call.name, _named(call.input_type), _named(call.output_type)
        )
        for call in SERVICE.methods
    }
    batch = _object(requests={"type": "array", "items": parameters.SCHEMA})
    paths["/1/indexes/*/queries"] = _post("InstantSearch", "InstantSearch", batch, _OBJECT)
    paths["/1/events"] = _post("SearchInsights", "RecordEvents", events.SCHEMA, _OBJECT)
    for name in ("live", "ready"):
        checked: _Schema = {
            "operationId": name,
            "security": [],
            "responses": _replies(_object(status=_TEXT)),
        }
        paths[f"/health/{name}"] = {"get": checked}
    schemas = {name: _message(each) for name, each in pb.DESCRIPTOR.message_types_by_name.items()}
    schemas["Error"] = _object(code=_TEXT, message=_TEXT, status={"type": "integer"})
    about = "solar_stream.proto describes each field. A server without --keys needs no key."
    return {
        "openapi": "3.1.0",
        "info": {
            "title": "solar-stream",
            "version": solar_stream.__version__,
            "description": about,
        },
        "paths": paths,
        "security": [{"key": []}, {}],
        "components": {
            "schemas": schemas,
            "securitySchemes": {"key": {"type": "http", "scheme": "bearer"}},
        },
    }


def _post(name: str, call: str, request: _Schema, reply: _Schema) -> _Schema:
    operation = {
        "operationId": name,
        "description": f"It needs the right {' or '.join(sorted(rights_for(call)))}.",
        "requestBody": {"content": {"application/json": {"schema": request}}},
        "responses": _replies(reply),
    }
    return {"post": operation}


def _replies(reply: _Schema) -> _Schema:
    kinds = {
        "200": ("Done.", reply),
        "default": ("Refused.", {"$ref": "#/components/schemas/Error"}),
    }
    return {
        status: {"description": meaning, "content": {"application/json": {"schema": schema}}}
        for status, (meaning, schema) in kinds.items()
    }


def _object(**properties: object) -> _Schema:
    return {"type": "object", "properties": properties}


def _named(message: Any) -> _Schema:
    return _WELL_KNOWN.get(message.full_name, {"$ref": f"#/components/schemas/{message.name}"})


def _message(message: Any) -> _Schema:
    return _object(**{f.name: _field(f) for f in message.fields}) | {"additionalProperties": False}


def _field(field: Any) -> _Schema:
    inner = field.message_type
    if inner and inner.GetOptions().map_entry:
        return _OBJECT | {"additionalProperties": _field(inner.fields_by_name["value"])}
    if field.enum_type:
        one = _TEXT | {"enum": list(field.enum_type.values_by_name)}
    else:
        one = _named(inner) if inner else _SCALARS[field.cpp_type]
    return {"type": "array", "items": one} if field.is_repeated else one
