"""Says in plain words why a hit is where it is."""

import html
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Literal, NamedTuple

from solar_stream.search.request import Hit

_MARKS = re.compile("</?em>")
_MOST_WORDS, _MOST_FIELDS = 5, 3
_OFTEN, _SOMETIMES = math.log(0.3), math.log(0.02)  # SOLAR's score is a log-probability.
_ALIKE = 0.5  # The semantic matcher's cosine.
_PASSED_OVER = 3
_RULES = {"pinned": "Pinned here", "boosted": "Moved up", "buried": "Moved down"}
_BY_WAY_OF = {"synonym": ", by way of a synonym", "typo": ", with a typo corrected"}


class Reason(NamedTuple):
    kind: Literal["words", "shoppers", "rule", "order"]
    text: str


def parts(highlight: str) -> list[str]:
    """Split a highlight into plain texts, of which every second one is a match."""
    return [html.unescape(each) for each in _MARKS.split(highlight)]


def of(hit: Hit) -> list[Reason]:
    """The hit must have its explanation, and the highlights of every searched field."""
    return [*_rules(hit.explanation), *_words(hit), *_shoppers(hit.explanation)]


def of_place(place: int, by_words: Sequence[str], id_: str, depth: int) -> Reason | None:
    """Compare a hit's place, from 1, with the first `depth` hits of a search with no learning."""
    if id_ not in by_words:
        beyond = f"in the first {depth}" if len(by_words) == depth else "found"
        return Reason("order", f"Without learning, it would not be {beyond}.")
    if (before := by_words.index(id_) + 1) == place:
        return None
    way = "up" if before > place else "down"
    return Reason("order", f"Learning moved it {way} from place {before}.")


def _rules(explanation: Mapping[str, float]) -> Iterator[Reason]:
    for label in explanation:
        verb, by, rule = label.partition(" by ")
        if by and verb in _RULES:
            yield Reason("rule", f"{_RULES[verb]} by the rule “{rule}”.")


def _words(hit: Hit) -> Iterator[Reason]:
    if hit.match in ("rule", "filter"):
        return
    if hit.match == "code":
        yield Reason("words", "The search is its id or one of its codes.")
    elif places := _places(hit.highlights):
        ending = ", but not enough to count as a match" if hit.match == "none" else ""
        yield Reason("words", f"Has {places}{_BY_WAY_OF.get(hit.match, ending)}.")
    elif hit.match in ("learnt", "none"):
        ending = ", so it only fills the page" if hit.match == "none" else ""
        yield Reason("words", f"Has no word of the search{ending}.")
    else:
        yield Reason("words", "Has the words in a field that is not shown.")
    if hit.explanation.get("semantic", 0) >= _ALIKE:
        yield Reason("words", "Its text means much the same as the search.")


def _places(highlights: Mapping[str, str]) -> str:
    """Name each matching word once, with the first field that has it or its plural."""
    named, found = set[str](), []
    for field, highlight in highlights.items():
        words = dict.fromkeys(each.lower() for each in parts(highlight)[1::2])
        unnamed = (each for each in words if not each.startswith(tuple(named)))
        if new := [f"“{each}”" for each in unnamed][:_MOST_WORDS]:
            found.append(f"{', '.join(new)} in its {field}")
        named.update(words)
    return " and ".join(found[:_MOST_FIELDS])


def _shoppers(explanation: Mapping[str, float]) -> Iterator[Reason]:
    votes, looks, everywhere = (
        round(explanation.get(n, 0)) for n in ("votes", "looks", "popularity")
    )
    if votes:
        of_all = f", of about {looks:,} who saw it" if looks > votes else ""
        yield Reason("shoppers", f"{_count(votes)} chose it for this search{of_all}.")
    elif looks >= _PASSED_OVER:
        yield Reason("shoppers", f"About {looks:,} shoppers saw it here, and none chose it.")
    if (elsewhere := everywhere - votes) > 0:
        score = explanation.get("solar", -math.inf)
        if score >= _SOMETIMES:
            often = "often" if score >= _OFTEN else "sometimes"
            yield Reason("shoppers", f"Similar searches {often} lead to it.")
        else:
            yield Reason("shoppers", f"{_count(elsewhere)} chose it for other searches.")


def _count(shoppers: int) -> str:
    return "1 shopper" if shoppers == 1 else f"{shoppers:,} shoppers"
