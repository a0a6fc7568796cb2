"""`insights`: what shoppers searched for, and what came of it."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Annotated

import typer

from solar_stream import Difference, Figures, Store
from solar_stream_cli import options, output
from solar_stream_cli.groups import option_group
from solar_stream_cli.options import AsJson
from solar_stream_cli.queries import Opener, engine

_RATES = [">no match", ">click", ">cart", ">purchase"]


@option_group("open_engine", engine)
def insights(
    open_engine: Opener,
    since: Annotated[
        str | None, typer.Option(help="A day such as 2026-01-31, or an age such as 7d.")
    ] = None,
    until: Annotated[str | None, typer.Option(help="The last day. Default: today.")] = None,
    top: Annotated[int, typer.Option(help="How many queries to list.")] = 10,
    as_json: AsJson = False,
) -> None:
    """Show the top queries, those that fail, and how variants compare. Default: the last 30 days.

    Example: solar-stream insights --since 7d
    """
    start = options.moment("--since", since) if since else None
    end = options.moment("--until", until) if until else None
    with open_engine() as opened:
        found = opened.insights(since=start, until=end, top=top)
        behind = opened.status().events_lag if isinstance(opened, Store) else 0
    if behind:
        output.note(f"{output.count(behind, 'event')} must still be counted, by `train` or `up`.")
    if as_json:
        output.say_json(asdict(found))
        return
    output.say(f"From {found.since} to {found.until}, in UTC")
    if not found.overall.searches:
        output.note("There were no searches. They are counted from events and tracked searches.")
        return
    _table("all", [found.overall])
    _table("top queries", found.top_queries)
    _table("no match", found.no_match)
    _table("no click", found.no_click)
    _table("listings", found.listings)
    _table("variants", found.variants)
    if found.differences:
        output.say()
        headers = ["variant", "beside", "rate", ">difference", ">95% interval", "verdict"]
        output.table(headers, map(_compared, found.differences))
    if not found.overall.pages:
        output.note("There are no rates, as no event said what was shown.")


def _table(title: str, rows: Sequence[Figures]) -> None:
    if rows:
        output.say()
        output.table([title, ">searches", *_RATES], map(_row, rows))


def _row(each: Figures) -> list[str]:
    rates = each.no_match_rate, each.click_rate, each.cart_rate, each.purchase_rate
    return [each.name, f"{each.searches:,.0f}", *(f"{r:.1%}" if each.pages else "" for r in rates)]


def _compared(each: Difference) -> list[str]:
    verdict = "better" if each.low > 0 else "worse" if each.high < 0 else "not known"
    figures = f"{each.difference:+.1%}", f"{each.low:+.1%} to {each.high:+.1%}"
    return [each.variant, each.baseline, each.rate, *figures, verdict]
