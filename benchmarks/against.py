"""Our time to import and to search, in turns with another checkout of solar-stream.

Each side runs in a process of its own, and this file is that process's program too.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from statistics import median
from typing import Any

_TURN, _IMPORTS, _QUERIES = 50, 3, 1_000


def _serve() -> None:
    """Answer each line of standard input, with only what every release has."""
    from solar_stream import Store

    with ExitStack() as opened:
        for command, argument in map(json.loads, sys.stdin):
            found: list[object] = []
            if command == "import":
                opened.close()
                file, size = argument
                store = Store.create(opened.enter_context(tempfile.TemporaryDirectory()), **size)
                opened.enter_context(store)
                start = time.perf_counter()
                store.import_products(file)
                found.append(time.perf_counter() - start)
            elif command == "train":
                store.import_events(argument)
                store.train()
                store.warm_up()
            elif command == "rank":
                found += [[hit.id for hit in each.hits] for each in store.search_batch(argument)]
            else:
                for query in argument:
                    start = time.perf_counter()
                    store.search(query)
                    found.append(time.perf_counter() - start)
            print(json.dumps(found), flush=True)


@contextmanager
def _side(checkout: Path) -> Iterator["subprocess.Popen[str]"]:
    environment = os.environ | {"PYTHONPATH": str(checkout.resolve())}
    command, pipe = [sys.executable, "-P", __file__, "--serve"], subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, env=environment, text=True) as process:
        yield process


def _ask(side: "subprocess.Popen[str]", command: str, argument: object) -> list[Any]:
    print(json.dumps([command, argument]), file=side.stdin, flush=True)
    assert side.stdout
    return list(json.loads(side.stdout.readline()))


def _compare(name: str, checkout: Path, imports: list[Any], train: Path, test: list[Any]) -> None:
    from benchmarks import data

    queries = [event.query for event in test]
    parts = [queries[n : n + _TURN] for n in range(0, len(queries), _TURN)]
    turns = [*(("import", each) for each in imports), ("train", str(train))]
    turns += [(command, part) for command in ("search", "again", "rank") for part in parts]
    found = {command: (list[Any](), list[Any]()) for command, _ in turns}
    with _side(Path(__file__).parents[1]) as ours, _side(checkout) as theirs:
        for command, argument in turns:
            for side, own in zip((ours, theirs), found[command], strict=True):
                own += _ask(side, command, argument)
    cells = []
    for command, scale, digits in (("import", 1, 1), ("search", 1e6, 0), ("again", 1e6, 0)):
        a, b = (scale * median(each) for each in found[command])
        cells.append(f"{a:.{digits}f} / {b:.{digits}f} = {a / b:.2f}")
    scores = (f"{data.measure('nDCG@10', each, test):.3f}" for each in found["rank"])
    data.row(name, *cells, " / ".join(scores))


def main() -> None:
    from benchmarks import data, generated

    parser = data.parser(__doc__)
    parser.add_argument("checkout", type=Path, help="the other side's source")
    parser.add_argument("--sets", nargs="*", default=["movies", "aisles", "packages", "beauty"])
    parser.add_argument("--generated", type=int, help="also generate a catalog of this size")
    arguments = parser.parse_args()
    data.header("Set", "Import, s", "A new query, µs", "The same query again", "nDCG@10")
    for name in arguments.sets:
        folder = arguments.data / name
        products, train = (next(folder.glob(f"{stem}.*")) for stem in ("products", "train"))
        imports = [(str(products), {})] * _IMPORTS
        _compare(name, arguments.checkout, imports, train, data.load(folder).test[:_QUERIES])
    if size := arguments.generated:
        with tempfile.TemporaryDirectory() as scratch:
            products, train = Path(scratch, "products.jsonl"), Path(scratch, "train.jsonl")
            (catalog := generated.Catalog(size)).write(products)
            train.write_text("".join(f"{json.dumps(e.to_record())}\n" for e in catalog.train()))
            imports = [(str(products), {"products": size})]
            _compare(f"{size:,}", arguments.checkout, imports, train, catalog.test(_QUERIES))


if __name__ == "__main__":
    _serve() if sys.argv[1:] == ["--serve"] else main()
