"""Changes one value in JSON, msgpack or a table. Changed bytes seldom leave those well-formed."""

import json
import random
import re
from contextlib import suppress

import msgpack

TEXTS = [
    *("", " ", "0", "-1", "1.5", "1,234", "1e+99", "4.1E+12", "nan", "true", "NULL", "(other)"),
    *("9" * 30, "[]", "{}", "[1, {}]", '{"a": [null]}', "[[1]]", "a|b", "a=b,c=", "id:", "<p>&#0;"),
    *(
        "0001-01-01",
        "9999-12-31T23:59:59-23:00",
        "0001-01-01T00:00+23:00",
        "1/2/3",
        "²",
        "\0",
        "x" * 300,
    ),
]
VALUES = [
    *(None, True, 0, -1, 2**63, 2**70, 10**400, 0.5, 1e308, float("nan"), float("inf"), "\ud800"),
    *(
        [],
        {},
        [None],
        [[]],
        [{}],
        ["a", 1],
        {"id": []},
        {"": ""},
        [{"name": "id", "value": {}}],
        *TEXTS,
    ),
]
NAMES = ["id", "title", "query", "products", "shown", "time", "weight", "user", "seq", "group", ""]


def changed_value(value, rng):
    if isinstance(value, dict | list) and value and rng.random() < 0.85:
        key = rng.choice(list(value) if isinstance(value, dict) else range(len(value)))
        if (roll := rng.random()) < 0.1:
            del value[key]
        elif roll < 0.2 and isinstance(value, dict):
            value[rng.choice(NAMES)] = rng.choice([value[key], rng.choice(VALUES)])
        else:
            value[key] = changed_value(value[key], rng)
        return value
    return rng.choice([*VALUES, [value], {"value": value}])


def changed(data, seed):
    rng = random.Random(seed)
    key, _, packed = data.partition(b"\n")
    with suppress(Exception):
        if isinstance(record := msgpack.unpackb(packed), dict):
            return key + b"\n" + msgpack.packb(changed_value(record, rng))
    with suppress(ValueError, RecursionError):
        return json.dumps(changed_value(json.loads(data), rng)).encode()
    lines = data.split(b"\n")
    at = rng.randrange(len(lines))
    try:
        lines[at] = json.dumps(changed_value(json.loads(lines[at]), rng)).encode()
    except (ValueError, RecursionError):
        cells = re.split(rb"([,;\t])", lines[at])
        others = re.split(rb"[,;\t\n]", data)
        quoted = b'"' + rng.choice(TEXTS).replace('"', '""').encode() + b'"'
        cells[rng.randrange(0, len(cells), 2)] = rng.choice([quoted, rng.choice(others)])
        lines[at] = b"".join(cells)
    return b"\n".join(lines)
