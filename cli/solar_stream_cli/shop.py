"""A made-up outdoor shop and its shoppers, drawn from a seed."""

import random
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from solar_stream import Event, Product, Store
from solar_stream.records import Action

if TYPE_CHECKING:
    from solar_stream.client import Client

# What the catalog calls each kind of product, its usual price, and what shoppers call it.
_KINDS = {
    "Trail Runner": (95, ["running shoes", "sneakers", "trainers", "jogging shoes"]),
    "Hiking Boot": (150, ["walking boots", "trekking shoes", "mountain boots"]),
    "Storm Shell": (130, ["rain jacket", "raincoat", "waterproof coat", "anorak"]),
    "Down Parka": (220, ["winter coat", "puffer", "warm jacket"]),
    "Fleece Pullover": (55, ["sweater", "jumper", "mid layer"]),
    "Merino Beanie": (25, ["wool hat", "winter hat", "ski cap"]),
    "Daypack 22L": (70, ["backpack", "rucksack", "school bag", "hiking bag"]),
    "Dome Tent": (260, ["camping shelter", "two person tent", "festival tent"]),
    "Mummy Bag": (140, ["sleeping bag", "sleep sack", "camp bedding"]),
    "Vacuum Flask": (30, ["thermos", "water bottle", "coffee bottle"]),
    "Headlamp": (35, ["head torch", "flashlight", "night running light"]),
    "Canister Stove": (60, ["camping cooker", "gas burner", "portable cooker"]),
}
_AISLES = {
    "Footwear": ("Trail Runner", "Hiking Boot"),
    "Clothing": ("Storm Shell", "Down Parka", "Fleece Pullover", "Merino Beanie"),
    "Camping": ("Dome Tent", "Mummy Bag", "Canister Stove"),
    "On the trail": ("Daypack 22L", "Vacuum Flask", "Headlamp"),
}
_COLOURS = {"Crimson": "red", "Cobalt": "blue", "Moss": "green", "Onyx": "black", "Amber": "yellow"}
_BRANDS = ["Aldervale", "Brackwyn", "Corrafell", "Dunmarrow", "Eskerly", "Fenhollow"]
_SHOPPERS = 2_000
_ACTIONS: dict[Action | None, float] = {None: 0.35, "click": 0.45, "cart": 0.13, "purchase": 0.07}


@dataclass(frozen=True)
class _Stocked:
    product: Product
    kind: str
    colour: str
    brand: str


class Shop:
    """The demo's catalog, and a source of simulated searches in it."""

    def __init__(self, seed: int) -> None:
        self._random = rng = random.Random(seed)
        self._stock: list[_Stocked] = []
        for kind, (price, _) in _KINDS.items():
            for brand in _BRANDS:
                for colour in rng.sample(list(_COLOURS), 4):
                    fields = {"brand": brand, "price": round(price * rng.uniform(0.7, 1.4)) - 0.1}
                    id_ = f"SKU-{1001 + len(self._stock)}"
                    product = Product(id_, f"{brand} {kind}, {colour}", fields)
                    self._stock.append(_Stocked(product, kind, colour, brand))
        rng.shuffle(self._stock)
        self._popularity = [1 / (rank + 20) for rank in range(len(self._stock))]

    @property
    def products(self) -> list[Product]:
        return [item.product for item in self._stock]

    @property
    def shelved(self) -> list[Product]:
        """The products, with more fields for a storefront to filter by."""
        aisles = {kind: aisle for aisle, kinds in _AISLES.items() for kind in kinds}

        def with_more(item: _Stocked) -> Product:
            fields, usual = item.product.fields, _KINDS[item.kind][0]
            more = {"category": f"{aisles[item.kind]} > {item.kind}", "colour": item.colour}
            return replace(
                item.product, fields={**fields, **more, "sale": fields["price"] < 0.85 * usual}
            )

        return list(map(with_more, self._stock))

    def clicks(self, count: int) -> list[Event]:
        """Simulate clicks. Each shopper wants one product, describes it in their own words, and
        clicks it."""
        return [Event(query, suitable[:1]) for query, suitable in self._visits(count)]

    def judgments(self, count: int) -> list[Event]:
        """Simulate more shoppers' queries, each with every product that would suit it."""
        return [Event(query, suitable) for query, suitable in self._visits(count)]

    def visit(self, engine: "Store | Client", count: int) -> None:
        """Simulate tracked searches. Most shoppers choose the first hit that suits them."""
        rng, events = self._random, []
        for query, suitable in self._visits(count):
            user = f"shopper {rng.randrange(_SHOPPERS)}"
            page = engine.search(query, fields=(), track=True, user=user)
            chosen = [hit.id for hit in page.hits if hit.id in suitable][:1]
            (action,) = rng.choices([*_ACTIONS], [*_ACTIONS.values()])
            if chosen and action:
                events.append(Event("", chosen, search_id=page.search_id, user=user, action=action))
        engine.add_events(events)

    def _visits(self, count: int) -> list[tuple[str, Sequence[str]]]:
        return list(map(self._visit, self._random.choices(self._stock, self._popularity, k=count)))

    def _visit(self, wanted: _Stocked) -> tuple[str, Sequence[str]]:
        rng = self._random
        by_brand, by_colour = rng.random() < 0.5, rng.random() < 0.6
        name = rng.choice([*_KINDS[wanted.kind][1], wanted.kind.lower()])
        words = [wanted.brand.lower()] * by_brand + [_COLOURS[wanted.colour]] * by_colour + [name]
        query = " ".join(words)
        if rng.random() < 0.1:
            typo = rng.randrange(len(query))
            query = query[:typo] + query[typo + 1 :]
        others = [
            item.product.id
            for item in self._stock
            if item.kind == wanted.kind
            and item is not wanted
            and (not by_brand or item.brand == wanted.brand)
            and (not by_colour or item.colour == wanted.colour)
        ]
        return query, [wanted.product.id, *others]
