"""Prints the result of a search."""

import json
from dataclasses import asdict

from solar_stream import SearchOptions, SearchResult
from solar_stream.errors import shown
from solar_stream_cli import output


def show(result: SearchResult, page: SearchOptions, as_json: bool) -> None:
    if as_json:
        output.say_json(asdict(result))
        return
    for typed, meant in result.corrections.items():
        output.note(f"Searched for {shown(meant)} in place of {shown(typed)}.")
    if result.hits:
        _hits(result, page)
    else:
        output.note(f"No hits. {result.notice}".strip())
    for name, values in result.facets.items():
        bounds = result.ranges.get(name)
        heading = f"{name}, from {bounds.gte} to {bounds.lte}" if bounds else name
        output.say()
        output.table([heading, ">count"], ([_cell(v.value), f"{v.count:,}"] for v in values))
    if result.rules:
        output.note(f"Rules: {', '.join(result.rules)}")
    if result.redirect:
        output.say(f"Redirect: {result.redirect}")
    if result.search_id:
        output.say(f"Search id: {result.search_id}")


def _hits(result: SearchResult, page: SearchOptions) -> None:
    sorted_by = [each.removesuffix(":asc").removesuffix(":desc") for each in page.get("sort", ())]
    named = dict.fromkeys([*(page["fields"] or ()), *sorted_by])
    fields = [name for name in named if name not in ("id", "title")]
    explained = list(dict.fromkeys(name for hit in result.hits for name in hit.explanation))
    rows = [
        [
            str(rank),
            hit.id,
            f"{hit.score:.3f}",
            hit.highlights.get("title", hit.title),
            *(hit.highlights.get(name) or _cell(hit.fields.get(name, "")) for name in fields),
            *hit.snippets.values(),
            *(f"{hit.explanation.get(name, 0):.2f}" for name in explained),
        ]
        for rank, hit in enumerate(result.hits, 1 + page.get("offset", 0))
    ]
    others = [*fields, *result.hits[0].snippets, *(f">{name}" for name in explained)]
    output.table([">#", "id", ">score", "title", *others], rows)
    if any(hit.match == "none" for hit in result.hits):
        rest = "The other hits are near misses, which --strict leaves out."
        output.note(f"Matches: {result.total:,}. {rest}")
    elif page.get("strict") or result.facets or sorted_by or result.hits[0].match == "filter":
        output.note(f"Matches: {result.total:,}.")


def _cell(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
