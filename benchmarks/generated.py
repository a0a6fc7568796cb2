"""A made-up catalog of any size, in families of ten products, and queries that name a family."""

import json
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from solar_stream import Event

FAMILY = 10
_SYLLABLES = [a + b for a in "bdfgklmnprstvz" for b in ("a", "e", "i", "o", "u", "an", "el", "or")]


def _words(count: int, rng: np.random.Generator) -> list[str]:
    codes = rng.choice(len(_SYLLABLES) ** 3, count, replace=False)
    digits = np.stack(np.unravel_index(codes, (len(_SYLLABLES),) * 3), axis=1).tolist()
    return ["".join(_SYLLABLES[digit] for digit in each) for each in digits]


class Catalog:
    """A family has a brand and a kind, both of Zipf frequency, and a model name of its own."""

    def __init__(self, products: int) -> None:
        rng, families = np.random.default_rng(0), products // FAMILY
        words = _words(families + 5_050, rng)
        brands, kinds, self._colours = words[:3_000], words[3_000:5_000], words[5_000:5_050]
        self._families = [
            (brands[int(3_000**a) - 1], model, kinds[int(2_000**b) - 1])
            for model, (a, b) in zip(words[5_050:], rng.random((families, 2)).tolist(), strict=True)
        ]

    def write(self, path: Path) -> None:
        with path.open("w") as file:
            for number in range(len(self._families) * FAMILY):
                brand, model, kind = self._families[number // FAMILY]
                colour = self._colours[number * 7 % len(self._colours)]
                title = f"{brand} {model} {kind} {colour}"
                record = {"id": f"p{number}", "title": title, "brand": brand, "price": number % 997}
                print(json.dumps(record), file=file)

    def train(self) -> Iterator[Event]:
        """One event for each family, which names all of its products."""
        for family in np.random.default_rng(1).permutation(len(self._families)).tolist():
            yield self._event(family, "{0} {1} {2}")

    def test(self, count: int) -> list[Event]:
        """Worded otherwise."""
        families = np.random.default_rng(2).choice(len(self._families), count, replace=False)
        return [self._event(family, "{1} {2} {0}") for family in families.tolist()]

    def _event(self, family: int, wording: str) -> Event:
        ids = [f"p{family * FAMILY + member}" for member in range(FAMILY)]
        return Event(wording.format(*self._families[family]), ids)
