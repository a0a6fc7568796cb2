"""Words are the floor: what is learnt moves a result only as far as its evidence reaches."""

import csv
import time
from collections import Counter
from contextlib import closing
from dataclasses import replace

import pytest

from solar_stream import Event, Store
from solar_stream.client import Client
from solar_stream.server.grpc.server import Server
from solar_stream_cli.shop import Shop
from tests.support import grocer
from tests.support.processes import ROOT
from tests.support.shop import top


def first_for_own_title(store, ids):
    return sum(top(store.search(store.get_product(id_).title, 1)) == [id_] for id_ in ids)


def test_a_short_log_does_no_harm(path):
    with Store.create(path, products=2_000) as store:
        store.add_products(grocer.PRODUCTS)
        floor = grocer.ndcg(store, unseen := grocer.AISLES[199:])
        assert floor > 0.9
        for part in (slice(10), slice(10, 199)):
            store.add_events(grocer.AISLES[part])
            store.train(device="cpu")
            assert grocer.ndcg(store, unseen) >= floor - 0.005


def test_the_most_clicked_products_come_first_for_their_own_titles(examples):
    with (ROOT / "examples/clicks.csv").open() as file:
        clicks = Counter(row["SKU"] for row in csv.DictReader(file))
    assert first_for_own_title(examples, [id_ for id_, _ in clicks.most_common(100)]) >= 98


def test_so_they_do_where_each_product_has_one_query(path):
    with Store.create(path, products=2_000) as store:
        store.add_products(grocer.PRODUCTS)
        store.add_events(grocer.WANTS + grocer.WANTS[:100] * 9)
        store.train(device="cpu")
        assert store.status().ranker_examples > 100
        assert first_for_own_title(store, [want.products[0] for want in grocer.WANTS[:100]]) >= 98


def test_but_not_where_a_title_always_leads_to_other_products(path):
    staples = [product.id for product in grocer.PRODUCTS[:3]]
    bought_with = [Event(product.title, staples) for product in grocer.PRODUCTS[3:1_000]]
    with Store.create(path, products=2_000) as store:
        store.add_products(grocer.PRODUCTS)
        store.add_events(bought_with[50:])
        store.train(device="cpu")
        assert grocer.ndcg(store, bought_with[:50]) > 0.9


def test_one_event_after_a_long_silence_decays_nothing(path):
    shop, then = Shop(1), time.time() - 3 * 365 * 86_400
    with Store.create(path, products=1_000) as store:
        store.add_products(shop.products)
        store.add_events(replace(e, time=then + 60 * n) for n, e in enumerate(shop.clicks(1_500)))
        store.train(device="cpu")
        before = grocer.ndcg(store, judged := shop.judgments(200))
        store.add_events([Event("today", [shop.products[0].id])])
        store.train(device="cpu")
        assert before > 0.5
        assert grocer.ndcg(store, judged) == pytest.approx(before, abs=0.005)


def test_status_shows_how_the_ranker_compares(examples, cli):
    check = examples.status().ranker_check
    assert check.queries >= 10
    assert check.serving >= check.previous
    assert check.serving > check.words > 0
    assert f"nDCG@10 {check.serving:.3f} on {check.queries} unseen" in cli.run("status").stdout
    with closing(Server(examples, "127.0.0.1:0")) as server, Client(server.address) as client:
        assert client.status().ranker_check == check
