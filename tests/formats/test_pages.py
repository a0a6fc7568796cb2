"""Click logs that say what was shown, to whom, and what they did."""

import pytest

from solar_stream import Event, InputError
from solar_stream.formats.joining import NO_PAGE, NO_QUERY
from solar_stream.records import ACTIONS
from tests.support.analytics import NOON, lines
from tests.support.sheets import parquet, workbook

TRACKED = "43b15df305339e827f0ac0bdc5ebcaa7"


def searches(events):
    """As the index merges them: each search's query, user, page, and products' actions."""
    found = {}
    for event in events:
        search = found.setdefault(event.search_id or object(), [event.query, event.user, None, {}])
        assert search[:2] == [event.query, event.user]
        if event.shown is not None:
            assert search[2] is None
            search[2] = "".join(event.shown)
        search[3] |= dict.fromkeys(event.products, event.action)
    return list(map(tuple, found.values()))


def ubi(action, product, ordinal=None, **more):
    attributes = {"object": {"object_id": product}, "position": {"ordinal": ordinal}}
    return {"action_name": action, "query_id": "1", "event_attributes": attributes} | more


UBI_QUERY = {"query_id": "1", "user_query": "tea", "client_id": "ann"}
UBI_CART = ubi("add_to_cart", "b", 2, client_id="ann", user_id="customer 5")
RANKING = {"event": "ranking", "id": "1", "timestamp": NOON, "session": "ann"}
RANKING |= {"fields": [{"name": "query", "value": "tea"}], "items": [{"id": i} for i in "abc"]}
INTERACTION = {"event": "interaction", "id": "2", "timestamp": NOON, "session": "ann"}
INTERACTION |= {"ranking": "1", "type": "cart", "item": "b"}
VISITS = {
    "ours": ["query,shown,products,action,user\ntea,a|b|c,b,cart,ann"],
    "ours, apart": [
        'search_id,query,shown,products,action,user\n1,tea,"a,b,c",,,ann\n1,,,b,cart,',
    ],
    "in two wordings": [
        "query_id,query,shown,sku,action,user\n1,tea,a|b|c,,search,ann\n1,Tea\xa0,,b,cart,ann"
    ],
    "ours in a workbook": [
        workbook(
            [["Query", "Shown", "SKU", "Action", "User"], ["tea", "a;b;c", "b", "cart", "ann"]]
        )
    ],
    "hits": [lines([UBI_QUERY | {"query_response_hit_ids": list("abc")}]), lines([UBI_CART])],
    "objects": [
        lines([UBI_CART, ubi("impression", "c", 1)]),
        lines([UBI_QUERY | {"query_response_object_ids": list("abc")}]),
    ],
    "a response apart": [
        lines([{"query_id": "1", "query_response_hit_ids": list("abc")}, UBI_QUERY, UBI_CART])
    ],
    "impressions": [
        lines([UBI_CART, *(ubi("impression", i, "abc".index(i) + 1) for i in "cabb"), UBI_QUERY])
    ],
    "metarank": [lines([INTERACTION, RANKING])],
    "metarank in a table": [
        parquet(**{k: [RANKING.get(k), INTERACTION.get(k)] for k in RANKING | INTERACTION})
    ],
    "flags": [
        "search_id,query,sku,position,clicked,add_to_cart,customer_id\n"
        "1,tea,a,0,0,0,ann\n1,tea,c,2,no,0,ann\n1,tea,b,1,1,1,ann"
    ],
    "actions": [
        "query_id,query,sku,rank,event,visitor_id\n"
        "1,tea,a,1,impression,ann\n1,tea,b,2,Add to cart,ann\n1,tea,c,3,,ann\n1,tea,e,5,shown,ann"
    ],
    "two tables": [
        "search_id,product_id,action\n1,b,add_to_cart",
        "search_id,query,results,user_pseudo_id\n1,tea,\"['a', 'b', 'c']\",ann",
    ],
}


@pytest.mark.parametrize("name", VISITS)
def test_every_form_gives_the_same_search(read, name):
    assert searches(read(*VISITS[name])[0]) == [("tea", "ann", "abc", {"b": "cart"})]


def test_our_own_records_come_back_as_they_are(read):
    events = [
        Event("tea", ["b"], shown=["a", "b"], action="cart", weight=2, user="u", variant="new"),
        Event("tea", shown=["a"], search_id="1", time=NOON, source="web", seq=4),
        Event("cups", shown=[], search_id="2"),
        Event("tea", ["a"], search_id="from an earlier import"),
        Event(products=["a"], search_id="tracked", action="purchase", source="web", seq=5),
    ]
    assert read(lines(event.to_record() for event in events)) == (events, {})
    tracked = f"search_id,sku\n{TRACKED},a\n17,b"
    assert read(tracked) == ([Event(products=["a"], search_id=TRACKED)], {NO_QUERY: 1})


def test_an_id_that_is_used_again_is_another_search(read):
    def day(number, user=""):
        time = NOON + number * 2 * 86_400
        return (
            f"search_id,query,hits,sku,time,user_id\n1,tea,a|b,,{time},{user}\n1,,,b,{time},{user}"
        )

    together = read(day(0), day(1))[0]
    assert searches(together) == [("tea", None, "ab", {"b": "click"})] * 2
    assert read(day(0))[0] + read(day(1))[0] == together
    assert len(searches(read(day(0, "ann"), day(0, "bob"))[0])) == 2
    untimed = [f"search_id,query,hits,sku\n1,{query},a|b,\n1,,,a" for query in ("tea", "cups")]
    assert [e.query for e in read(*untimed)[0]] == ["tea", "tea", "cups", "cups"]
    ours = [Event(query, shown=["a"], search_id="1").to_record() for query in ("tea", "cups")]
    assert len(searches(read(lines(ours))[0])) == 2


