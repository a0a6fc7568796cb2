"""Reads files of synonyms in Solr's format."""

from contextlib import closing

from solar_stream.analysis.synonyms import Rule
from solar_stream.errors import InputError
from solar_stream.formats.layout import Layout, Sources
from solar_stream.formats.sources import Inputs, check_line
from solar_stream.limits import SYNONYMS, at_most
from solar_stream.util.progress import silent


def read(sources: Sources, encoding: str | None) -> list[Rule]:
    """Return the rule on each line that is neither blank nor a comment."""
    rules: dict[Rule, None] = {}
    with closing(Inputs(sources, Layout(encoding=encoding).encoding, silent)) as files:
        for file in files:
            for number, line in file.lines():
                try:
                    check_line(line)
                    if (line := line.strip()) and not line.startswith("#"):
                        rules[Rule.parse(line)] = None
                        at_most("the file", len(rules), SYNONYMS, "rules or more")
                except InputError as error:
                    raise InputError(f"{file.name}, line {number}: {error}") from None
    return list(rules)
