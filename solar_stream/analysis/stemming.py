"""Finds what the forms of a word have in common, with a Snowball stemmer and a dictionary.

Only the catalog's vocabulary stores stems. If a new version of either library stems a word
differently, its exact form is still found.
"""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import Stemmer

_STEMMER_CODES = {"nb": "no", "nn": "no", "hr": "sr", "bs": "sr"}
_DICTIONARY_CODES = {"no": "nb", "hr": "hbs", "bs": "hbs", "sr": "hbs"}


class Stemming:
    """The stems of one language. With neither a stemmer nor a dictionary, a word is its own stem.

    `irregular` gives the singular of an irregular plural, in place of the dictionary.
    """

    def __init__(
        self, code: str, fold: Callable[[str], str], irregular: Callable[[str], str] | None
    ) -> None:
        self._code, self._fold = _DICTIONARY_CODES.get(code, code), fold
        self._lemma = irregular or self._looked_up
        try:
            self._stem = Stemmer.Stemmer(_STEMMER_CODES.get(code, code), 0).stemWord
        except KeyError:
            self._stem = str

    def stems(self, word: str, spelling: str) -> set[str]:
        """Return a word's stems. Two words are forms of each other if they share one.

        A stemmer needs the accents that a shopper may leave out, so it gets both spellings.
        """
        lemma = self._lemma(spelling)
        if word == spelling == lemma and word.isascii():
            return {self._stem(word)}
        return {self._fold(self._stem(form)) for form in (word, spelling, lemma)}

    def is_word(self, spelling: str) -> bool:
        """Whether the language's dictionary has this word."""
        return bool(self._dictionary and self._dictionary.get_lemma(spelling, self._code))

    def _looked_up(self, spelling: str) -> str:
        found = self._dictionary and self._dictionary.get_lemma(spelling, self._code)
        return str(found or spelling).lower()

    @cached_property
    def _dictionary(self) -> Any:
        """It takes up to a second to load, so it is loaded on first use."""
        from simplemma.strategies import DictionaryLookupStrategy
        from simplemma.strategies.dictionaries import StreamDictionaryFactory
        from simplemma.strategies.dictionaries.dictionary_factory import SUPPORTED_LANGUAGES

        known = self._code in SUPPORTED_LANGUAGES
        return DictionaryLookupStrategy(StreamDictionaryFactory()) if known else None
