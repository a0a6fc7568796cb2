"""One visit in three schemas. Of its actions two count, one is too late and one has no query."""

import json
from dataclasses import replace
from datetime import UTC, datetime

from solar_stream import Event

NOON, USER = 1_769_860_800, "user-that-must-not-be-stored"
EVENTS = [
    Event("green tea", ["7"], time=NOON + 5),
    Event("green tea", ["04433"], action="purchase", time=NOON + 3_600),
]

_SEARCHES = [("q1", "green tea"), ("q2", "unclicked")]
_ACTIONS = [
    ("impression", "q1", 8, 0),
    ("click", "q1", 7, 5),
    ("purchase", "q1", "04433", 3_600),
    ("click", "q1", 9, 200_000),
    ("click", "lost", 9, 0),
]


def _iso(after):
    return datetime.fromtimestamp(NOON + after, UTC).isoformat()


SCHEMAS = {
    "ubi": (
        [
            {"query_id": id_, "user_query": text, "client_id": USER, "timestamp": _iso(0)}
            | {"query": '{"match_all": {}}', "query_response_hit_ids": ["7", "8"]}
            for id_, text in _SEARCHES
        ],
        [
            {"action_name": action, "query_id": id_, "user_id": USER, "timestamp": _iso(after)}
            | {"event_attributes": {"object": {"object_id": item}, "position": {"ordinal": 1}}}
            for action, id_, item, after in _ACTIONS
        ],
        {},
    ),
    "metarank": (
        [{"event": "item", "id": "i", "timestamp": 1, "item": "7", "fields": []}]
        + [
            {"event": "ranking", "id": id_, "timestamp": str(NOON * 1_000), "user": USER}
            | {"fields": [{"name": "query", "value": text}], "items": [{"id": "7"}, {"id": "8"}]}
            for id_, text in _SEARCHES
        ],
        [
            {"event": "interaction", "id": "e", "timestamp": (NOON + after) * 1_000, "user": USER}
            | {"ranking": id_, "type": action, "item": item, "fields": []}
            for action, id_, item, after in _ACTIONS
        ],
        {},
    ),
    "own": (
        [
            {"meta": {"kind": "search", "ref": id_, "at": NOON, "who": USER}, "typed": text}
            for id_, text in _SEARCHES
        ],
        [
            {"meta": {"kind": action, "ref": id_, "at": NOON + after, "bot": bot}}
            | {"basket": [{"code": item}]}
            for action, id_, item, after in _ACTIONS
            for bot in (False, True)
        ],
        {
            "columns": {"query": "typed", "product": "basket.code", "time": "meta.at"}
            | {"action": "meta.kind", "query_id": "meta.ref"},
            "where": ["meta.bot!=true"],
        },
    ),
}


def clicks(events):
    """Without the pages, and without the keys that only some of the schemas have."""
    return [replace(event, user=None, search_id=None) for event in events if event.products]


def flags(layout):
    columns = [f"--column={role}={path}" for role, path in layout.get("columns", {}).items()]
    return columns + [f"--where={condition}" for condition in layout.get("where", ())]


def lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)
