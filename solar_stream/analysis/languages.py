"""What differs between languages, besides their stemmers and dictionaries.

The keys of the click counts depend on `digraphs`, `elision`, `thousands` and `plurals`. So a change
to one of those needs a new `config.ANALYSIS_VERSION`.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

Rules: TypeAlias = Sequence[tuple[str, str, str]]
"""Each is a regular expression for what must come before an ending, that ending, and its
replacement. They are applied in turn to a folded word. `kernels.endings` reads the expressions too,
and knows only letters, `.`, `^`, `[]`, `|`, and `(?<!)` at the end of one with no `|`."""


@dataclass(frozen=True)
class Language:
    """A language with no entry in `LANGUAGES` gets these defaults."""

    stop_words: str = ""
    """Words that a product need not have in order to match."""
    plurals: Rules = ()
    """They give a singular and its plural one form, which need not be a word. They are far milder
    than a stemmer, which would give "beds" the clicks of "bedding"."""
    irregular: Rules = ()
    """They turn an irregular plural into its singular, in place of the dictionary."""
    digraphs: str = ""
    """A regular expression for the letters that stand for an accent, such as the e of "Tuer"."""
    elision: str = ""
    """The articles that an apostrophe joins to the next word."""
    thousands: str = ""
    """The sign that groups digits in threes, if that is a point or a comma."""
    links: Sequence[str] = ()
    """In a language that makes compounds freely, what may stand between their parts."""
    asides: str = ""
    """Words about the buying, and not the product. They add to a score, but no match needs them."""
    fittings: str = ""
    """Words for a size or a wearer. A match needs them only in a catalog that has them."""


# The dictionary takes "leaves" for a verb, and loading it would slow down every new product.
_ENGLISH_IRREGULAR = (
    ("^el|^lea|shel|scar|hal|cal|wol|loa|hoo|thie|dwar|shea", "ves", "f"),
    ("^li|kni|wi", "ves", "fe"),
    ("", "mens", "men"),
    ("(?<!^o)(?<!^a)(?<!^ra)(?<!^ye)(?<!abdo)(?<!speci)(?<!regi)(?<!lu)", "men", "man"),
    ("", "feet", "foot"),
    ("", "teeth", "tooth"),
    ("", "geese", "goose"),
    ("^m|dorm|^l", "ice", "ouse"),
    ("", "childrens", "child"),
    ("", "children", "child"),
    ("^", "people", "person"),
    ("^", "oxen", "ox"),
    ("^cact|^fung|^octop|^styl|^radi|^hibisc|^eucalypt", "i", "us"),
    ("^antenn|^larv|^formul|^vertebr", "ae", "a"),
    ("^aquar|^terrar|^bacter", "ia", "ium"),
    ("^matr|^append", "ices", "ix"),
    ("^", "indices", "index"),
    ("^", "quizzes", "quiz"),
    ("^len|^bu|^ga|^atla|^canva|^thermo|^iri|^trelli", "ses", "s"),
)
_ENGLISH_PLURALS = (
    *_ENGLISH_IRREGULAR,
    ("..[^su](?<!^new)", "s", ""),
    ("..", "ie", "y"),
    ("..[sxzo]|.[cs]h", "e", ""),
)
_NORDIC = "(?<=a)[ae]|(?<=o)e"

LANGUAGES = {
    "en": Language(
        "a an and at by for from in of on or the to with",
        _ENGLISH_PLURALS,
        _ENGLISH_IRREGULAR,
        thousands=",",
        asides="affordable below best buy cheap cheapest deals discount good online price sale "
        "size under",
        fittings="adult ladies men mens unisex women womens xl xs xxl",
    ),
    "de": Language(
        "am an auf aus das dem den der des die ein eine fur im in mit oder und von zu zum zur",
        [("..[aioy]", "s", ""), ("..e|..e[lr]", "n", ""), ("...", "e", "")],
        digraphs="(?<=[ao])e|(?<=[^aeq]u)e|(?<=^u)e",
        thousands=".",
        links=("", "s", "n", "en", "es", "er"),
        asides="angebot beste billig gr grosse gunstig gunstige kaufen online preis sale unter",
        fittings="damen herren unisex xl xs xxl",
    ),
    "fr": Language(
        "a au aux avec de des du en et la le les ou par pour sur un une",
        [("..[^e]", "aux", "al"), ("..u", "x", ""), ("..[^s]", "s", "")],
        elision="c|d|j|l|m|n|qu|s|t",
        asides="acheter cher meilleur pas prix promo soldes taille",
        fittings="femme homme xl xs xxl",
    ),
    "es": Language(
        "a al con de del el en la las los o para por un una y",
        [("...", "s", ""), ("..", "ce", "z"), ("..[dljnr]", "e", "")],
        thousands=".",
        asides="barata barato comprar mejor oferta precio talla",
        fittings="hombre mujer xl xs xxl",
    ),
    "pt": Language(
        "a ao as com da das de do dos e em na no o os ou para por um uma",
        [(".", "oes", "ao"), (".", "aes", "ao"), (".", "ns", "m"), ("...", "s", "")],
        thousands=".",
    ),
    "it": Language(
        "a al con da dei del della di e gli i il in la le lo o per un una",
        elision="all|d|dall|dell|l|nell|sull|un",
        thousands=".",
    ),
    "ca": Language("a amb de del el els en i la les o per un una", elision="d|l", thousands="."),
    "nl": Language(
        "de een en het in met of op van voor", thousands=".", links=("", "s", "e", "en")
    ),
    "da": Language(
        "af en et for i med og pa til", digraphs=_NORDIC, thousands=".", links=("", "s", "e")
    ),
    "no": Language("av en et for i med og pa til", digraphs=_NORDIC, links=("", "s", "e")),
    "sv": Language("av en ett for i med och pa till", digraphs=_NORDIC, links=("", "s")),
    "fi": Language("ja tai", links=("", "n")),
    "et": Language("ja voi", links=("",)),
    "hu": Language("a az egy es vagy", links=("",)),
    "is": Language("eda fyrir med og", thousands=".", links=("", "s", "a")),
    "pl": Language("dla do i lub na od w z ze"),
    "ru": Language("в для и из или на с со"),
    "tr": Language("icin ile ve veya", thousands="."),
    **{code: Language(thousands=",") for code in ("ja", "ko", "zh", "th", "he", "hi")},
}
LANGUAGES["nb"] = LANGUAGES["nn"] = LANGUAGES["no"]
