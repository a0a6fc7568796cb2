"""Reads a filter from text, such as `brand:Acme AND (price < 60 OR NOT stock:0)`."""

import re
from typing import Literal, NoReturn

from solar_stream import limits
from solar_stream.analysis.filters import Filter, Joined, Predicate, Range, is_text, predicates_in
from solar_stream.errors import InputError, shown
from solar_stream.schema import as_number

_TOKEN = re.compile(
    r"""\s*("(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|[<>!]=|[^\s()\[\],:=<>!"'][^\s()\[\],:=<>!"]*|\S)""",
    re.DOTALL,
)
_SIGNS = frozenset("( ) [ ] , : = < > ! <= >= != \" '".split())  # noqa: SIM905
BOUNDS = {">": "gt", ">=": "gte", "<": "lt", "<=": "lte"}


def parse(text: object) -> list[Filter]:
    """Return the filters that must all hold. A blank text has none."""
    if not (isinstance(text, str) and is_text(text)):
        raise InputError(f"a filter must be text, not {shown(text)}.")
    limits.at_most("the filter", len(text), limits.FILTER_CHARACTERS, "characters")
    if not text.strip():
        return []
    tree = _Parser(text.rstrip()).whole()
    limits.at_most("the filter", len(predicates_in(tree)), limits.FILTERS, "conditions")
    return list(tree.parts) if isinstance(tree, Joined) and tree.kind == "and" else [tree]


def quoted(text: str) -> str:
    """Return a name or a value as `parse` reads it back."""
    return '"' + re.sub(r'(["\\])', r"\\\1", text) + '"'


class _Parser:
    """Recursive descent. NOT binds tightest, and OR loosest."""

    def __init__(self, text: str) -> None:
        self._tokens = [(each[1], each.start(1)) for each in _TOKEN.finditer(text)]
        self._tokens.append(("", len(text)))
        self._at = 0

    def whole(self) -> Filter:
        tree = self._joined("or", 0)
        if self._next:
            self._fail("AND or OR", " Put a value with spaces in quotes.")
        return tree

    @property
    def _next(self) -> str:
        return self._tokens[self._at][0]

    def _takes(self, token: str) -> bool:
        found = self._next.lower() == token
        self._at += found
        return found

    def _fail(self, expected: str, hint: str = "") -> NoReturn:
        token, column = self._tokens[self._at]
        found = shown(token) if token else "its end"
        if token in ("'", '"'):
            found = "a quote that is not closed"
        raise InputError(f"the filter needs {expected} at column {column + 1}, not {found}.{hint}")

    def _joined(self, kind: Literal["and", "or"], depth: int) -> Filter:
        parts: list[Filter] = []
        while not parts or self._takes(kind):
            part = self._joined("and", depth) if kind == "or" else self._single(depth)
            parts += part.parts if isinstance(part, Joined) and part.kind == kind else [part]
        parts = _merged(parts) if kind == "or" else parts
        return Joined(kind, parts) if len(parts) > 1 else parts[0]

    def _single(self, depth: int) -> Filter:
        limits.at_most("the filter", depth, limits.FILTER_DEPTH, "levels of brackets and NOT")
        if self._takes("not"):
            return Joined("not", [self._single(depth + 1)])
        if not self._takes("("):
            return self._predicate(self._text("a field's name"))
        inner = self._joined("or", depth + 1)
        if not self._takes(")"):
            self._fail("AND, OR or )")
        return inner

    def _predicate(self, field: str) -> Filter:
        if bound := BOUNDS.get(self._next):
            self._at += 1
            return Predicate(field, "range", Range(**{bound: self._number()}))
        if self._takes(":") or self._takes("="):
            if self._next and self._tokens[self._at + 1][0].lower() == "to":
                low, _ = self._number(), self._takes("to")
                return Predicate(field, "range", Range(gte=low, lte=self._number()))
            return Predicate(field, "one of", [self._text("a value")])
        if self._takes("!="):
            return Joined("not", [Predicate(field, "one of", [self._text("a value")])])
        if self._takes("exists"):
            return Predicate(field, "exists")
        if self._takes("under"):
            return Predicate(field, "under", self._text("a category"))
        if not self._takes("in"):
            self._fail(f":, !=, <, <=, >, >=, IN, UNDER or EXISTS after {shown(field)}")
        if not self._takes("["):
            self._fail("[")
        values = [self._text("a value")]
        while self._takes(","):
            values.append(self._text("a value"))
        if not self._takes("]"):
            self._fail("a comma or ]")
        return Predicate(field, "one of", values)

    def _text(self, what: str) -> str:
        if not (token := self._next) or token in _SIGNS:
            self._fail(what)
        self._at += 1
        return re.sub(r"\\(.)", r"\1", token[1:-1]) if token[0] in "\"'" else token

    def _number(self) -> float:
        if (number := as_number(self._next.strip("\"'"))) is None:
            self._fail("a number")
        self._at += 1
        return number


def _merged(choices: list[Filter]) -> list[Filter]:
    """Make `a:1 OR a:2` into `a IN [1, 2]`, which reads the field once."""
    values: dict[str, list[str]] = {}
    others: list[Filter] = []
    for each in choices:
        if isinstance(each, Predicate) and each.kind == "one of":
            values.setdefault(each.field, []).extend(each.operand)
        else:
            others.append(each)
    return [*(Predicate(field, "one of", own) for field, own in values.items()), *others]
