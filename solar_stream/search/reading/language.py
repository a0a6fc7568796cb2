"""An `Analyzer` as kernels use it. Plain English they read by themselves. For digits, other
letters and the dictionary they ask Python, which has the tables and the regular expressions."""

from collections.abc import Callable, Iterable, Sequence
from functools import cache
from typing import TypeAlias

import numpy as np
from numba import carray

from solar_stream.analysis import codes, listings, quantities, text
from solar_stream.analysis.analyzer import Analyzer
from solar_stream.analysis.analyzer import Word as AnalyzedWord
from solar_stream.index import vocabulary
from solar_stream.kernels import asking, endings, memo, murmur, strings
from solar_stream.kernels.jit import kernel, leaf
from solar_stream.kernels.memory import i64, pointer, u8
from solar_stream.kernels.strings import SPACE, Text, added, letter
from solar_stream.util import hashing

LanguageView: TypeAlias = int
"""The address of a `_Language`'s fields."""
Word: TypeAlias = tuple[Text, Text, Text]
"""A word's normal form, its spelling, and its parts with a space after each."""

KNOWN, BLANK, ALPHA, DIGIT, NUMERIC, UPPER, LOWER, UNSPACED = (1 << bit for bit in range(8))
"""The kinds of code point. `NUMERIC` is as for `quantities.HAS_DIGIT`."""
STOP, ASIDE, FITTING = 1, 2, 4
"""The roles of a word."""
_ROLES, _CODE_POINTS, _ASCII, _TAB = 7, 0x110000, 128, np.uint32(ord("\t"))
_FOLDED = np.array([ord((text.words(chr(code)) or " ")[0]) for code in range(_ASCII)], np.uint32)
PLUS, SHARP = ord("+"), ord("#")
_APOSTROPHE, _LISTING, _TIMES = ord("'"), ord(listings.MARK[0]), tuple(map(ord, "xX*"))

_QUESTIONS: list[Callable[[Analyzer, str], str]] = []


def _question(answer: Callable[[Analyzer, str], str]) -> np.uint32:
    """Number a question for `_ask`. Its answers are remembered, so they must never change."""
    _QUESTIONS.append(answer)
    return np.uint32(len(_QUESTIONS) - 1)


def _list(items: Iterable[str]) -> str:
    return "".join([f"{item} " for item in items])


def written(words: Sequence[AnalyzedWord]) -> str:
    """Return words in the form that `parsed` reads."""
    return "".join(
        [f"{a} {'' if a == b else b} {_list(parts) if parts else ''}\t" for a, b, parts in words]
    )


def _kinds(char: str) -> int:
    titled = char.istitle() and not char.isupper()  # It makes a text neither upper nor lower case.
    cases = char.isupper() or titled, char.islower() or titled
    numeric = char.isdigit(), bool(quantities.HAS_DIGIT(char))
    has = True, char.isspace(), char.isalpha(), *numeric, *cases, text.is_unspaced(char)
    return sum(1 << bit for bit, held in enumerate(has) if held)


@cache
def _letters(block: int) -> str:
    folded = (text.folded(chr(code).lower()) for code in range(128 * block, 128 * (block + 1)))
    return "".join(sorted({each for each in folded if len(each) == 1 and each.isalpha()}))


_KINDS = _question(lambda _, char: chr(_kinds(char)))
_CLOSED_UP = _question(lambda _, given: quantities.closed_up(given))
_WORDS = _question(lambda analyzer, token: written(analyzer.words_of(token)))
_PLAIN_WORDS = _question(lambda _, token: _list(text.words(token)))
_STEMS = _question(lambda analyzer, both: _list(sorted(analyzer.stemming.stems(*both.split(" ")))))
_IS_WORD = _question(lambda analyzer, spelling: "y" * analyzer.stemming.is_word(spelling))
_UNACCENTED = _question(lambda _, spelling: text.folded(spelling))
_ALPHABET = _question(lambda _, block: _letters(ord(block)))
_LINKS = _question(lambda analyzer, _: _list(analyzer.language.links))
_SQUASHED = _question(lambda _, code: codes.squashed(code))
_CASES = _question(lambda _, given: chr(len(given.upper())) + given.upper() + given.lower())
_KEY = _question(lambda analyzer, query: analyzer.key(query).decode("latin-1"))


