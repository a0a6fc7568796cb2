"""Rules of synonyms, which are written as in Solr's synonym files.

    sofa, couch, settee
    tee, t shirt => t-shirt

The first makes each phrase find the others. The second makes those on the left find that on the
right, but not the other way round.
"""

import re
from collections.abc import Iterable
from typing import NamedTuple, Self

from solar_stream import limits
from solar_stream.analysis import text
from solar_stream.errors import InputError, numbered, shown

_CONTROL = re.compile("[\x00-\x08\x0e-\x1b\x7f-\x84\x86-\x9f\ud800-\udfff]")
_PIECE = re.compile(r"\\(.)|(=>|,)|(.)", re.DOTALL)
_ESCAPED = re.compile(r"[\\,]|=(?=>)|^#")
_LONGEST = 8_192


class Rule(NamedTuple):
    """The phrases that a shopper may type, and those that they then find as well."""

    typed: tuple[str, ...]
    found: tuple[str, ...]

    @classmethod
    def parse(cls, line: object) -> Self:
        """Read and check one rule. Its phrases are put in lower case and in order."""
        if not isinstance(line, str):
            raise InputError(f'a rule must be text such as "sofa, couch", not {shown(line)}.')
        if control := _CONTROL.search(line):
            raise InputError(f"a rule must be text, with no character such as {control[0]!r}.")
        limits.at_most("the rule", len(line), _LONGEST, "characters")
        sides = [[""]]
        for escaped, separator, char in _PIECE.findall(line):
            if separator == "=>":
                sides.append([""])
            elif separator:
                sides[-1].append("")
            else:
                sides[-1][-1] += escaped or char
        if len(sides) > 2:
            raise InputError(f"the rule {shown(line)} has more than one =>.")
        typed, found = _phrases(sides[0]), _phrases(sides[-1])
        if not (typed and found) or len({*typed, *found}) < 2:
            raise InputError(
                f"the rule {shown(line)} needs two different phrases, with a comma or => between."
            )
        return cls(typed, found)

    def __str__(self) -> str:
        sides = dict.fromkeys(self)
        return " => ".join(", ".join(_ESCAPED.sub(r"\\\g<0>", p) for p in side) for side in sides)


def parse_rules(given: str | Iterable[str]) -> list[Rule]:
    """Read one rule or several."""
    return list(numbered("rule", [given] if isinstance(given, str) else given, Rule.parse))


def _phrases(written: list[str]) -> tuple[str, ...]:
    phrases = {" ".join(each.lower().split()) for each in written} - {""}
    limits.at_most("the rule", len(phrases), limits.SYNONYM_PHRASES, "phrases on one side")
    for phrase in phrases:
        if not (words := text.words(phrase)):
            raise InputError(f"the phrase {shown(phrase)} has no word to search for.")
        limits.at_most(f"the phrase {shown(phrase)}", len(words), limits.SYNONYM_WORDS, "words")
    return tuple(sorted(phrases))
