"""Each package and public name has a docstring, and the examples in them run."""

import ast
import doctest
import inspect
from contextlib import closing
from pathlib import Path

import pytest

import solar_stream
from solar_stream import Product, Store
from solar_stream.client import Client
from solar_stream.server.grpc.server import Server
from tests.support.shop import SMALL
from tests.test_layout import SOURCES

PUBLIC = {name: getattr(solar_stream, name) for name in solar_stream.__all__} | {"Client": Client}
EXAMPLES = {
    example.name: example
    for name, kind in PUBLIC.items()
    for example in doctest.DocTestFinder().find(kind, name)
    if example.examples
}
CATALOG = [
    Product("1", "Trail shoe", {"brand": "Acme", "price": 59.9}),
    Product("2", "Trail running vest", {"brand": "Bolt", "price": 89}),
    Product("3", "Steel kettle", {"brand": "Acme", "price": 25}),
    Product("4", "Storm shell", {"brand": "Bolt", "price": 130}),
]


def test_every_module_and_package_has_one():
    assert [file for file in SOURCES if not ast.get_docstring(ast.parse(file.read_text()))] == []


@pytest.mark.parametrize("name", PUBLIC)
def test_every_public_class_and_method_has_one(name):
    """From the source, as a dataclass makes one up."""
    (kind,) = ast.parse(inspect.getsource(PUBLIC[name])).body
    methods = [n for n in kind.body if isinstance(n, ast.FunctionDef) and n.name[0] != "_"]
    assert [each.name for each in (kind, *methods) if not ast.get_docstring(each)] == []


def test_the_main_names_have_examples():
    assert EXAMPLES.keys() >= {"Store", "Store.search", "Store.add_events", "Client", "Product"}


@pytest.mark.parametrize("name", EXAMPLES)
def test_the_example(name, path, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with Store.create(path, settings=SMALL) as store, closing(Server(store, "127.0.0.1:0")) as up:
        store.add_products(CATALOG)
        example, said = EXAMPLES[name], []
        example.globs |= PUBLIC | {"store": store, "server_address": up.address, "Path": Path}
        assert not doctest.DocTestRunner().run(example, out=said.append).failed, "".join(said)