class _Language:
    """Holds all that a `LanguageView` points to."""

    def __init__(self, analyzer: Analyzer) -> None:
        own = analyzer.language
        self._answer = lambda asked: _QUESTIONS[ord(asked[0])](analyzer, asked[1:])
        kinds = np.zeros(_CODE_POINTS, np.uint8)
        kinds[:_ASCII] = [_kinds(chr(code)) for code in range(_ASCII)]
        lists = {STOP: analyzer.stop_words, ASIDE: analyzer.asides, FITTING: analyzer.fittings}
        roles = [hashing.key(word) & ~_ROLES | role for role in lists for word in lists[role]]
        # Other languages' stems need the dictionary.
        stems = endings.HAS_SNOWBALL and own.irregular and not own.digraphs
        self._arrays = (
            memo.new(),
            kinds,
            np.array([*roles, 0], np.uint64),
            endings.table(own.plurals),
            endings.table(own.irregular),
            np.frombuffer(f"{analyzer.code if stems else ''}\0".encode(), np.uint8),
        )
        flags = bool(own.digraphs), bool(own.elision), bool(own.links)
        addresses = [each.ctypes.data for each in self._arrays]
        self._fields = np.array([id(self._answer), *addresses, *flags], np.int64)
        self.view: LanguageView = self._fields.ctypes.data


# Where its fields are.
_ANSWERER, _MEMO, _KIND_TABLE, _ROLE_LIST, _PLURALS, _IRREGULAR, _STEMMER = range(0, 56, 8)
_DIGRAPHS, _ELIDES, _LINKED = range(56, 80, 8)
_LANGUAGES: dict[Analyzer, _Language] = {}


def view_of(analyzer: Analyzer) -> LanguageView:
    """Return a view that lasts as long as the process."""
    return (_LANGUAGES.get(analyzer) or _LANGUAGES.setdefault(analyzer, _Language(analyzer))).view


@kernel
def _ask(language: LanguageView, question: np.uint32, about: Text) -> Text:
    asked = added(letter(question), about)
    answer, known = memo.get(i64(language + _MEMO), asked)
    if not known:
        answer = asking.ask(i64(language + _ANSWERER), asked)
        memo.put(i64(language + _MEMO), asked, answer)
    return answer


@kernel
def kind(language: LanguageView, code: np.uint32) -> int:
    table = carray(pointer(i64(language + _KIND_TABLE)), _CODE_POINTS, np.uint8)
    if not table[code]:
        table[code] = _ask(language, _KINDS, letter(code))[0]
    return int(np.int64(table[code]))


@leaf
def kinds(language: LanguageView, given: Text) -> tuple[int, int]:
    """Return the kinds that some of a text's code points are of, and those that all are of."""
    some, every = 0, -1 if len(given) else 0
    for code in given:
        own = kind(language, code)
        some, every = some | own, every & own
    return some, every


@leaf
def is_ascii(given: Text) -> bool:
    bits = 0
    for code in given:
        bits |= int(np.int64(code))
    return bits < _ASCII


@leaf
def is_unspaced(language: LanguageView, word: Text) -> bool:
    return kinds(language, word)[0] & UNSPACED != 0


@leaf
def is_listed(language: LanguageView, word: Text) -> bool:
    """As `vocabulary.is_listed`."""
    some, every = kinds(language, word)
    listed = every & ALPHA != 0 if is_ascii(word) else some & (UNSPACED | DIGIT) == 0
    return listed and len(word) <= vocabulary.LONGEST


@kernel
def role(language: LanguageView, word: Text) -> int:
    hashed, found = np.int64(murmur.wide(strings.encoded(word), np.uint64(0))), 0
    at = i64(language + _ROLE_LIST)
    while i64(at):
        found |= i64(at) & _ROLES if (i64(at) ^ hashed) & ~_ROLES == 0 else 0
        at += 8
    return found


@kernel
def split(language: LanguageView, given: Text) -> list[Text]:
    """Split a text at its white space."""
    found, start = strings.no_texts(), 0
    for end in range(len(given) + 1):
        if end == len(given) or kind(language, given[end]) & BLANK:
            if end > start:
                found.append(given[start:end])
            start = end + 1
    return found


@kernel
def tokens(language: LanguageView, given: Text) -> list[Text]:
    """As `Analyzer.tokens`. A quantity's gap can only follow a digit."""
    for at in range(len(given) - 1):
        if kind(language, given[at]) & NUMERIC:
            after = np.int64(given[at + 1])
            if after >= _ASCII or after in _TIMES or kind(language, given[at + 1]) & BLANK:
                return split(language, _ask(language, _CLOSED_UP, given))
    return split(language, given)


@kernel
def words_of(language: LanguageView, token: Text) -> list[Word]:
    """As `Analyzer.words_of`."""
    if not _is_plain(language, token):
        return parsed(_ask(language, _WORDS, token))
    return [(word, word, word[:0]) for word in plain_words(language, token)]


