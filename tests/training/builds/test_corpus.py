import time

import pytest

from solar_stream import Event, Product
from solar_stream.log.interface import Message
from solar_stream.operations import rollback
from solar_stream.training.builds import corpus
from solar_stream.util.progress import silent
from tests.support import shop
from tests.support.clicks import DAY, THEN
from tests.support.corpora import corpus_of, pairs


def read(store, path, events):
    store.add_events(events)
    with shop.opened(path) as node:
        return corpus.read(node, node.log.end("events"), (), silent)[0]


def test_wordings_merge_and_stray_or_decayed_clicks_are_no_answers(store, path):
    events = [Event("tea", ["a"])] * 30 + [Event("Tea!", ["b"])] * 4 + [Event("tea", ["c"])]
    events += [Event("mug", ["a"], time=THEN)] * 9 + [Event("mug", ["b"], time=THEN + 300 * DAY)]
    events += [Event("?!", ["a"], time=THEN + n * DAY) for n in range(300)]  # No idle time.
    events += [Event("free", ["a"], weight=0)]
    assert pairs(read(store, path, events), "abc") == {("tea", "a"), ("tea", "b"), ("mug", "b")}


def test_it_learns_from_pages_and_caps_each_user(store, path):
    events = [Event("tea", shown=["a", "b"], search_id=f"s{n}") for n in range(20)]
    events += [Event(products=["b"], search_id=f"s{n}") for n in range(20)]
    events += [Event("tea", ["c"], user="bot", weight=1_000), Event("mug", shown=["a"])]
    assert pairs(read(store, path, events), "abc") == {("tea", "b")}


@pytest.mark.parametrize(
    ("answer", "use", "lead"),
    [("a", "auto", True), ("b", "auto", False), ("b", "always", True), ("a", "never", False)],
)
def test_titles_are_examples_unless_the_log_shows_that_they_mislead(answer, use, lead):
    found = corpus_of([Event("phone", [answer])], {"a": "Phone", "b": "Charger"}, use)
    titles = {("phone", "a"), ("charger", "b")} if lead else set()
    assert (found.titles_lead, pairs(found, "ab")) == (lead, {("phone", answer)} | titles)


def test_it_reads_the_newest_events_that_count(store, path):
    store.add_products([Product("a", "Kettle"), Product("gone", "Gone")])
    store.remove_products(["gone"])
    store.add_events([Event("too old", ["a"]), Event("one", ["later"], source="s", seq=1)])
    store.add_events([Event("repeated", ["a"], source="s", seq=1), Event("held out", ["a"])])
    shop.configure(path, {"builder.events": 5})
    with shop.opened(path) as node:
        node.log.append("events", [Message(None, b"junk")])
        since = time.time()
        store.add_events([Event("undone", ["a"])])
        rollback.carry_out(node, rollback.plan(node, rollback.Scope.of(since)), silent)
        store.add_events([Event("two", ["a"])])
        end = node.log.end("events")
        store.add_events([Event("too new", ["a"])])
        found, cursor = corpus.read(node, end, {node.analyzer.key("held out")}, silent)
    assert pairs(found, ["a", "later"]) == {("one", "later"), ("two", "a"), ("kettle", "a")}
    assert (cursor.position, cursor.counted_any_of(node.cluster.rolled_back)) == (end, False)
