from contextlib import ExitStack, closing
from itertools import count

import pytest

from tests.support.clicks import Index


@pytest.fixture
def make_index(tmp_path):
    numbers = count()
    with ExitStack() as opened:
        yield lambda **settings: opened.enter_context(
            closing(Index(tmp_path / str(next(numbers)), **settings))
        )


@pytest.fixture
def index(make_index):
    return make_index()
