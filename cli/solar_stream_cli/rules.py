"""Commands for merchandising rules."""

import time
from typing import Annotated, Any

import typer

from solar_stream import Rule, Store
from solar_stream_cli import options, output
from solar_stream_cli.options import DEFAULT_STORE, StorePath

_CHOSEN = "Ids with commas between, or a filter such as 'brand:Acme'."


def _text(meaning: str) -> Any:
    return typer.Option(help=meaning)


def rules(
    as_json: Annotated[
        bool, typer.Option("--json", help="Print JSON Lines, which `import-rules` reads.")
    ] = False,
    store: StorePath = DEFAULT_STORE,
) -> None:
    """List or export the merchandising rules.

    Example: solar-stream rules --json
    """
    with Store(store) as opened:
        found = opened.rules()
    if as_json:
        for rule in found:
            output.say_json(rule.to_record())
    elif found:
        output.table(["id", "state", "says"], map(_row, found))
    else:
        output.note("There are no rules yet.")


def _row(rule: Rule) -> list[str]:
    (start, end), now = rule.period, time.time()
    said = [f"{key}={value!r}" for key, value in rule.to_record().items() if key != "id"]
    return [rule.id, "waiting" if now < start else "on" if now < end else "ended", " ".join(said)]


def add_rule(
    id: str,
    query: Annotated[str, _text("Apply it to this query.")] = "",
    contains: Annotated[
        bool, typer.Option("--contains", help="Also to longer queries with those words.")
    ] = False,
    category: Annotated[str, _text("Apply it when a filter selects this value.")] = "",
    start: Annotated[str | None, _text("A time such as 2026-12-01T08:00Z.")] = None,
    end: Annotated[str | None, _text("The same.")] = None,
    variant: Annotated[str, _text("Apply it only in this arm of an experiment.")] = "",
    share: Annotated[float, _text("Put this share of the users in that variant.")] = 0.0,
    pin: Annotated[str, _text("Ids for the first places, with commas between.")] = "",
    hide: Annotated[str, _text(_CHOSEN)] = "",
    boost: Annotated[str, _text(_CHOSEN)] = "",
    bury: Annotated[str, _text(_CHOSEN)] = "",
    redirect: Annotated[str, _text("A URL or a /path, which responses pass on.")] = "",
    learning: Annotated[bool, _text("Without it, rank as if there were no events.")] = True,
    store: StorePath = DEFAULT_STORE,
) -> None:
    """Add a rule, or replace the one with this id. The next search has it.

    Example: solar-stream add-rule gifts --query gift --contains --pin SKU-1018 --bury 'price>100'
    """
    when = {"query": query, "category": category, "start": start, "end": end, "variant": variant}
    does = {"pin": options.names(pin), "redirect": redirect, "learning": learning, "share": share}
    with Store(store) as opened:

        def chosen(given: str) -> str | list[str]:
            ids = options.names(given)
            return ids if all(map(opened.get_product, ids)) or " " not in _spaced(given) else given

        does |= {"hide": chosen(hide), "boost": chosen(boost), "bury": chosen(bury)}
        rule = Rule.of({"id": id, "match": "contains" if contains else "exact", **when, **does})
        opened.add_rules([rule])
        named = [each for own in does.values() if isinstance(own, list) for each in own]
        if unknown := [each for each in named if not opened.get_product(each)]:
            output.note(f"The catalog does not have {', '.join(unknown)} yet.")
    output.say(f"Saved the rule {rule.id}")


def _spaced(given: str) -> str:
    """Any filter has a sign or a space, and a list of ids seldom does."""
    return given.replace(", ", ",").translate(str.maketrans(":=<>", "    "))


def remove_rule(
    ids: Annotated[list[str], typer.Argument(metavar="ID")], store: StorePath = DEFAULT_STORE
) -> None:
    """Remove rules.

    Example: solar-stream remove-rule gifts
    """
    with Store(store) as opened:
        output.say(f"Removed {output.count(opened.remove_rules(ids), 'rule')}")


def import_rules(
    files: Annotated[list[str], typer.Argument(metavar="FILE", help="Or - for standard input.")],
    replace: Annotated[
        bool, typer.Option("--replace", help="Remove the rules that the files lack.")
    ] = False,
    store: StorePath = DEFAULT_STORE,
) -> None:
    """Add the rules in files of JSON or JSON Lines, as `rules --json` writes them.

    Example: solar-stream import-rules rules.jsonl --replace
    """
    with Store(store) as opened:
        added, total = opened.import_rules(files, replace=replace), len(opened.rules())
    output.say(f"Saved {output.count(added, 'rule')}. The store has {total:,}")
