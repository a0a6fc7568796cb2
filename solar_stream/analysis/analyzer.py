"""The analyzer, through which every matcher and the click counts read text.

Trained networks and the keys of the click counts depend on every detail of its normal words. Golden
values in the tests pin them, and any change needs a new `config.ANALYSIS_VERSION`.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cache, partial
from itertools import chain
from typing import NamedTuple

from solar_stream.analysis import listings, quantities, query_keys, text
from solar_stream.analysis.languages import LANGUAGES, Language, Rules
from solar_stream.analysis.stemming import Stemming
from solar_stream.config import FORMAT_1_LANGUAGE, Config
from solar_stream.records import Query
from solar_stream.util import hashing
from solar_stream.util.remembering import ByToken, remembered

_SPECIAL = re.compile(rf"{quantities.QUANTITY}|(?<=\w)(?P<sign>\+\+?|#)(?![\w+#])")
_PIECES = re.compile(r"\d+|\D+")


class Word(NamedTuple):
    """One word of a text."""

    text: str
    """Its normal form, which is the same however it was spelt."""
    spelling: str
    """The word in lower case, with its accents, as stemmers and dictionaries need it."""
    parts: tuple[str, ...] = ()
    """The normal words that also find it, such as "12" and "oz" for "12oz"."""


class Analyzer:
    """Reads the text of one language. Get one from `analyzer_for` or `analyzer_of`."""

    def __init__(self, code: str) -> None:
        self.code, self.language = code, LANGUAGES.get(code, Language())
        self.stop_words = frozenset(self.language.stop_words.split())
        self.asides = frozenset(self.language.asides.split())
        self.fittings = frozenset(self.language.fittings.split())
        digraphs = self.language.digraphs
        self.undouble = partial(re.compile(digraphs).sub, "") if digraphs else str
        """Gives the normal form of a word of ASCII letters in lower case."""
        self.singular = ByToken(_applier(self.language.plurals), 1 << 14).__getitem__
        """Gives a normal word and its plural one form."""
        irregular = _applier(self.language.irregular) if self.language.irregular else None
        self.stemming = Stemming(code, self.fold, irregular)
        self._elision = re.compile(rf"\b(?:{self.language.elision or '(?!)'})'")
        self._is_special = re.compile(r"[\d+#']" if self.language.elision else r"[\d+#]").search
        self.split = remembered(self._split)
        """Returns a query's tokens, the words of each, and all of its words."""
        self._cached_key = remembered(self._key)
        self._cached_words = ByToken(self.words_of, 1 << 15).__getitem__

    def tokens(self, given: str) -> list[str]:
        """Split a text at white space, but keep each quantity together."""
        return quantities.closed_up(given).split()

    def words_of(self, token: str) -> tuple[Word, ...]:
        """Return the words of one token."""
        if token.isascii() and not self._is_special(token):  # Most tokens.
            return tuple([Word(self.undouble(word), word) for word in text.words(token)])
        token, words, end = text.tidied(token), list[Word](), 0
        token = self._elision.sub(" ", token) if "'" in token else token
        for found in _SPECIAL.finditer(token):
            words += self._plain_words(token[end : found.start()])
            end = found.end()
            if not (sign := found["sign"]):
                read = quantities.read(found["amounts"], found["unit"], self.language.thousands)
                words += [Word(word, word, tuple(map(self._part, parts))) for word, parts in read]
            elif words:
                word, spelling, parts = words.pop()
                words.append(Word(word + sign, spelling + sign, (word, *parts)))
        return (*words, *self._plain_words(token[end:]))

    def _part(self, part: str) -> str:
        return self.fold(part) if part.isalpha() else part

    def _plain_words(self, token: str) -> list[Word]:
        words = []
        for spelling in text.spellings(token):
            if word := self.fold(spelling):
                pieces = () if word.isalpha() else tuple(_PIECES.findall(word))
                words.append(Word(word, spelling, pieces if len(pieces) > 1 else ()))
        return words

    def fold(self, spelling: str) -> str:
        """Return the normal form of a word of letters and digits."""
        return self.undouble(spelling if spelling.isascii() else text.folded(spelling))

    def _split(self, given: str) -> tuple[list[str], list[tuple[Word, ...]], list[Word]]:
        tokens = self.tokens(given)
        by_token = list(map(self._cached_words, tokens))
        return tokens, by_token, list(chain.from_iterable(by_token))

    def words(self, given: str) -> Sequence[Word]:
        """Return the words of a query or a title."""
        return self.split(given)[2]

    def normalised(self, query: Query) -> Query:
        """Return a query as the models take it: its normal words, with spaces between."""
        return " ".join([w.text for w in self.words(query)]) if isinstance(query, str) else query

    def key(self, query: Query) -> bytes:
        """Return the 8 bytes that a query shares with its other spellings and its plural."""
        return self._cached_key(query) if isinstance(query, str) else query_keys.plain_key(query)

    def _key(self, query: str) -> bytes:
        if listings.is_listing(query):
            return hashing.key(query).to_bytes(8)
        if words := self.words(query):
            return hashing.key(" ".join([self.singular(w.text) for w in words])).to_bytes(8)
        return query_keys.plain_key(query)


class _Format1(Analyzer):
    """Gives the models and the click counts of a format 1 store the words that they have learnt."""

    def normalised(self, query: Query) -> Query:
        return " ".join(text.words(query)) if isinstance(query, str) else query

    def key(self, query: Query) -> bytes:
        return super().key(query) if listings.is_listing(query) else query_keys.plain_key(query)


def _applier(rules: Rules) -> Callable[[str], str]:
    """Return a function that applies the rules to a word."""
    by_letter = defaultdict(list)  # Most words then need no regular expression at all.
    for turn, (before, ending, replacement) in enumerate(rules):
        fits = re.compile(f"(?:{before}){ending}$").search
        by_letter[ending[-1]].append((turn, ending, fits, replacement))
    endings = tuple(ending for _, ending, _ in rules)

    def apply(word: str, first: int = 0) -> str:
        for turn, ending, fits, replacement in (
            by_letter[word[-1]] if word.endswith(endings) else ()
        ):
            if turn >= first and word.endswith(ending) and fits(word):
                return apply(word.removesuffix(ending) + replacement, turn + 1)
        return word

    return apply


@cache
def analyzer_for(language: str) -> Analyzer:
    return _Format1("none") if language == FORMAT_1_LANGUAGE else Analyzer(language)


def analyzer_of(config: Config) -> Analyzer:
    return analyzer_for(config.language)
