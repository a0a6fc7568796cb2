"""Finds the test events that a store already has.

Shoppers repeat each other, so a query and a product that the log has too prove nothing. Each test
here asks whether the test events agree with the log more closely than a fresh sample would.
"""

import logging
import math
from array import array
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from solar_stream.errors import InputError, StoreError, UnavailableError
from solar_stream.log import codec
from solar_stream.log.interface import Entry, Position
from solar_stream.node import Node
from solar_stream.records import ACTIONS, Event, parse_time
from solar_stream.util import pseudonyms
from solar_stream.util.progress import Progress

_logger = logging.getLogger(__name__)

Keys = NDArray[np.int64]
Mask = NDArray[np.bool_]

_NEWEST = 1_000_000
"""How many of the log's records are read."""
_RUNS = ((32, 0.25), (256, 0.0))
"""Lengths of runs, each with the share of the test events that such runs must cover. Two sorted
logs have a few short runs in common by chance."""
_ODDS = 1_000  # Against a run's being in the log by chance.
_MANY = 10
_PRIME = 0x2545F4914F6CDD1D


class _Clicks(NamedTuple):
    """Events that name products, as columns. Text is hashed, and a missing time is NaN."""

    pair: Keys
    """The query and the products."""
    personal: Keys
    """The search's id or else the query, the products and the user."""
    worth: Keys
    time: NDArray[np.float64]
    source: Keys
    partition: Keys

    def where(self, mask: Mask) -> "_Clicks":
        return _Clicks(*(column[mask] for column in self))  # type: ignore[arg-type]


class _Collector:
    """Gathers events' records into `_Clicks`."""

    def __init__(self, secret: bytes) -> None:
        self._secret, self._numbers, self._times = secret, array("q"), array("d")

    def add(self, record: dict[str, Any], partition: int = 0) -> None:
        """Add a record. One that is not in the form that we write may raise TypeError."""
        get = record.get
        query, products, user = get("query"), tuple(record["products"]), get("user")
        if not isinstance(query, str):
            query = query and codec.pack(query)
        if type(products[0]) is not str or type(user) not in (str, type(None)):
            raise TypeError
        who = (get("search_id") or query, products, user and pseudonyms.of(user, self._secret))
        worth = round(get("weight", 1.0) * ACTIONS[get("action", "click")], 6)
        numbers = (hash((query, products)), hash(who), hash(worth), hash(get("source")), partition)
        time = parse_time(get("time"))
        self._times.append(math.nan if time is None else time)
        self._numbers.extend(numbers)

    def clicks(self) -> _Clicks:
        pair, personal, worth, source, partition = np.array(self._numbers).reshape(-1, 5).T
        return _Clicks(pair, personal, worth, np.array(self._times), source, partition)


def find(node: Node, events: Sequence[Event], progress: Progress) -> Mask:
    """Return which of the events the store has. Each must name a product."""
    found, collector = _by_seq(node, events), _Collector(node.cluster.secret)
    if found.all():
        return found
    for event in events:
        collector.add(event.to_record())
    tests, log = collector.clicks(), _read_log(node, progress)
    timed = ~np.isnan(tests.time)
    found[timed] |= _among(tests.where(timed), log.where(~np.isnan(log.time)), timed=True)
    # The bridge gives a time to an event that came with none.
    found[~timed] |= _among(tests.where(~timed), log, timed=False)
    return found


def _by_seq(node: Node, events: Sequence[Event]) -> Mask:
    """Find the events whose own source and seq the click counts have passed."""
    with node.clicks.db.read() as txn:
        sources = sorted(node.clicks.cursor(txn).sources.items(), key=lambda each: each[1])
    highest = {name.partition(":")[2]: seq for name, seq in sources}
    passed = (e.seq is not None and e.seq <= highest.get(e.source or "", -1) for e in events)
    return np.fromiter(passed, bool, len(events))


def _read_log(node: Node, progress: Progress) -> _Clicks:
    collector = _Collector(node.cluster.secret)
    try:
        for entry in _newest(node, progress):
            with suppress(InputError):
                record = codec.unpack_event(entry.value)
                try:
                    if record["products"]:
                        collector.add(record, entry.partition)
                except (TypeError, KeyError):  # Another producer's spelling, or a bad record.
                    if (event := codec.decode_event(entry)).products:
                        collector.add(event.to_record(), entry.partition)
    except (UnavailableError, StoreError) as error:
        _logger.warning("Could not check whether the store has the test events: %s", error)
    return collector.clicks()


def _newest(node: Node, progress: Progress) -> Iterator[Entry]:
    """Yield the log's newest entries, except those that were rolled back."""
    start, end = node.log.start("events"), node.log.end("events")
    rolled_back = node.cluster.rolled_back
    for batch in node.log.scan("events", _last(start, end, _NEWEST), end, progress):
        entries = batch.entries
        for undone in rolled_back:
            entries = [entry for entry in entries if not undone.covers(entry)]
        yield from entries


