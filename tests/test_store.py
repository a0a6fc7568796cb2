"""Closing a store."""

import inspect
import subprocess
import sys

import pytest

from solar_stream import Product, Store, StoreError
from tests.support import shop
from tests.support.shop import top

METHODS = [
    name
    for name, _ in inspect.getmembers(Store, inspect.isfunction)
    if not name.startswith("_") and name != "close"
]

RACE = """
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

from solar_stream import Store, StoreError

def search_until_closed(store, started):
    try:
        while True:
            assert store.search_batch(["red shoes"] * 8, 1)[0].hits[0].id == "sh0"
            started.release()
    except StoreError as error:
        return str(error)

for _ in range(20):
    store, started = Store(sys.argv[1]), threading.Semaphore(0)
    with ThreadPoolExecutor(4) as pool:
        searches = [pool.submit(search_until_closed, store, started) for _ in range(4)]
        for _ in range(8):
            started.acquire()
        store.close()
    print(*{each.result() for each in searches})
"""


def test_searches_finish_or_raise_our_error_if_it_is_closed_under_them(trained, path):
    """In another process, as the fault was a crash."""
    done = subprocess.run([sys.executable, "-c", RACE, path], capture_output=True, text=True)
    expected = [f"the store at {path} is closed. Open it again to use it."] * 20
    assert (done.returncode, done.stdout.splitlines()) == (0, expected), done.stderr


def test_every_method_says_that_it_is_closed(trained):
    trained.search("red shoes")
    products = trained.products()
    assert next(products) == shop.PRODUCTS[0]
    trained.close()
    trained.close()
    assert len(METHODS) > 20
    for call in [*(getattr(trained, name) for name in METHODS), lambda: next(products)]:
        with pytest.raises(StoreError, match="is closed"):
            call()


def test_a_call_that_closes_its_own_store_finishes_and_then_releases_it(store, path):
    def products():
        store.close()
        yield Product("a", "Kettle")

    assert store.add_products(products()) == 1
    with open("/proc/self/maps") as maps:
        assert str(path) not in maps.read()
    with Store(path) as again:
        assert top(again.search("kettle")) == ["a"]
