"""Totals, facets, filters, sorting and pages, beside a naive reference, as a catalog changes."""

from collections import defaultdict

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from solar_stream import FacetValue, Range
from solar_stream.index import columns
from solar_stream.search.values import mirror
from solar_stream.util import hashing
from tests.support.shop import top

BRANDS, TAGS = ["Acme", "Bolt", "Crème", "dune"], ["new", "sale", "eco"]
PATHS = ["Food", "Food > Snacks", "Food > Snacks > Chips", "Food > Tea", "Home > Tea"]
SEED = {"brand": "Acme", "tags": ["new"], "price": 1, "fresh": True, "category": "x", "group": "g"}

fields = st.fixed_dictionaries(
    {},
    optional={
        "brand": st.sampled_from(BRANDS),
        "tags": st.lists(st.sampled_from(TAGS), max_size=3),
        "price": st.integers(0, 5) | st.lists(st.sampled_from([0.5, 2, 9]), max_size=2),
        "fresh": st.booleans(),
        "category": st.sampled_from(PATHS) | st.lists(st.sampled_from(PATHS), max_size=2),
        "group": st.sampled_from(["a", "A", "1.1", "1.10"]),
    },
)
titles = st.sampled_from(["Lamp", "Oak lamp", "Lamp shade", "Kettle"])
changes = st.lists(
    st.tuples(
        st.sampled_from(["add", "add", "update", "remove"]), st.integers(0, 24), titles, fields
    ),
    min_size=1,
    max_size=12,
)


def items(product, name):
    value = product.get(name, [])
    return value if isinstance(value, list) else [value]


def leaf(text, name, passes):
    return text, {name}, lambda product: any(map(passes, items(product, name)))


leaves = st.one_of(
    st.sampled_from(BRANDS).map(lambda b: leaf(f"brand:{b.upper()}", "brand", b.__eq__)),
    st.sampled_from(TAGS).map(lambda t: leaf(f"tags IN [{t}, old]", "tags", t.__eq__)),
    st.integers(0, 5).map(lambda n: leaf(f"price >= {n}", "price", lambda p: p >= n)),
    st.integers(0, 5).map(lambda n: leaf(f"price:1 TO {n}", "price", lambda p: 1 <= p <= n)),
    st.just(leaf("fresh = true", "fresh", bool)),
    st.sampled_from(["brand", "tags"]).map(lambda n: leaf(f"{n} EXISTS", n, lambda _: True)),
    st.sampled_from(PATHS).map(
        lambda c: leaf(f"category UNDER '{c}'", "category", lambda p: f"{p} >".startswith(f"{c} >"))
    ),
)


def negated(a):
    return f"NOT {a[0]}", a[1], lambda product: not a[2](product)


def either(a, b, c):
    text = f"({a[0]} OR {b[0]} and {c[0]})"
    return text, a[1] | b[1] | c[1], lambda p: a[2](p) or (b[2](p) and c[2](p))


conditions = st.lists(
    st.recursive(leaves, lambda x: x.map(negated) | st.builds(either, x, x, x), max_leaves=3),
    max_size=2,
)
sorts = st.lists(
    st.tuples(st.sampled_from(["price", "brand", "title"]), st.sampled_from(["asc", "desc"])),
    max_size=2,
)


def facet_values(product, name):
    if name != "category":
        return set(items(product, name))
    paths = (each.split(" > ") for each in items(product, name))
    return {" > ".join(path[: n + 1]) for path in paths for n in range(len(path))}


def in_order(products, sort):
    found = sorted(products, key=lambda product: hashing.key(product["id"]))
    for name, way in reversed(sort):
        pick = max if way == "desc" else min

        def key(product, name=name, pick=pick):
            return pick(v.lower() if isinstance(v, str) else v for v in items(product, name))

        having = sorted((p for p in found if items(p, name)), key=key, reverse=way == "desc")
        found = having + [product for product in found if not items(product, name)]
    return found