def _last(start: Position, end: Position, most: int) -> Position:
    """Return the position that leaves `most` records, shared out among the partitions."""
    sizes, position = {p: end[p] - start.get(p, 0) for p in end}, {}
    for done, partition in enumerate(sorted(sizes, key=sizes.__getitem__)):
        share = min(sizes[partition], most // (len(sizes) - done))
        position[partition], most = end[partition] - share, most - share
    return position


def _among(tests: _Clicks, log: _Clicks, *, timed: bool) -> Mask:
    """Find test events in the log. Either all of them have times, or none does."""
    found = np.zeros(len(tests.pair), bool)
    if not (len(found) and len(log.pair)):
        return found

    def keys(clicks: _Clicks, first: Keys) -> Keys:
        key = _mixed(first, clicks.worth)
        return _mixed(key, _milliseconds(clicks.time)) if timed else key

    if timed:
        found |= _at_the_same_times(tests, log)
    found |= _in_the_same_order(keys(tests, tests.pair), keys(log, log.pair), log)
    # The log may lack the users, if format 1 imported it.
    found |= _with_the_rare_ones(keys(tests, tests.pair), keys(log, log.pair))
    return found | _with_the_rare_ones(keys(tests, tests.personal), keys(log, log.personal))


def _at_the_same_times(tests: _Clicks, log: _Clicks) -> Mask:
    """Find events with the same query, products and time, if more have them than by chance.

    Times may be rounded to a second or a minute. Chance is then how many would match if they were
    one such step earlier or later. Hours and days are too coarse to tell anything.
    """
    times, logged = _milliseconds(tests.time), _mixed(log.pair, _milliseconds(log.time))
    common = int(np.gcd.reduce(np.append(times, _milliseconds(log.time))))
    step = next(each for each in (3_600_000, 60_000, 1_000, 1) if common % each == 0)
    found, *shifted = (np.isin(_mixed(tests.pair, times + by), logged) for by in (0, step, -step))
    count, chance = int(found.sum()), max(int(each.sum()) for each in shifted)
    evident = count > chance + 4 * math.sqrt(chance + 1) or (found.all() and not chance)
    return found & (evident and step < 3_600_000)


def _in_the_same_order(tests: Keys, logged: Keys, log: _Clicks) -> Mask:
    """Find runs of events that the log has in the same order.

    Order holds within a partition and a source. Events with no source are spread over the
    partitions, so each partition is also compared with just the test events that it has.
    """
    order = np.lexsort((log.source, log.partition))
    found = _runs(tests, logged[order])
    if len(partitions := np.unique(log.partition)) > 1:
        for partition in partitions:
            theirs = logged[(log.partition == partition) & (log.source == hash(None))]
            if (there := np.isin(tests, theirs)).sum() >= _MANY:
                found[there] |= _runs(tests[there], theirs)
    return found


def _runs(tests: Keys, logged: Keys) -> Mask:
    found = np.zeros(len(tests), bool)
    # A run is unlikely by as much as its events are rare. A repeat of the last one adds nothing.
    surprise = np.log(len(logged) / _counts(tests, logged).clip(min=1))
    surprise[1:] *= tests[1:] != tests[:-1]
    total = np.append(0, surprise.cumsum())
    for longest, share in _RUNS:
        if (length := min(longest, len(tests))) > len(logged):
            continue
        runs = _hashed_runs(tests, length)
        unlikely = total[length:] - total[:-length] > math.log(_ODDS * len(logged) * len(runs))
        starts = unlikely & np.isin(runs, _hashed_runs(logged, length))
        covered = np.convolve(starts, np.ones(length)) > 0
        found |= covered & (covered.mean() >= share)
    return found


def _hashed_runs(keys: Keys, length: int) -> Keys:
    """Return a hash of each run of keys that has this length."""
    span = 1
    while span < length:
        step = min(span, length - span)
        keys, span = _mixed(keys[:-step], keys[step:]), span + step
    return keys


def _with_the_rare_ones(tests: Keys, logged: Keys) -> Mask:
    """Find test events in any order, if the log has nearly all of them, however rare.

    The share of a fresh sample that is new to a log is about the share of the log that is in it
    only once (Good and Turing). A sample that was drawn from the log itself has nothing new.
    """
    distinct, places, counts = np.unique(tests, return_inverse=True, return_counts=True)
    in_log = _counts(distinct, logged)
    new = int((counts - in_log).clip(min=0).sum())
    expected = len(tests) * (np.unique(logged, return_counts=True)[1] == 1).sum() / len(logged)
    rare = min(expected, (in_log == 1).sum())
    is_the_log = not new and len(tests) == len(logged)
    found: Mask = (in_log > 0)[places]
    return found & bool(is_the_log or (rare >= _MANY and new <= rare / 20))


def _counts(keys: Keys, among: Keys) -> Keys:
    among = np.sort(among)
    return np.searchsorted(among, keys, "right") - np.searchsorted(among, keys, "left")


def _mixed(first: Keys, second: Keys) -> Keys:
    spread = first * _PRIME
    return (spread ^ (spread >> 29)) * _PRIME + second


def _milliseconds(times: NDArray[np.float64]) -> Keys:
    return np.rint(times * 1_000).astype(np.int64)
