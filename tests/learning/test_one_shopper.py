"""No one shopper moves what others see, but a shop's own events count at once."""

import random
from contextlib import closing
from statistics import fmean

import pytest

from solar_stream import Event, Store
from solar_stream.client import Client
from solar_stream.node import sync
from solar_stream.server.grpc.server import Server
from tests.conftest import copied
from tests.support import grocer
from tests.support.shop import opened, top, visit

QUERY, RIGHT, WRONG = "red rain jacket", "SKU-1057", "SKU-1270"
LEARNT, UNSEEN = grocer.WANTS[:1_000], grocer.WANTS[1_000:]


@pytest.fixture(scope="module")
def grocer_template(tmp_path_factory):
    with Store.create(folder := tmp_path_factory.mktemp("grocer"), products=2_000) as made:
        made.add_products(grocer.PRODUCTS)
        made.add_events(LEARNT + grocer.AISLES)
        made.train(device="cpu")
    return folder


@pytest.fixture
def shop(grocer_template, path):
    with copied(grocer_template, path) as copy:
        yield copy


def counted_and_learnt(store, path, events):
    """Yield once the events are counted, and again once the models have learnt them."""
    store.add_events(events)
    with opened(path) as node:
        sync.count_clicks(node)
    yield
    store.train(device="cpu")
    yield


@pytest.mark.parametrize("on_the_page", [False, True])
def test_a_stray_click_stays_out_of_the_top_three(shop, path, on_the_page):
    rng, asked = random.Random(0), UNSEEN[:100]
    strays = [
        Event(want.query, [rng.choice(page[3:])], shown=page)
        if on_the_page
        else Event(want.query, [rng.choice(grocer.PRODUCTS).id])
        for want, page in zip(asked, grocer.pages(shop, asked), strict=True)
    ]
    for _ in counted_and_learnt(shop, path, strays):
        after = zip(strays, grocer.pages(shop, strays), strict=True)
        assert fmean(stray.products[0] not in page[:3] for stray, page in after) >= 0.95


def test_forty_junk_clicks_lose_to_two_thousand_honest_ones(examples, path):
    events = [Event(QUERY, [RIGHT])] * 2_000 + [Event(QUERY, [WRONG])] * 40
    for _ in counted_and_learnt(examples, path, events):
        assert top(examples.search(QUERY, 1)) == [RIGHT]


@pytest.mark.parametrize("how", ["plain", "heavy purchases", "tracked"])
def test_a_bot_with_five_hundred_clicks_loses_to_ten_users(examples, path, how):
    events = [Event(QUERY, [RIGHT], user=f"user {n}") for n in range(10)]
    for n in range(500):
        if how == "tracked":
            events += [Event(QUERY, shown=[RIGHT, WRONG], user="bot", search_id=f"s{n}")]
            events += [Event(products=[WRONG], search_id=f"s{n}")]
        else:
            more = {"weight": 1_000, "action": "purchase"} if how == "heavy purchases" else {}
            events.append(Event(QUERY, [WRONG], user="bot", **more))
    before = examples.search(QUERY, ids=[WRONG], explain=True).hits[0].explanation["popularity"]
    for _ in counted_and_learnt(examples, path, events):
        assert top(examples.search(QUERY, 1)) == [RIGHT]
    after = examples.search(QUERY, ids=[WRONG], explain=True).hits[0].explanation["popularity"]
    assert after <= before + 1.01
    assert "user" in [flood.kind for flood in examples.status().floods]


@pytest.mark.parametrize(
    ("user", "kind"), [(None, "product"), ("bot", "user"), ("bot {}", "product")]
)
def test_a_flood_changes_few_other_queries_and_status_names_it(shop, user, kind):
    junk, before = grocer.PRODUCTS[0].id, grocer.pages(shop, UNSEEN)
    assert shop.status().floods == []
    shop.add_events(
        Event(want.query, [junk], user=user and user.format(n)) for n, want in enumerate(LEARNT)
    )
    shop.train(device="cpu")
    after = grocer.pages(shop, UNSEEN)
    assert fmean(new[0] != old[0] for new, old in zip(after, before, strict=True)) < 0.01
    (flood,) = (status := shop.status()).floods
    assert (flood.kind, flood.events > 900) == (kind, True)
    assert any(f"the {kind} {flood.name!r}" in warning for warning in status.warnings)
    with closing(Server(shop, "127.0.0.1:0")) as server, Client(server.address) as client:
        assert client.status().floods == [flood]
    assert shop.rollback(**{kind: flood.name}, dry_run=True) >= len(LEARNT)


def test_five_trusted_events_reach_the_top_three_before_any_training(examples, path):
    assert WRONG not in top(examples.search(QUERY, 20))
    next(counted_and_learnt(examples, path, [Event(QUERY, [WRONG])] * 5))
    assert WRONG in top(examples.search(QUERY, 3))


def test_a_choice_joins_its_page_though_its_query_is_spelt_otherwise(store, path):
    page, _ = visit("ann", "Tea", "a")
    choice = Event("tea", ["a"], search_id=page.search_id)
    next(counted_and_learnt(store, path, [page, choice, choice]))
    with opened(path) as node, node.clicks.db.read() as txn:
        assert node.clicks.counts(txn, "tea") == {"a": pytest.approx(1)}


def test_forgetting_a_user_takes_back_their_whole_vote(examples, path):
    def popularity():
        return examples.search(QUERY, ids=[WRONG], explain=True).hits[0].explanation["popularity"]

    before, pages = popularity(), [Event(QUERY, shown=[WRONG], user="ann")] * 3
    next(counted_and_learnt(examples, path, [Event(QUERY, [WRONG], user="ann"), *pages]))
    assert popularity() == pytest.approx(before + 1, abs=0.01)
    examples.forget("ann")
    assert popularity() == pytest.approx(before, abs=0.01)


def test_a_flood_that_is_noticed_in_time_teaches_the_models_nothing(shop):
    def solar():
        asked = [want.query for want in UNSEEN[:20]]
        return shop.search_batch(asked, matchers=["solar"])

    before = solar()
    shop.add_events(Event(want.query, [UNSEEN[0].products[0]]) for want in LEARNT)
    shop.train(device="cpu")
    assert solar() == before
