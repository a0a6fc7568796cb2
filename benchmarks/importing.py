"""`import-products` beside Meilisearch and bm25s, how it grows, and `add-product` as a process."""

import compileall
import gzip
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from functools import partial
from pathlib import Path

from benchmarks import data, engines, generated, rivals
from benchmarks.data import COMMAND
from benchmarks.rivals import in_turns, seconds
from solar_stream import Store


def private_bytes(pid: int) -> int:
    """Anonymous memory. Mapped files are shared, and the kernel can drop their pages."""
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.partition("RssAnon:")[2].split()[0]) * 1_024


def measured(*arguments: object) -> tuple[float, int]:
    """Run a command, and return its seconds and the peak of its private memory."""
    started, peak = time.perf_counter(), 0
    quiet = ["--json"] * (arguments[0] == "import-products")
    command = [COMMAND, *map(str, arguments), *quiet]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            with suppress(IndexError):  # It has just ended.
                peak = max(peak, private_bytes(process.pid))
            time.sleep(0.01)
    if process.returncode:
        raise SystemExit(f"{arguments} failed.")
    return time.perf_counter() - started, peak


def imported(file: Path, products: int = 100_000) -> tuple[float, int]:
    with tempfile.TemporaryDirectory() as folder:
        Store.create(folder, products=products).close()
        return measured("import-products", file, "--store", folder)


def beside_bm25s(folder: Path) -> None:
    found, file = data.load(folder), next(folder.glob("products.*"))
    making = seconds(rivals.product_terms, found)
    with rivals.bm25s(found) as bm25s:
        ours, theirs = in_turns(lambda: imported(file)[0], lambda: bm25s("index"))
    ratios = f"{ours / theirs:.2f}", f"{ours / (theirs + making):.2f}"
    data.row(
        folder.name, f"{ours:.1f} s", f"{theirs:.1f} s", ratios[0], f"{making:.1f} s", ratios[1]
    )


def beside_meilisearch(file: Path) -> None:
    """From the gzipped file until a search finds its products. Meilisearch's server is running
    already, and is sent the lines as they are. It filters on three fields, and we on all."""

    def theirs() -> float:
        with engines.meilisearch(str(data.CACHE / "meilisearch/bin/meilisearch")) as address:
            engines.call(address, "indexes/p/settings", settings, "PATCH")
            return seconds(
                lambda: engines.add_documents(address, gzip.decompress(file.read_bytes()), "id")
            )

    settings = {
        "searchableAttributes": ["title", "brand", "categories", "description"],
        "filterableAttributes": ["brand", "categories", "price"],
    }
    ours, peer = in_turns(lambda: imported(file)[0], theirs, rounds=5)
    data.header("Set", "Ours", "Meilisearch", "Ratio")
    data.row(file.parent.name, f"{ours:.1f} s", f"{peer:.1f} s", f"{ours / peer:.2f}")


def growth(sizes: list[int]) -> None:
    data.header("Products", "Seconds", "Private memory")
    for size in sizes:
        with tempfile.NamedTemporaryFile() as file:
            generated.Catalog(size).write(Path(file.name))
            taken, peak = imported(Path(file.name), max(sizes))
        data.row(f"{size:,}", f"{taken:.1f}", f"{peak / 1e6:,.0f} MB")


def one_product(folder: Path) -> None:
    run = partial(subprocess.run, check=True, stdout=subprocess.DEVNULL)
    with data.scratch(data.load(folder).products) as (_, path):
        ids = (f"new-{number}" for number in range(1_000))
        command = [COMMAND, "add-product", "--title", "A new film", "--store", path]
        ours, bare = in_turns(
            lambda: seconds(run, [*command, next(ids)]),
            lambda: seconds(run, [sys.executable, "-c", "import numpy, lmdb, typer"]),
            rounds=15,
        )
    data.header("`add-product`", "Importing numpy, lmdb and typer", "Ratio")
    data.row(f"{ours * 1e3:.0f} ms", f"{bare * 1e3:.0f} ms", f"{ours / bare:.2f}")


def main() -> None:
    parser = data.parser(__doc__)
    parser.add_argument("--sets", nargs="*", default=["movies", "packages", "beauty"])
    parser.add_argument("--sizes", nargs="*", type=int, default=[60_000, 600_000])
    arguments = parser.parse_args()
    for package in ("solar_stream", "cli", "workers"):  # As pip does when it installs them.
        compileall.compile_dir(Path(__file__).parents[1] / package, quiet=1)
    beside_meilisearch(next((arguments.data / "groceries").iterdir()))
    data.header("Set", "Ours", "bm25s", "Ratio", "Making its terms", "Ratio with that")
    for name in arguments.sets:
        beside_bm25s(arguments.data / name)
    growth(arguments.sizes)
    one_product(arguments.data / "movies")


if __name__ == "__main__":
    main()
