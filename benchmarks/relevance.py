"""Our relevance with default settings, beside search engines, PECOS XR-Linear and Parabel."""

import hashlib
import json
import subprocess
from collections.abc import Sequence
from pathlib import Path

from benchmarks import data
from benchmarks.data import CACHE, DataSet
from solar_stream import Event

_SETS = ["aisles", "movies", "movies-new", "packages", "beauty", "bibtex"]
_TREES = ("XR-Linear", "Parabel")
_ENGINES = {
    "tantivy": ["one field x1", "one field x2", "one field x3", "two fields x1", "two fields x2"],
    "Meilisearch": ["plain", "tuned"],
}


def peer_rankings(
    peer: str, variant: str, found: DataSet, events: Sequence[Event]
) -> list[list[str]]:
    """Peers see every product from the start, as if retrained. Their answers are cached."""
    script = Path(__file__).with_name("engines.py" if peer in _ENGINES else "peers.py")
    job = json.dumps(
        {
            "meilisearch": str(CACHE / "meilisearch/bin/meilisearch"),
            "peer": peer,
            "variant": variant,
            "products": [product.to_record() for product in found.products + found.new_products],
            "train": [event.to_record() for event in found.train],
            "queries": [event.to_record()["query"] for event in events],
        }
    ).encode()
    cached = CACHE / "rankings" / hashlib.sha256(script.read_bytes() + job).hexdigest()
    if not cached.exists():
        done = subprocess.run([CACHE / "peers/bin/python", script], input=job, capture_output=True)
        if done.returncode:
            raise SystemExit(f"{peer} failed:\n{done.stderr.decode()}")
        cached.parent.mkdir(parents=True, exist_ok=True)
        cached.write_bytes(done.stdout)
    return list(json.loads(cached.read_bytes()))


def _variants(found: DataSet) -> dict[str, list[str]]:
    if not isinstance(found.test[0].query, str):
        return {
            "bm25s": [],
            **{peer: [] for peer in _ENGINES},
            **{peer: ["plain", "idf"] for peer in _TREES},
        }
    lexical = ["n-grams", "fields", "n-grams and fields"]
    return {"bm25s": lexical, **_ENGINES, **{peer: ["plain", "titles"] for peer in _TREES}}


def run(name: str, found: DataSet, *, sized: bool) -> None:
    events, split = found.test + found.test_new, len(found.test)
    peers = [
        {variant: peer_rankings(peer, variant, found, events) for variant in variants}
        for peer, variants in _variants(found).items()
    ]
    with data.scratch(found.products + found.new_products) as (store, _):
        ours = [data.ranked(store, events)]
    with data.scratch(found.products, sized=sized) as (store, _):
        store.add_events(found.train)
        store.train()
        store.add_products(found.new_products)
        ours += [data.ranked(store, events, "solar"), data.ranked(store, events)]

    measures = ["nDCG@10"] if isinstance(events[0].query, str) else ["P@1", "P@5"]
    lines = [(measure, measure, slice(split)) for measure in measures]
    if found.test_new:
        lines.append(("Recall@10, new products", "Recall@10", slice(split, None)))
    for label, measure, part in lines:
        cells = []
        for variants in peers:  # Each peer gets whichever variant does best on this very line.
            scores = [
                (data.measure(measure, r[part], events[part]), v) for v, r in variants.items()
            ]
            cells.append("{:.3f} ({})".format(*max(scores)) if scores else "")
        data.row(name, label, *cells, *(data.measure(measure, r[part], events[part]) for r in ours))


def main() -> None:
    parser = data.parser(__doc__)
    parser.add_argument("--sets", nargs="+", default=_SETS)
    parser.add_argument("--sized", action="store_true", help="size the model for the catalog")
    arguments = parser.parse_args()
    data.header(
        "Set", "Measure", "bm25s", *_ENGINES, *_TREES, "Ours, no events", "SOLAR alone", "Ours"
    )
    for name in arguments.sets:
        run(name, data.load(arguments.data / name), sized=arguments.sized)


if __name__ == "__main__":
    main()
