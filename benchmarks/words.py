"""What a typo costs, and what a strict search keeps and refuses. The stores have no events."""

import re
import string
from collections.abc import Sequence
from pathlib import Path
from random import Random
from statistics import fmean

from benchmarks import data
from solar_stream import Event, Product, Store
from solar_stream.formats.products import ProductReader
from solar_stream.formats.reading import Reading

_WORDS = {"five letters or more": r"\b[a-z]{5,}\b", "four letters": r"\b[a-z]{4}\b"}


def _mistyped(word: str, rng: Random) -> str:
    """Drop, add, change or swap one letter."""
    while True:
        at, letter = rng.randrange(len(word)), rng.choice(string.ascii_lowercase)
        swapped = word[at + 1 : at + 2] + word[at] + word[at + 2 :]
        rest = rng.choice([word[at + 1 :], letter + word[at:], letter + word[at + 1 :], swapped])
        if word[:at] + rest != word:
            return word[:at] + rest


def _top(store: Store, query: str, *, strict: bool = False) -> list[str]:
    return [hit.id for hit in store.search(query, fields=(), strict=strict).hits]


def kept_after_a_typo(store: Store, queries: Sequence[str], pattern: str) -> float:
    rng, kept = Random(0), []
    for query in queries * max(1, 1_000 // len(queries)):
        if (words := list(re.finditer(pattern, query))) and (clean := set(_top(store, query))):
            word = rng.choice(words)
            typed = query[: word.start()] + _mistyped(word[0], rng) + query[word.end() :]
            kept.append(len(clean.intersection(_top(store, typed))) / len(clean))
    return fmean(kept)


def recall_kept_by_strict(store: Store, events: Sequence[Event]) -> float:
    strict, filled = (
        data.measure("Recall@10", [_top(store, str(e.query), strict=s) for e in events], events)
        for s in (True, False)
    )
    return strict / filled


def main() -> None:
    parser = data.parser(__doc__)
    parser.add_argument("--validate", action="store_true", help="use the training queries, to tune")
    arguments = parser.parse_args()
    folder: Path = arguments.data
    data.header("Set", *(f"Top 10 kept, a typo in {each}" for each in _WORDS), "Recall@10 kept")
    for name in ("movies", "aisles"):
        found = data.load(folder / name)
        events = found.train[:3_000] if arguments.validate else found.test
        with data.scratch(found.products) as (store, _):
            queries = [str(event.query) for event in events]
            kept = [kept_after_a_typo(store, queries, pattern) for pattern in _WORDS.values()]
            data.row(name, *kept, recall_kept_by_strict(store, events))

    lines = (folder / "furniture-queries.txt").read_text().splitlines()
    with Reading(folder / "groceries") as reading:
        groceries = list(ProductReader(reading, {}, lambda _: None).read(Product.from_record))
    data.header("Furniture queries", "Share with no match in groceries")
    with data.scratch(groceries) as (store, _):
        for label, part in (("to tune on", lines[::2]), ("the others", lines[1::2])):
            if not arguments.validate or label == "to tune on":
                data.row(label, fmean(not store.search(query).total for query in part))


if __name__ == "__main__":
    main()
