"""Takes the events that search-insights sends."""

from collections.abc import Iterator
from typing import Any

from solar_stream import limits
from solar_stream.errors import InputError, numbered, shown
from solar_stream.records import parse_id
from solar_stream.server.http.gateway import json_object
from solar_stream.server.internals import tracker_of
from solar_stream.server.service import Caller, Service
from solar_stream.server.v1 import solar_stream_pb2 as pb
from solar_stream.store import Store

_EVENTS, _PRODUCTS = 1_000, 100
_TEXT = {"type": "string"}
_EVENT = {
    "eventType": {"enum": ["click", "conversion", "view"]},
    "eventSubtype": {"enum": ["addToCart", "purchase"]},
    "objectIDs": {"type": "array", "items": _TEXT},
    "objectData": {"type": "array", "items": {"type": "object", "properties": {"queryID": _TEXT}}},
    "queryID": _TEXT,
    "userToken": _TEXT,
}
SCHEMA = {
    "type": "object",
    "properties": {"events": {"type": "array", "items": {"type": "object", "properties": _EVENT}}},
}


def record(store: Store, body: bytes, caller: Caller) -> dict[str, Any]:
    """Record the choices on pages that this store has served lately, and pass over the rest.

    The client reads no reply. So one old item in a purchase must not cost the others.
    """
    if not isinstance(given := json_object(body, "list of events").get("events"), list):
        raise InputError('the request needs a list of "events".')
    limits.at_most("the request", len(given), _EVENTS, "events")
    age_of, oldest = tracker_of(store).age, limits.SEARCH_ID_DAYS * 86_400
    events = [
        event
        for own in numbered("event", given, lambda each: list(_choices(each)))
        for event in own
        if (age := age_of(event.search_id)) is not None and age <= oldest
    ]
    recorded = Service(store).RecordEvents(pb.RecordEventsRequest(events=events), caller).recorded
    return {"status": 200, "message": "OK", "recorded": recorded}


def _choices(given: object) -> Iterator[pb.Event]:
    """Yield an event for each search that led to some of the products.

    A view says nothing new, and InstantSearch also reports on itself with a type of its own.
    """
    if not isinstance(given, dict) or not given.get("eventType"):
        raise InputError(f"expected an object with an eventType, not {shown(given)}.")
    if given["eventType"] not in ("click", "conversion"):
        return
    ids, details = (given.get(name) or [] for name in ("objectIDs", "objectData"))
    if not (isinstance(ids, list) and isinstance(details, list)):
        raise InputError("objectIDs and objectData must be lists.")
    limits.at_most("the event", len(ids), _PRODUCTS, "products")
    by_search: dict[str, list[str]] = {}
    for at, id_ in enumerate(ids):
        own = details[at] if at < len(details) and isinstance(details[at], dict) else {}
        if search_id := own.get("queryID") or given.get("queryID"):
            by_search.setdefault(parse_id(search_id, "the queryID"), []).append(parse_id(id_))
    bought = given.get("eventSubtype") == "purchase"
    action = "click" if given["eventType"] == "click" else "purchase" if bought else "cart"
    user = given.get("userToken") or given.get("authenticatedUserToken")
    for search_id, products in by_search.items():
        named = parse_id(user, "the userToken") if user else ""
        yield pb.Event(search_id=search_id, products=products, action=action, user=named)