def test_it_agrees_with_a_naive_reference(store, monkeypatch):
    for module in (columns, mirror):
        monkeypatch.setattr(module, "PAGE", 4)
    store.add_products([{"id": "seed", **SEED}])
    store.remove_products(["seed"])
    catalog = {}

    @settings(max_examples=100, suppress_health_check=list(HealthCheck))
    @given(changes, conditions, sorts, st.booleans(), st.booleans(), st.integers(1, 5))
    def check(changes, conditions, sort, browsing, grouped, k):
        for action, number, title, values in changes:
            if action == "remove":
                store.remove_products([id_ := str(number)])
                catalog.pop(id_, None)
            elif action == "update" and (id_ := str(number)) in catalog:
                store.update_products([{"id": id_, **values}])
                catalog[id_] |= values
            else:
                catalog[str(number)] = {"id": str(number), "title": title, **values}
                store.add_products([catalog[str(number)]])

        def unit(product):
            return ("group", product["group"]) if grouped and "group" in product else product["id"]

        def passing(ignored=None):
            tests = [passes for _, names, passes in conditions if names != {ignored}]
            found = [p for p in catalog.values() if browsing or "lamp" in p["title"].lower()]
            return [p for p in found if all(passes(p) for passes in tests)]

        def ask(**more):
            options = {"where": " AND ".join(text for text, _, _ in conditions), **more}
            options |= {"sort": [":".join(each) for each in sort], "group_by": "group" * grouped}
            return (
                store.browse(k, **options)
                if browsing
                else store.search("lamp", k, strict=True, **options)
            )

        result = ask(facets=["brand", "tags", "price", "fresh", "category"])
        units = {unit(product) for product in passing()}
        assert result.total == len(units)
        for name, found in result.facets.items():
            having = defaultdict(set)
            for product in passing(ignored=name):
                for value in facet_values(product, name):
                    having[value].add(unit(product))
            assert set(found) == {FacetValue(value, len(own)) for value, own in having.items()}
            assert [each.count for each in found] == sorted(map(len, having.values()), reverse=True)
            if name == "price":
                expected = Range(gte=min(having), lte=max(having)) if having else None
                assert result.ranges.get(name) == expected

        numbered = [id_ for n in range(0, len(units) + k, k) for id_ in top(ask(offset=n))]
        by_token = top(result)
        while result.next_page_token:
            by_token += top(result := ask(page_token=result.next_page_token))
        for ids in (numbered, by_token):
            assert sorted(map(str, (unit(catalog[id_]) for id_ in ids))) == sorted(map(str, units))
            if sort or browsing:
                firsts = {}
                for product in in_order(passing(), sort):
                    firsts.setdefault(unit(product), product["id"])
                assert ids == list(firsts.values())

    check()
    assert store.verify() == []


def test_a_facet_of_odd_values(store):
    sizes = ["XL", " xl ", 1e20, True, "007", 7.0, "7", "ＸＬ", ""]
    store.add_products({"id": n, "size": s, "more": [{"size": s}]} for n, s in enumerate(sizes))
    for name in ("size", "more.size"):
        found = store.browse(facets=[name], sort=name).facets[name]
        assert [(each.value, each.count) for each in found[1:]] == [
            ("7", 2),
            ("007", 1),
            ("1e+20", 1),
            ("True", 1),
        ]
        assert store.browse(where=f"{name}:{found[0].value}").total == found[0].count == 3
        assert store.browse(facets=[name], facet_query="X").facets[name] == found[:1]


def test_numbered_pages_of_a_long_search_hold_each_match_once(trained):
    trained.add_products(
        {"id": n, "title": f"Red shoes {'and more ' * (n % 31)}"} for n in range(400)
    )
    pages = [trained.search("red shoes", 30, strict=True, offset=n) for n in range(0, 450, 30)]
    ids = [id_ for page in pages for id_ in top(page)]
    assert len(ids) == len(set(ids)) == pages[0].total >= 400
