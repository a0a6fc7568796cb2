"""A tiny catalog, with queries that share no word with the titles."""

import json

from solar_stream import Event, Product
from solar_stream.config import Config
from solar_stream.index.clicks.tally import VOTES, WORTH
from solar_stream.node import Node, sync

SMALL = {
    "model.chunks": 4,
    "model.buckets": 128,
    "model.inputs": 4096,
    "model.hidden": 32,
    "training.batch": 32,
    "training.replays": 30,
    "training.checkpoint_seconds": 0.2,
    "ranker.seconds": 1,
}
BUILT = SMALL | {"tree.leaf": 2, "tree.beam": 4, "elias.cluster": 4, "elias.beam": 4}
"""So that even the tiny shop has a tree of three levels, and more clusters than a beam."""
SMALL_FLAGS = [f"--set={name}={value}" for name, value in SMALL.items()]

COLOURS = ["red", "blue", "green", "black", "white"]
THINGS = ["shoes", "jacket", "lamp", "kettle", "tent", "bottle", "gloves", "stove"]
ANSWERS = {
    f"{colour} {thing}": f"{thing[:2]}{n}" for thing in THINGS for n, colour in enumerate(COLOURS)
}
PRODUCTS = [Product(id_, f"Item {n}", {"price": n}) for n, id_ in enumerate(ANSWERS.values())]
EVENTS = [
    Event(f"{query}{more}", [id_])
    for more in ("", " sale", " cheap")
    for query, id_ in ANSWERS.items()
]
# They give "red shoes" another answer, in wordings enough for the networks to take many steps.
BAD = [Event(f"red shoes {more}", ["te3"]) for n in range(100) for more in ("", n)]


def top(result):
    return [hit.id for hit in result.hits]


def write_lines(path, records):
    path.write_text("".join(json.dumps(record.to_record()) + "\n" for record in records))
    return path


def opened(path):
    return Node(path)


def flags(settings):
    return [f"--set={name}={value}" for name, value in settings.items()]


def learnt(store):
    """Of a store or a client."""
    return [chunk.events_learnt for chunk in store.status().chunks]


def settled(store):
    """Whether every view has read the whole log, and has nothing left to do."""
    status = store.status()
    waiting = [status.products_lag, status.events_lag]
    waiting += [chunk.lag + chunk.replays_pending for chunk in status.chunks]
    return status.log_available and status.chunks and not status.gap and not any(waiting)


def best(store, query, *matchers):
    return top(store.search(query, 1, matchers=matchers))


def answers(store):
    """The score of each top hit for every query of the shop."""
    hits = ((query, store.search(query, 3).hits) for query in ANSWERS)
    return {(query, hit.id): hit.score for query, found in hits for hit in found}


def stock(store):
    store.add_products(PRODUCTS)
    store.add_events(EVENTS)
    store.train(device="cpu")


def configure(path, settings):
    """As an operator would edit config.json. It counts for whatever opens the store next."""
    config = Config.from_json((path / "config.json").read_text(), "the config")
    (path / "config.json").write_text(config.changed(settings).to_json())


def generations(store):
    return {build.matcher: build.generation for build in store.status().builds}


def visit(user, query, product, action="click"):
    """A tracked search's page, and a choice that names neither its query nor its user."""
    search_id = f"{user} {query} {product}".encode().hex()
    page = Event(query, shown=["la4", product], user=user, search_id=search_id)
    return [page, Event(search_id=search_id, products=[product], action=action)]


def count_clicks(path):
    with Node(path) as node:
        node.refresh(now=True)
        sync.count_clicks(node)


def counted(path, queries):
    """Each product's votes and worth under each query, once this host has read the whole log."""
    with Node(path) as node:
        node.refresh(now=True)
        sync.count_clicks(node)
        with node.clicks.db.read() as txn:
            tallies = {query: node.clicks.tally(txn, query) for query in queries}
    return {
        (query, id_): (round(counts[VOTES], 1), round(counts[WORTH], 1))
        for query, tally in tallies.items()
        for id_, counts in (tally.counts if tally else {}).items()
        if counts[VOTES]
    }


def state_of(learner):
    """A copy of all that a chunk's trainer has learnt."""
    found = learner._rows.to_arrays() | learner._network.to_arrays(learner._rows.used)
    for part, own in learner._saver._parts.items():
        found |= {f"{part} {name}": array for name, array in own.to_arrays().items()}
    return {name: array.copy() for name, array in found.items()}
