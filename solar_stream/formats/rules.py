"""Reads files of merchandising rules, in JSON or JSON Lines."""

from solar_stream.errors import InputError
from solar_stream.formats.layout import Sources
from solar_stream.formats.reading import Reading
from solar_stream.formats.rows import Wanted
from solar_stream.limits import RULES, at_most
from solar_stream.log.rules import Rule

_WANTED = Wanted(lambda names: int("id" in names), 'rules must be JSON, each with an "id".')


def read(sources: Sources) -> list[Rule]:
    rules = []
    with Reading(sources) as reading:
        for table in reading.tables(_WANTED):
            if table.header:
                raise InputError(f"{table.name} is {table.kind}, and rules must be JSON.")
            for rule in reading.each(table, Rule.of):
                rules.append(rule)
                at_most(table.name, len(rules), RULES, "rules or more")
    return rules
