"""Whether learning can be trusted: learning curves, a closed loop with simulated shoppers, and what
stray clicks, bots and floods can do."""

import shutil
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import accumulate
from pathlib import Path
from random import Random
from statistics import fmean

from benchmarks import data
from benchmarks.data import DataSet
from benchmarks.shoppers import SHOPPERS, Shopper
from solar_stream import Event, Store
from solar_stream.node import Node, identity, sync

_SIZES = (10, 30, 100, 300, 1_000, 3_000, 10_000, 30_000)
_TOP, _NEXT, _USERS = 100, 600, 20_000
_COUNTED_EVERY, _TRAINED_EVERY = 250, 10_000
_TRIED = 600


@contextmanager
def _copy(path: Path) -> Iterator[Store]:
    with tempfile.TemporaryDirectory() as folder:
        identity.stamp(shutil.copytree(path, Path(folder) / "store"))
        with Store(Path(folder) / "store") as store:
            yield store


def _ndcg(store: Store, events: Sequence[Event]) -> float:
    return data.measure("nDCG@10", data.ranked(store, events), events)


def curve(name: str, found: DataSet, seeds: int, most: int) -> None:
    """Each point is a new store that has learnt a random sample of the training events."""
    sizes = [size for size in _SIZES if size < min(len(found.train), most + 1)]
    sizes += [len(found.train)] * (len(found.train) <= most)
    with data.scratch(found.products) as (empty, path):
        data.row(name, 0, floor := _ndcg(empty, found.test), "", "")
        for size in sizes:
            scores = []
            for seed in range(seeds):
                with _copy(path) as store:
                    store.add_events(Random(seed).sample(found.train, size))
                    store.train()
                    scores.append(_ndcg(store, found.test))
            data.row(name, f"{size:,}", fmean(scores), min(scores), f"{min(scores) - floor:+.3f}")


def loop(found: DataSet, shopper: Shopper, searches: int, mode: str, seed: int) -> list[float]:
    """We rank, the shopper clicks, and we learn. Return the nDCG@10 of each group of queries at the
    end, and the mean of the pages that were shown on the way.

    The `mode` is "tracked", "no exploration", "clicks only" or "no learning".
    """
    rng, judged = Random(seed), Random(seed).sample(found.train, len(found.train))
    zipf = list(accumulate(1 / rank for rank in range(1, len(judged) + 1)))
    drawn = rng.choices(range(len(judged)), cum_weights=zipf, k=searches)
    settings = {"search.exploration": 0} if mode == "no exploration" else {}
    pages, events = [], list[Event]()
    with data.scratch(found.products, settings) as (store, path), Node(path) as node:
        for count, rank in enumerate(drawn if mode != "no learning" else (), 1):
            truth, user = judged[rank], f"user {rng.randrange(_USERS)}"
            tracking = {} if mode == "clicks only" else {"track": True, "user": user}
            result = store.search(truth.query, fields=(), **tracking)
            pages.append(page := [hit.id for hit in result.hits])
            for place in shopper([id_ in truth.products for id_ in page], rng):
                if tracking:
                    events.append(Event("", [page[place]], search_id=result.search_id))
                else:
                    events.append(Event(truth.query, [page[place]]))
            if count % _COUNTED_EVERY == 0 or count == searches:
                store.add_events(events)
                events.clear()
                train = count % _TRAINED_EVERY == 0 or count == searches
                store.train() if train else sync.count_clicks(node)
        truths = [judged[rank] for rank in drawn]
        tail = [judged[rank] for rank in sorted(set(drawn)) if rank >= _NEXT]
        groups = judged[:_TOP], judged[_TOP:_NEXT], tail, found.test
        if not pages:
            unlearnt = data.ranked(store, judged)
            pages = [unlearnt[rank] for rank in drawn]
        return [*(_ndcg(store, each) for each in groups), data.measure("nDCG@10", pages, truths)]


def guards(found: DataSet) -> None:
    """On a store that has learnt all the training events."""
    rng, ids = Random(0), [product.id for product in found.products]
    tried = found.test[:_TRIED]
    with data.scratch(found.products) as (trained, path):
        trained.add_events(found.train)
        trained.train()
        calm = data.ranked(trained, found.test)
        before = calm[:_TRIED]

        clicks = Counter(id_ for event in found.train for id_ in event.products)
        titles = {product.id: product.title for product in found.products}
        popular = [titles[id_] for id_, _ in clicks.most_common(100)]
        first = (trained.search(title, 1).hits[0].title == title for title in popular)
        data.row("The 100 most-clicked products, first for their own title", fmean(first))

        def taught(events: Sequence[Event], asked: Sequence[Event]) -> list[list[str]]:
            with _copy(path) as store:
                store.add_events(events)
                store.train()
                return data.ranked(store, asked)

        for name, pools, paged in (
            ("anywhere", [ids] * len(tried), False),
            ("a page that the event gives", before, True),
            ("a page that the event does not give", before, False),
        ):
            strays = [
                Event(event.query, [rng.choice(wrong)], shown=page if paged else None)
                for event, page, pool in zip(tried, before, pools, strict=True)
                if (wrong := sorted({*pool[:2_000]} - {*event.products, *page[:3]}))
            ]
            after = zip(strays, taught(strays, strays), strict=True)
            out = fmean(stray.products[0] not in page[:3] for stray, page in after)
            data.row(f"A stray click on a product from {name}, out of the top 3", out)

        for name, user in (("no user", None), ("one user", "bot"), ("a new user each", "bot {}")):
            film, queries = rng.choice(ids), rng.sample(found.train, 1_000)
            flood = [
                Event(event.query, [film], **({"user": user.format(n)} if user else {}))
                for n, event in enumerate(queries)
            ]
            after = taught(flood, found.test)
            changed = fmean(a[:1] != b[:1] for a, b in zip(after, calm, strict=True))
            data.row(f"First hits changed by one film under 1,000 queries, {name}", changed)


def main() -> None:
    parser = data.parser(__doc__)
    parser.add_argument("--parts", nargs="+", default=["curves", "loop", "guards"])
    parser.add_argument("--sets", nargs="+", default=["aisles", "movies", "packages", "beauty"])
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--most", type=int, default=10**9, help="events in a learning curve")
    parser.add_argument("--searches", type=int, default=100_000)
    parser.add_argument("--shoppers", nargs="+", default=list(SHOPPERS))
    parser.add_argument("--modes", nargs="+", default=["no learning", "no exploration", "tracked"])
    parser.add_argument("--validate", action="store_true", help="test on a slice of train, to tune")
    arguments = parser.parse_args()

    def load(name: str) -> DataSet:
        found = data.load(arguments.data / name)
        cut = min(2_000, len(found.train) // 3)
        held = replace(found, train=found.train[cut:], test=found.train[:cut])
        return held if arguments.validate else found

    if "curves" in arguments.parts:
        data.header("Set", "Events", "nDCG@10", "Worst seed", "Worst, less no events")
        for name in arguments.sets:
            curve(name, load(name), arguments.seeds, arguments.most)
    if "loop" in arguments.parts:
        data.header("Shopper", "Mode", "Top 100", "Next 500", "Tail", "Unseen", "Pages shown")
        found, seed = load("movies"), int(arguments.validate)
        for name in arguments.shoppers:
            for mode in arguments.modes:
                data.row(name, mode, *loop(found, SHOPPERS[name], arguments.searches, mode, seed))
    if "guards" in arguments.parts:
        data.header("On movies", "Share")
        guards(load("movies"))


if __name__ == "__main__":
    main()
