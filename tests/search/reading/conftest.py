from contextlib import ExitStack

import pytest

from solar_stream import Product, Store
from tests.support.shop import SMALL


@pytest.fixture
def stocked(path):
    """Makes a store of titles or records. Their ids are "a", "b" and so on, unless they say."""
    with ExitStack() as opened:

        def make(*products, language="en"):
            store = opened.enter_context(Store.create(path, settings=SMALL, language=language))
            store.add_products(
                Product(chr(n), each) if isinstance(each, str) else {"id": chr(n)} | each
                for n, each in enumerate(products, ord("a"))
            )
            return store

        yield make
