"""A file that an earlier release imported does not count again."""

import pytest

from solar_stream import Event
from tests.support.analytics import NOON, lines


def actions(count):
    rows = (f"tea {n},a,u{n},{('click', 'purchase')[n % 2]},{NOON + n}\n" for n in range(count))
    return ["query,sku,user_id,action,time\n" + "".join(rows)]


def report(count):
    rows = (f"tea {n},a,90,{n % 3},1,{n % 2}\n" for n in range(count))
    return ["query,sku,impressions,clicks,add_to_cart,purchases\n" + "".join(rows)]


def impressions(count):
    rows = (f"{n},tea {n},p{k},{k},{int(k == 2)}\n" for n in range(count) for k in (1, 2, 3))
    return ["search_id,query,sku,position,clicked\n" + "".join(rows)]


def ubi(count):
    about = [{"query_id": f"q{n}", "client_id": "c", "timestamp": NOON + n} for n in range(count)]
    cart = {"action_name": "add_to_cart", "event_attributes": {"object": {"object_id": "a"}}}
    page = {"user_query": "tea", "query_response_hit_ids": ["a", "b"]}
    return [lines(each | page for each in about), lines(each | cart for each in about[::2])]


def ours(count):
    return [lines({"query": f"tea {n}", "products": ["a"], "user": "u"} for n in range(count))]


RELEASED = {
    actions: "file:24:f685bddd4b73189f:00461f8510dc536314e6a99218e20813",
    report: "file:20:5391212f342694b9:",
    impressions: "file:24:35d12e535b463008:",
    ubi: "file:12:1a69f33fa0b99818:3bf3b71d3e8037fe5046bc0d6142a88b",
    ours: "file:24:02c8c2a411d7fbe8:",
}
"""The source name that format 1 gave each log of 24 searches. These are never recorded again."""


def imported(store, folder, contents, **options):
    files = [folder / f"{number}.log" for number in range(len(contents))]
    for file, content in zip(files, contents, strict=True):
        file.write_text(content)
    before, done = store.status().events, store.import_events(files, **options)
    assert store.status().events - before == done.records - done.repeated
    return done.records - done.repeated


def as_format_1(store, name, count=None):
    count = count or int(name.split(":")[1])
    store.add_events(Event("tea", ["a"], source=name, seq=seq) for seq in range(count))


@pytest.mark.parametrize(
    ("log", "added"), [(actions, 2), (report, 4), (impressions, 2), (ubi, 4), (ours, 2)]
)
def test_only_what_was_appended_since_is_imported(store, tmp_path, log, added):
    as_format_1(store, RELEASED[log])
    assert [imported(store, tmp_path, log(n)) for n in (24, 26, 26)] == [0, added, 0]


def test_a_page_after_the_last_click_is_not_new(store, tmp_path):
    as_format_1(store, RELEASED[ours])
    page, click = {"query": "tea", "shown": ["a"]}, {"search_id": "tracked", "products": ["a"]}
    assert imported(store, tmp_path, [ours(24)[0] + lines([page])]) == 0
    assert imported(store, tmp_path, [ours(24)[0] + lines([page, click])]) == 2


def test_an_import_that_was_interrupted_is_finished(store, tmp_path):
    as_format_1(store, RELEASED[actions], 20)
    assert [imported(store, tmp_path, actions(24)) for _ in range(2)] == [4, 0]


def test_pages_are_imported_once_unless_asked_again(store, tmp_path):
    cut = [impressions(24)[0].removesuffix("23,tea 23,p3,3,0\n")]
    assert imported(store, tmp_path, cut) == 48
    assert imported(store, tmp_path, impressions(25)) == 2
    assert imported(store, tmp_path, impressions(25), again=True) == 50
