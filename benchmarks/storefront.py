"""A storefront's page over HTTP, in turns with Meilisearch: 20 hits with every field, highlights,
a count and two facets. Neither side has any events."""

import json
import re
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from itertools import islice
from pathlib import Path
from random import Random
from statistics import median, quantiles
from typing import Any, NamedTuple

from benchmarks import data, engines, generated
from benchmarks.data import CACHE, COMMAND
from solar_stream import Store

_HITS, _VALUES, _TURN = 20, 100, 25


class Shop(NamedTuple):
    file: Path
    size: int
    facets: list[str]
    searched: list[str]
    queries: list[str]


class Page(NamedTuple):
    query: str = ""
    brand: str = ""
    sorted: bool = False


def _ours(shop: Shop, page: Page) -> tuple[str, object]:
    asked = {
        "indexName": "products_price_asc" if page.sorted else "products",
        "query": page.query,
        "hitsPerPage": _HITS,
        "facets": shop.facets,
        "maxValuesPerFacet": _VALUES,
        "attributesToHighlight": shop.searched,
        "facetFilters": [f"brand:{page.brand}"] if page.brand else [],
    }
    return "/1/indexes/*/queries", {"requests": [asked]}


def _theirs(shop: Shop, page: Page) -> tuple[str, object]:
    """Its count is an estimate, which is quicker than the exact one that `hitsPerPage` asks for."""
    asked = {
        "q": page.query,
        "limit": _HITS,
        "facets": shop.facets,
        "attributesToHighlight": shop.searched,
        "filter": [f"brand = {json.dumps(page.brand)}"] if page.brand else [],
        "sort": ["price:asc"] if page.sorted else [],
    }
    return "/indexes/p/search", asked


@contextmanager
def _serving(shop: Shop) -> Iterator[tuple[str, str, list[str]]]:
    """Yield our address, Meilisearch's, and the brands of some products."""
    with (
        tempfile.TemporaryDirectory() as folder,
        engines.meilisearch(str(CACHE / "meilisearch/bin/meilisearch")) as theirs,
    ):
        with Store.create(folder, products=shop.size) as store:
            store.import_products(shop.file)
            settings = {"filterableAttributes": shop.facets, "sortableAttributes": ["price"]}
            engines.call(
                theirs,
                "indexes/p/settings",
                settings | {"searchableAttributes": shop.searched},
                "PATCH",
            )
            engines.add_documents(theirs, [each.to_record() for each in store.products()], "id")
            some = islice(store.products(), 0, None, shop.size // 300)
            brands = [each.fields["brand"] for each in some if each.fields.get("brand")]
        command = [
            COMMAND,
            "serve",
            "--listen=127.0.0.1:0",
            "--http=127.0.0.1:0",
            f"--store={folder}",
        ]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
            try:
                assert server.stdout
                yield re.findall(r"http://([\d.:]+)", server.stdout.readline())[0], theirs, brands
            finally:
                server.terminate()


def _timed(connection: HTTPConnection, route: str, body: object) -> float:
    sent, start = json.dumps(body).encode(), time.perf_counter()
    connection.request("POST", route, sent, {"Content-Type": "application/json"})
    reply = connection.getresponse()
    said, taken = reply.read(), time.perf_counter() - start
    if reply.status != 200:
        raise SystemExit(said.decode())
    return 1e3 * taken


def _in_turns(shop: Shop, addresses: Sequence[str], pages: Sequence[Page]) -> list[str]:
    times: tuple[list[float], list[float]] = [], []
    forms: list[Callable[[Shop, Page], Any]] = [_ours, _theirs]
    for start in range(0, len(pages), _TURN):
        for address, form, own in zip(addresses, forms, times, strict=True):
            with closing(HTTPConnection(address)) as connection:
                connection.connect()
                own += [_timed(connection, *form(shop, p)) for p in pages[start : start + _TURN]]
    figures = (map(median, times), (quantiles(each, n=100)[-1] for each in times))
    return [f"{a:.1f} / {b:.1f} = {a / b:.2f}" for a, b in figures]


def run(name: str, shop: Shop) -> None:
    with _serving(shop) as (*addresses, brands):
        typed = [q[:end] for q in shop.queries[::8] for end in range(1, len(q) + 1)]
        _in_turns(shop, addresses, [Page(brand) for brand in brands[:50]])  # To load the columns.
        for label, pages in {
            "a search": [*map(Page, shop.queries)],
            "the same again": [*map(Page, shop.queries)],
            "a keystroke": [*map(Page, typed)],
            "browsing everything": [Page()] * 100,
            "browsing a brand": [Page(brand=each) for each in brands],
            "the same, by price": [Page(brand=each, sorted=True) for each in brands],
        }.items():
            data.row(name, label, *_in_turns(shop, addresses, pages))


def main() -> None:
    parser = data.parser(__doc__)
    parser.add_argument("--sets", nargs="+", default=["groceries", "generated"])
    parser.add_argument("--products", type=int, default=1_000_000, help="to generate")
    arguments = parser.parse_args()
    data.header("Set", "Page", "Median, ms", "p99, ms")
    if "groceries" in arguments.sets:
        aisles, file = (
            data.load(arguments.data / "aisles"),
            next((arguments.data / "groceries").iterdir()),
        )
        queries = [str(each.query) for each in aisles.train + aisles.test]
        searched = ["title", "brand", "categories", "description"]
        run(
            "groceries",
            Shop(file, len(aisles.products), ["brand", "categories"], searched, queries),
        )
    if "generated" in arguments.sets:
        catalog, rng = generated.Catalog(arguments.products), Random(0)
        # A model, a kind and a brand find ten products. One or two of those words find far more.
        words = [str(each.query).split() for each in catalog.test(400)]
        queries = [" ".join(rng.sample(each, rng.randint(1, 3))) for each in words]
        with tempfile.TemporaryDirectory() as folder:
            catalog.write(file := Path(folder) / "products.jsonl")
            run(
                "generated",
                Shop(file, arguments.products, ["brand", "price"], ["title", "brand"], queries),
            )


if __name__ == "__main__":
    main()
