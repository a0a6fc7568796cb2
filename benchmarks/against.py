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

_TURN, _IMPORTS = 50, 3


def _serve() -> None:
    """Answer each line of standard input, with only what every release has."""
    from solar_stream import Store

    with ExitStack() as opened:
        for command, argument in map(json.loads, sys.stdin):
            times = []
            if command == "import":
                opened.close()
                store = Store.create(opened.enter_context(tempfile.TemporaryDirectory()))
                opened.enter_context(store)
                start = time.perf_counter()
                store.import_products(argument)
                times.append(time.perf_counter() - start)
            elif command == "train":
                store.import_events(argument)
                store.train()
                store.warm_up()
            else:
                for query in argument:
                    start = time.perf_counter()
                    store.search(query)
                    times.append(time.perf_counter() - start)
            print(json.dumps(times), flush=True)


@contextmanager
def _side(checkout: Path) -> Iterator["subprocess.Popen[str]"]:
    environment = os.environ | {"PYTHONPATH": str(checkout.resolve())}
    command, pipe = [sys.executable, "-P", __file__, "--serve"], subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, env=environment, text=True) as process:
        yield process


def _ask(side: "subprocess.Popen[str]", command: str, argument: object) -> list[float]:
    print(json.dumps([command, argument]), file=side.stdin, flush=True)
    assert side.stdout
    return list(json.loads(side.stdout.readline()))


def main() -> None:
    from benchmarks import data

    parser = data.parser(__doc__)
    parser.add_argument("checkout", type=Path, help="the other side's source")
    parser.add_argument("--sets", nargs="+", default=["movies", "aisles", "packages", "beauty"])
    arguments = parser.parse_args()
    data.header("Set", "Import, s", "A search for a new query, µs", "The same query again")
    for name in arguments.sets:
        folder = arguments.data / name
        products, train = (str(next(folder.glob(f"{stem}.*"))) for stem in ("products", "train"))
        queries = [event.query for event in data.load(folder).test[:1_000]]
        with _side(Path(__file__).parents[1]) as ours, _side(arguments.checkout) as theirs:
            turns: list[tuple[str, object]] = [("import", products)] * _IMPORTS + [("train", train)]
            parts = [queries[n : n + _TURN] for n in range(0, len(queries), _TURN)]
            turns += [(command, part) for command in ("search", "again") for part in parts]
            times = {command: (list[float](), list[float]()) for command, _ in turns}
            for command, argument in turns:
                for side, own in zip((ours, theirs), times[command], strict=True):
                    own += _ask(side, command, argument)
        cells = []
        for command, scale, digits in (("import", 1, 1), ("search", 1e6, 0), ("again", 1e6, 0)):
            a, b = (scale * median(each) for each in times[command])
            cells.append(f"{a:.{digits}f} / {b:.{digits}f} = {a / b:.2f}")
        data.row(name, *cells)


if __name__ == "__main__":
    _serve() if sys.argv[1:] == ["--serve"] else main()
