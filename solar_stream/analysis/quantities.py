"""Numbers with units. However one is written, it becomes one word: 0,5 l and 500 ML are "500ml"."""

import re
import string
from fractions import Fraction

# Each line is a unit, how many of it the other names stand for, and those names.
_TABLE = """
mm 1 millimeter millimeters millimetre millimetres мм
mm 10 cm centimeter centimeters centimetre centimetres zentimeter см
mm 1000 m meter meters metre metres mtr metro metros м
in 1 inch inches zoll pouce pouces pulgada pulgadas pollici
ft 1 foot feet
yd 1 yard yards
g 0.001 mg
g 1 gr gm gms gram grams gramm gramme grammes gramos г гр
g 1000 kg kgs kilo kilos kilogram kilograms kilogramm кг
oz 1 ounce ounces floz
lb 1 lbs pound pounds
ml 1 milliliter milliliters millilitre millilitres мл
ml 10 cl
ml 100 dl
ml 1000 l lt ltr liter liters litre litres litro litros л
gal 1 gallon gallons
qt 1 quart quarts
mb 1 megabyte megabytes мб
gb 1 gigabyte gigabytes гб
tb 1 terabyte terabytes тб
w 1 watt watts вт
w 1000 kw
v 1 volt volts
mah 1
mah 1000 ah
hz 1 hertz
ghz 1
mp 1 megapixel megapixels
pcs 1 pc piece pieces pack pk ct count stk stück stueck шт
"""
_UNITS = {
    name: (unit, Fraction(factor if name != unit else 1))
    for unit, factor, *names in map(str.split, _TABLE.strip().splitlines())
    for name in (unit, *names)
}
_UNITS |= {'"': _UNITS["in"], "''": _UNITS["in"], "%": ("%", Fraction(1))}

_UNIT = "|".join(sorted(_UNITS, key=len, reverse=True))
_VULGAR = "¼-¾⅐-⅞"
_NUMBER = r"\d{1,9}(?:[.,]\d{3}){0,3}(?:[.,]\d{1,9})?|\.\d{1,9}"
_AMOUNT = rf"(?:\d{{1,3}}[-_])?\d{{1,2}}/[1-9]\d?|{_NUMBER}"

QUANTITY = (
    rf"(?<![\w/])(?<!\d[.,])(?P<amounts>(?:{_AMOUNT})(?:x(?:{_AMOUNT})){{0,3}})"
    rf"(?:-?(?P<unit>{_UNIT})(?!\w)|(?![\w/]|[.,]\d))"
)
"""A pattern for an amount, or several with an x between, and perhaps a unit, in lower case."""

# Both start with a digit, which the regular expression engine can skip ahead to.
_GAP = re.compile(
    rf"([\d{_VULGAR}])(?:\s?[xX×*]\s?(?=\d)()|\s(?i:fl\.?\s(?=oz\b)|(?=(?:{_UNIT})(?!['\w]))"
    rf"(?!in\s\d|(?<=\d{{4}}\s)in\b)))"
)
_MIXED = re.compile(rf"(\d)(?: (?=[1-9]\d?/[1-9]\d?(?![\d/])(?<=[2-8]))| ?(?=[{_VULGAR}]))")
HAS_DIGIT = re.compile(rf"[\d{_VULGAR}]").search
_HAS_ASCII_DIGIT = re.compile("[0-9]").search  # Several times as quick.


def closed_up(text: str) -> str:
    """Remove the spaces within each quantity, so that "2 x 1 1/2 in" is one token."""
    if not (_HAS_ASCII_DIGIT if text.isascii() else HAS_DIGIT)(text):
        return text
    if "/" in text or not text.isascii():
        text = _MIXED.sub(r"\1_", text)
    return _GAP.sub(_closed, text)


def _closed(gap: re.Match[str]) -> str:
    before = gap.string[max(0, gap.start() - 12) : gap.start()].rstrip(string.digits)[-1:]
    if before.isalpha() and before.isascii() and before not in "xX":  # As in "A4 pack".
        return gap[0]
    return gap[1] if gap[2] is None else f"{gap[1]}x"


def read(amounts: str, unit: str | None, thousands: str) -> list[tuple[str, tuple[str, ...]]]:
    """Return the words of a match of `QUANTITY`, each with the parts that also find it.

    "2x500ml" gives "2x500" and "500ml", because either may be searched for.
    """
    numbers = [_plain(amount, thousands) for amount in amounts.split("x")]
    words, unit = [], unit if numbers[-1].count(".") < 2 else None
    if len(numbers) > 1:
        words.append(("x".join(numbers), tuple(numbers)))
    elif not unit:
        pieces = re.findall(r"\d+", numbers[0])
        words.append((numbers[0], tuple(pieces) if len(pieces) > 1 else ()))
    if unit:
        name, factor = _UNITS[unit]
        value = sum(map(Fraction, numbers[-1].split("_"))) * factor
        parts = numbers[-1], unit if unit.isalpha() else name
        words.append((f"{float(value):.12g}{name}", parts))
    return words


def _plain(amount: str, thousands: str) -> str:
    """Write a number with a decimal point, no grouping, and "_" before a fraction."""
    if "," in amount and "." in amount:  # The last sign is the decimal one, in any language.
        amount = amount.replace(min(".,", key=amount.index), "")
    elif thousands and re.fullmatch(rf"[1-9]\d{{0,2}}([{thousands}]\d{{3}})+", amount):
        amount = amount.replace(thousands, "")
    amount = amount.replace(",", ".").replace("-", "_")
    return f"0{amount}" if amount.startswith(".") else amount
