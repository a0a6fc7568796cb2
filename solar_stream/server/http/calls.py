"""The gRPC calls as JSON, on POST /v1/CALL."""

from typing import Any

import orjson
from google.protobuf import json_format

from solar_stream import limits
from solar_stream.server.http.gateway import json_object, not_a
from solar_stream.server.replies import BatchReply, SearchReply
from solar_stream.server.service import SERVICE, Caller, Service
from solar_stream.server.v1 import solar_stream_pb2 as pb


def run(service: Service, name: str, body: bytes, caller: Caller) -> Any:
    return getattr(service, name)(
        _parse(SERVICE.methods_by_name[name].input_type.name, body), caller
    )


def written(reply: Any) -> object:
    if isinstance(reply, BatchReply):  # As objects, all its hits would take ten times the memory.
        return {"responses": [orjson.Fragment(orjson.dumps(written(r))) for r in reply.replies]}
    if isinstance(reply, SearchReply):
        reply = pb.SearchResponse.FromString(reply.content)
    return json_format.MessageToDict(
        reply, preserving_proto_field_name=True, always_print_fields_with_no_presence=True
    )


def _parse(kind: str, body: bytes) -> Any:
    values = json_object(body, kind)
    for items in (each for each in values.values() if isinstance(each, list)):
        limits.at_most("the request", len(items), limits.BATCH, "items")
    try:
        message = json_format.ParseDict(values, getattr(pb, kind)())
    except (json_format.Error, ValueError, TypeError, OverflowError, RecursionError) as error:
        raise not_a(kind, error) from None
    if isinstance(message, pb.RecordEventsRequest):
        # JSON can tell an empty list from none. Some encoders write every empty list, though, so
        # beside products it says nothing about the page.
        for given, event in zip(values.get("events") or (), message.events, strict=True):
            if isinstance(given, dict) and given.get("shown") == [] and not event.products:
                event.empty_page = True
    return message
