"""Commands for synonyms."""

from typing import Annotated

import typer

from solar_stream import Store
from solar_stream_cli import output
from solar_stream_cli.options import DEFAULT_STORE, AsJson, StorePath

_Rules = Annotated[
    list[str],
    typer.Argument(metavar="RULE", help="'a, b' works both ways. 'a => b' lets a find b."),
]


def synonyms(as_json: AsJson = False, store: StorePath = DEFAULT_STORE) -> None:
    """List the rules of synonyms, in the format that `import-synonyms` reads.

    Example: solar-stream synonyms
    """
    with Store(store) as opened:
        rules = opened.synonyms()
    if as_json:
        output.say_json({"synonyms": rules})
    elif not rules:
        output.note("There are no synonyms yet.")
    else:
        for rule in rules:
            output.say(rule)


def add_synonyms(rules: _Rules, store: StorePath = DEFAULT_STORE) -> None:
    """Let a word or a phrase find others. The next search has them.

    Example: solar-stream add-synonyms "sofa, couch, settee" "tee => t-shirt"
    """
    with Store(store) as opened:
        output.say(f"Added {output.count(opened.add_synonyms(rules), 'new rule')}")


def remove_synonyms(rules: _Rules, store: StorePath = DEFAULT_STORE) -> None:
    """Remove whole rules, as `synonyms` lists them.

    Example: solar-stream remove-synonyms "tee => t-shirt"
    """
    with Store(store) as opened:
        output.say(f"Removed {output.count(opened.remove_synonyms(rules), 'rule')}")


def import_synonyms(
    files: Annotated[list[str], typer.Argument(metavar="FILE", help="Or - for standard input.")],
    replace: Annotated[
        bool, typer.Option("--replace", help="Remove the rules that the files lack.")
    ] = False,
    encoding: Annotated[str | None, typer.Option(help="If the files are not UTF-8.")] = None,
    store: StorePath = DEFAULT_STORE,
) -> None:
    """Add the rules in a synonyms file of Solr or Elasticsearch.

    Example: solar-stream import-synonyms synonyms.txt --replace
    """
    with Store(store) as opened:
        added = opened.import_synonyms(files, replace=replace, encoding=encoding)
        total = len(opened.synonyms())
    output.say(f"Added {output.count(added, 'new rule')}. The store has {total:,}")
