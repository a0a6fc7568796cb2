"""A click index without a store, and traffic for it."""

import random
from dataclasses import replace

from solar_stream import Event
from solar_stream.config import Config
from solar_stream.index.clicks import Clicks
from solar_stream.log import codec
from solar_stream.log.interface import Batch, Entry

DAY, THEN = 86_400, 1_600_000_000


class Index(Clicks):
    """It is its own log, so that a test chooses the batches and their append times."""

    def __init__(self, folder, **settings):
        config = Config.sized_for(1, {f"clicks.{name}": n for name, n in settings.items()})
        super().__init__(folder, config, b"secret")

    def send(self, events, *, at=THEN, batch=Clicks.batch):
        start = self.position().get(0, 0)
        self._entries = [
            Entry(0, offset, max(at, event.time or at), *codec.encode_event(event))
            for offset, event in enumerate(events, start)
        ]
        self.batch = batch
        while self._entries:
            assert self.advance(self, wait=0) == []
        return self

    def read(self, position, limit, wait):
        entries, self._entries = self._entries[:limit], self._entries[limit:]
        return Batch(entries, {0: entries[-1].offset + 1})

    def ask(self, method, *arguments):
        """Call one of the methods that take a transaction."""
        with self.db.read() as txn:
            return getattr(self, method)(txn, *arguments)

    def column(self, query, column):
        """The products that have anything in a column of a query's tally."""
        tally = self.ask("tally", query)
        found = {id_: own[column] for id_, own in tally.counts.items()} if tally else {}
        return {id_: count for id_, count in found.items() if count > 1e-6}

    def answers(self, query):
        return self.ask("tally", query).answers()

    def rows(self, table):
        with self.db.read() as txn:
            return dict(txn.cursor(self.db.tables[table]))


def traffic(count, seed=0):
    """Searches of every kind, an hour apart, with each one's events in any order."""
    rng, events = random.Random(seed), []
    for number in range(count):
        query, shown = f"query {rng.randrange(5)}", rng.sample("abcdefgh", 4)
        user, id_ = rng.choice([None, "ann", "bob", f"user {number}"]), f"search {number}"
        chosen = [rng.choice(shown)]
        tracked = [
            Event(query, shown=shown, user=user, search_id=id_),
            Event(products=chosen, search_id=id_),
            Event(products=chosen, search_id=id_, action="cart"),
        ]
        plain = Event(query, chosen, user=user, weight=rng.choice([0.5, 1, 3]))
        some = rng.choice([[plain], [replace(plain, shown=shown)], rng.sample(tracked, 3)])
        events += [replace(event, time=THEN + 3_600 * number) for event in some]
    return events