@leaf
def _is_plain(language: LanguageView, token: Text) -> bool:
    plain = is_ascii(token) and not (i64(language + _DIGRAPHS) or kinds(language, token)[0] & DIGIT)
    for code in token:
        elided = code == _APOSTROPHE and i64(language + _ELIDES)
        plain = plain and not (elided or code == PLUS or code == SHARP)  # noqa: SIM109
    return plain


@kernel
def parsed(given: Text) -> list[Word]:
    """Read the words that `written` wrote."""
    found = []
    for each in strings.items(given, _TAB):
        fields = strings.items(each, SPACE)
        word, spelling = fields[0], fields[1]
        parts = each[len(word) + len(spelling) + 2 :]
        found.append((word, spelling if len(spelling) else word, parts))
    return found


@kernel
def plain_words(language: LanguageView, token: Text) -> list[Text]:
    """As `text.words`."""
    if not is_ascii(token):
        return strings.items(_ask(language, _PLAIN_WORDS, token), SPACE)
    out, size = np.empty(len(token), np.uint32), 0
    for code in token:
        out[size], size = _FOLDED[code], size + int(code != _APOSTROPHE)
    return split(language, out[:size])


@kernel
def singular(language: LanguageView, word: Text) -> Text:
    return endings.applied(i64(language + _PLURALS), word)


@kernel
def stems(language: LanguageView, word: Text, spelling: Text) -> list[Text]:
    """As `Stemming.stems`, in order."""
    stemmer = i64(language + _STEMMER)
    if not (u8(stemmer) and is_ascii(word) and strings.same(word, spelling)):
        both = added(added(word, letter(SPACE)), spelling)
        return strings.items(_ask(language, _STEMS, both), SPACE)
    found = [endings.stemmed(stemmer, strings.encoded(word))]
    lemma = endings.applied(i64(language + _IRREGULAR), word)
    if not strings.same(lemma, word):
        other = endings.stemmed(stemmer, strings.encoded(lemma))
        if not strings.same(other, found[0]):
            found.insert(int(strings.order(other, found[0]) > 0), other)
    return found


@kernel
def is_word(language: LanguageView, spelling: Text) -> bool:
    return len(_ask(language, _IS_WORD, spelling)) > 0


@kernel
def unaccented(language: LanguageView, spelling: Text) -> Text:
    """As `text.folded`, for a word's spelling."""
    return spelling if is_ascii(spelling) else _ask(language, _UNACCENTED, spelling)


@kernel
def alphabet(language: LanguageView, code: np.uint32) -> Text:
    """Return the folded letters among the 128 code points where this one's script has most."""
    return _ask(language, _ALPHABET, letter(np.uint32(code // 128)))


@kernel
def makes_compounds(language: LanguageView) -> bool:
    return bool(i64(language + _LINKED))


@kernel
def links(language: LanguageView) -> list[Text]:
    """Return what may stand between the parts of a compound."""
    if not makes_compounds(language):
        return [strings.empty()]
    return strings.items(_ask(language, _LINKS, strings.empty()), SPACE)


@kernel
def squashed(language: LanguageView, code: Text) -> Text:
    """As `codes.squashed`."""
    if not is_ascii(code):
        return _ask(language, _SQUASHED, code)
    return strings.joined(plain_words(language, code), strings.empty())


@leaf
def is_distinctive(language: LanguageView, code: Text) -> bool:
    """As `codes.is_distinctive`."""
    number = kinds(language, code)[1] & DIGIT
    return (codes.SHORTEST_NUMBER if number else codes.SHORTEST) <= len(code) <= codes.LONGEST


@kernel
def in_both_cases(language: LanguageView, given: Text) -> tuple[Text, Text]:
    """Return a text in upper case and in lower case."""
    if not is_ascii(given):
        both = _ask(language, _CASES, given)
        return both[1 : both[0] + 1], both[both[0] + 1 :]
    upper, lower = given.copy(), given.copy()
    for at in range(len(given)):
        if kind(language, given[at]) & ALPHA:
            upper[at], lower[at] = given[at] & 0x5F, given[at] | 0x20
    return upper, lower


@kernel
def key(language: LanguageView, query: Text, words: list[Word]) -> np.uint64:
    """As `Analyzer.key`, as a number."""
    if words and query[0] != _LISTING:
        singulars = [singular(language, word[0]) for word in words]
        return murmur.wide(strings.encoded(strings.joined(singulars, letter(SPACE))), np.uint64(0))
    found = np.uint64(0)
    for byte in _ask(language, _KEY, query):
        found = found << np.uint64(8) | np.uint64(byte)
    return found
