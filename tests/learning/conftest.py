import pytest

from solar_stream import Store
from tests.conftest import copied
from tests.support.processes import ROOT


@pytest.fixture(scope="session")
def examples_template(tmp_path_factory):
    folder = tmp_path_factory.mktemp("examples")
    with Store.create(folder, products=1_000) as made:
        made.import_products(ROOT / "examples/catalog.csv")
        made.import_events(ROOT / "examples/clicks.csv")
        made.train(device="cpu")
    return folder


@pytest.fixture
def examples(examples_template, path):
    """A store at `path` with default settings, which has learnt the files in examples/."""
    with copied(examples_template, path) as copy:
        yield copy
