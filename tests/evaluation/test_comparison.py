import json

import numpy as np
import pytest

from solar_stream import Event, Product
from solar_stream.evaluation import comparison
from tests.support import shop

NOON = 1_769_860_800


def test_scores_are_weighted_by_clicks_and_paired_on_the_queries_that_both_had():
    events = [Event("Tea", ["a"], weight=3), Event("tea!", ["b"]), Event("cup", ["c"], weight=4)]
    judged = comparison.by_query(events, lambda query: query == "cup")
    tea, cup = judged
    rankings = {"solar-stream": {tea: ["b", "a"], cup: []}, "other": {tea: ["a"]}}
    engines, regressions = comparison.side_by_side(judged, rankings, [1], "P@1")
    ours, other = engines["solar-stream"], engines["other"]
    assert (ours["all"].metrics["P@1"], ours["all"].empty_rate) == (1 / 8, 0.5)
    assert (ours["seen"].queries, ours["unseen"].metrics["P@1"]) == (1, 0.25)
    assert (list(other), other["all"].our_lead, other["all"].interval) == (
        ["all", "unseen"],
        -0.5,
        None,
    )
    assert regressions == {
        "other": [comparison.Regression("Tea", 4, 0.25, 0.75, ["a", "b"], ["b", "a"], ["a"])]
    }


def test_the_interval_agrees_with_the_normal_one():
    leads = np.random.default_rng(1).normal(0.1, 0.3, 900)
    half = 1.96 * leads.std() / 30
    expected = leads.mean() - half, leads.mean() + half
    assert comparison.interval(leads, np.ones(900)) == pytest.approx(expected, abs=0.15 * half)


@pytest.fixture
def log(store, tmp_path):
    """After noon come 40 queries that were seen, 40 reworded, and one that is wholly new."""
    store.add_products([*shop.PRODUCTS, Product("x", "<script>alert(1)</script>")])
    rows = [(NOON - 1 - n, e.query, *e.products) for n, e in enumerate(shop.EVENTS)]
    rows += [(NOON, f"{q}{more}", id_) for q, id_ in shop.ANSWERS.items() for more in ("", " new")]
    rows += [(NOON, "<i>zzz", "x")] * 5 + [(NOON, "tea", "unknown")]
    file = tmp_path / "log.csv"
    file.write_text("time,query,sku\n" + "".join("{},{},{}\n".format(*row) for row in rows))
    return file


@pytest.mark.slow
def test_a_split_trains_a_scratch_store_on_the_past_alone(cli, store, log, tmp_path):
    (theirs := tmp_path / "theirs.csv").write_text(
        "query,rank,sku\n<I>zzz,2,sh0\n<i>zzz,1,x\nred shoes,1,sh1\nred shoes,2,sh0\n"
    )
    pages = [Event("red shoes", shown=["sh1", "sh0"], time=time) for time in (NOON - 1, NOON)]
    pages = shop.write_lines(tmp_path / "pages.jsonl", pages)
    before, report = store.status(), tmp_path / "report.html"
    flags = ["--split-time", "2026-01-31T12:00Z", "--baseline", theirs, "--report", report]
    done = cli.run("evaluate", log, pages, *flags, "--json")
    assert "only 2 of the 81 test queries" in done.stderr
    assert store.status() == before
    found = json.loads(done.stdout)
    assert [found[f"{kind}_events"] for kind in ("training", "test", "unknown")] == [121, 85, 1]
    ours, bm25, other = found["engines"].values()
    assert (ours["seen"]["queries"], ours["unseen"]["queries"]) == (40, 41)
    assert (ours["seen"]["metrics"]["P@1"], bm25["seen"]["metrics"]["P@1"]) == (1, 0)
    assert 0.5 < bm25["all"]["interval"][0] < bm25["all"]["our_lead"] < bm25["all"]["interval"][1]
    assert other["all"]["metrics"]["P@1"] == pytest.approx(5 / 6)
    (worst,) = found["regressions"][str(theirs)]
    assert (worst["query"], worst["ours"], worst["theirs"]) == ("<i>zzz", 0, 1)
    page = report.read_text()
    assert ("&lt;i&gt;zzz" in page, "&lt;script&gt;" in page, "<h3>The 2 " in page) == (
        True,
        True,
        True,
    )
    assert not any(text in page for text in ("<script", "<i>", "src=", "href=", "url("))


@pytest.mark.slow
def test_it_warns_of_events_that_were_learnt_and_takes_its_own_output_as_a_baseline(
    cli, trained, tmp_path
):
    old = shop.write_lines(tmp_path / "old.jsonl", shop.EVENTS[:9])
    new = shop.write_lines(tmp_path / "new.jsonl", [Event("red shoes", ["sh0"])] * 3)
    assert "learnt 9 of the 9" in cli.run("evaluate", old).stderr
    done = cli.run("evaluate", new)
    assert ("learnt" in done.stderr, "Test events: 3," in done.stdout) == (False, True)
    (hits := tmp_path / "hits").write_text(cli.run("search", "--from", old, "--json").stdout)
    done = cli.run("evaluate", old, "--baseline", hits)
    assert "learnt 9 of the 9" in done.stderr
    assert "+0.000 to +0.000" in done.stdout


@pytest.mark.slow
def test_mistakes(cli, log, tmp_path):
    def said(*arguments):
        return cli.run("evaluate", *arguments, code=2).stderr

    assert "from 2026-01-31T11:58:00Z to 2026-01-31T12:00:00Z" in said(
        log, "--split-time=1999-01-01"
    )
    timeless = shop.write_lines(tmp_path / "events.jsonl", shop.EVENTS)
    assert "line 1: --split-time needs" in said(timeless, "--split-time", NOON)
    assert "--report takes an .html" in said(log, "--report", log)
    (tmp_path / "other.csv").write_text("query,sku\nunasked,sh0")
    assert "none of the test's queries" in said(log, "--baseline", tmp_path / "other.csv")
    (tmp_path / "other.csv").write_text("query,sku\nred shoes,gid/sh0")
    assert "not ids or SKUs" in said(log, "--baseline", tmp_path / "other.csv")