@pytest.mark.parametrize(
    "content",
    [
        "search_id,query,sku,position\n1,tea,a,1",
        "search_id,query,sku,position,clicked\n1,tea,a,1,1",
        "search_id,query,sku,position,clicked\n1,tea,a,11,1\n1,tea,b,12,0",
        "query_id,query,sku,position,clicks\n1,tea,a,1,1\n1,tea,b,2,0",
        "search_id,query,sku,position,impressions,clicks,client_id\n1,tea,a,1,9,1,x\n1,tea,b,2,9,0,x",
        'query,sku,results,hits\ntea,a,"1,200",7',
        "query,sku,shown,clicks\ntea,a,40,1",
        '{"query": "tea", "sku": "a", "hits": 12, "user": {"bot": false}, "variant": {"id": 1}}',
        "query,sku,variant,variant_id\ntea,a,Green / 500 g,7",
    ],
    ids=lambda _: "",
)
def test_what_only_looks_like_a_page_a_user_or_an_arm(read, content):
    assert read(content)[0] == [Event("tea", ["a"])]


def test_a_page_is_filtered_and_what_makes_none_is_reported(read):
    log = (
        "search_id,query,sku,position,clicked,site\n1,tea,a,1,0,de\n2,cup,a,1,0,fr\n3,pot,a,9,0,de"
    )
    events, left_out = read(log, where=["site=de"])
    assert (searches(events), left_out[NO_PAGE]) == ([("tea", None, "a", {})], 1)
    events, _ = read("query,results,clicked\ntea,a|b|c,a|c\ntea,a,")
    assert searches(events) == [
        ("tea", None, "abc", {"a": "click", "c": "click"}),
        ("tea", None, "a", {}),
    ]


def test_a_placeholder_is_no_user(read):
    nobody = ["", "0", "Guest", "anonymous", "null", "(not set)", "-1", "0000-0000", "1.2E+17"]
    log = "query,sku,user_id,session_id\n" + "".join(f"tea,a,{user},\n" for user in nobody)
    events, _ = read(log + "tea,a,guest,s1\ntea,a,17.0,s2")
    assert [event.user for event in events] == [None] * len(nobody) + ["s1", "17"]
    events, _ = read("query_id,query,sku,user_id\n1,tea,a,ann\n1,tea,a,guest")
    assert [event.user for event in events] == ["ann", None]
    own = [{"query": "tea", "products": ["a"], "user": u} for u in ("guest", 0, {"id": 17})]
    assert [event.user for event in read(lines(own))[0]] == [None, None, "17"]


def test_columns_can_be_named_or_ruled_out(read):
    log = "query,sku,who,user_id,variant,list\ntea,a,ann,shop,blue,a"
    named = {"user": "who", "variant": "variant", "shown": "list"}
    assert read(log, columns=named)[0] == [
        Event("tea", ["a"], user="ann", variant="blue", shown=["a"])
    ]
    assert read(log, columns={"user": ""})[0] == [Event("tea", ["a"])]
    for header, arm in (("variant", "B"), ("ab_group", "blue"), ("variant,experiment", "blue,x")):
        assert read(f"query,sku,{header}\ntea,a,{arm}")[0][0].variant == arm.split(",")[0]


def test_an_action_is_worth_what_its_weight_says(read):
    log = "query,sku,action,count\ntea,a,purchase,2\ntea,a,add_to_cart,1"
    events, _ = read(log, weights={"purchase": 8})
    assert [(e.action, e.weight * ACTIONS[e.action]) for e in events] == [
        ("purchase", 16),
        ("cart", 3),
    ]
    for name, action in (("carts", "cart"), ("add_to_cart", "cart"), ("orders", "purchase")):
        report = f"query,sku,impressions,{name}\ntea,a,90,2\ntea,b,80,0"
        assert read(report)[0] == [Event("tea", ["a"], weight=2, action=action)]


@pytest.mark.parametrize(
    ("content", "columns", "cause"),
    [
        ('{"query": "tea", "shown": 3}', {}, "line 1: 'shown' must list the products shown"),
        ('{"query": "tea", "products": ["a"], "user": [1]}', {}, "the user must be text"),
        ("query,sku\ntea,a", {"user": "who"}, "no row has anything at 'who', for the user"),
        ("query,sku\ntea,a", {"users": "sku"}, "no 'users', only .*user"),
        ("search_id,query,sku,clicked,n\n1,tea,a,0,1.5", {"position": "n"}, "line 2: a position"),
    ],
    ids=lambda _: "",
)
def test_a_bad_value_is_named(read, content, columns, cause):
    with pytest.raises(InputError, match=cause):
        read(content, columns=columns)


@pytest.mark.parametrize("action", ["impression", "click"])
def test_a_query_id_that_is_not_unicode_is_refused_by_its_line(read, action):
    with pytest.raises(InputError, match=r"line 2.*not valid Unicode"):
        read(lines([UBI_QUERY, ubi(action, "a", 1, query_id="\ud800")]))
