"""RSS and Atom feeds, such as Google Merchant Center's."""

from collections.abc import Iterator
from typing import Any
from xml.etree.ElementTree import Element, ParseError, TreeBuilder

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import DefusedXMLParser

from solar_stream import limits
from solar_stream.errors import InputError
from solar_stream.formats.rows import Row, Table
from solar_stream.formats.sources import Input

_GOOGLE = "{http://base.google.com/ns/1.0}"


def table(file: Input) -> Table:
    """Open a feed as a table with one row for each <item> or <entry>."""
    return Table(file.name, "XML", lambda: _rows(file), untyped=True)


class _Items(TreeBuilder):
    """Collects each item as a row when it ends, and keeps nothing else of the tree."""

    def __init__(self) -> None:
        super().__init__()
        self.line, self.root, self._began, self._open = 1, "", 0, list[Element]()
        self._depth: int | None = None
        self.found: list[Row] = []

    def start(self, tag: str, attrs: dict[str, str], /) -> Element:
        limits.at_most("the XML", len(self._open), limits.NESTING, "levels")
        self.root = self.root or _local(tag)
        if self._depth is None and self._open and _local(tag) in ("item", "entry"):
            self._depth, self._began = len(self._open), self.line
        self._open.append(super().start(tag, attrs))
        return self._open[-1]

    def end(self, tag: str, /) -> Element:
        element = super().end(tag)
        self._open.pop()
        if len(self._open) == self._depth:
            self.found.append((self._began, _children(element)))
            self._depth = None
        if self._depth is None and self._open:
            self._open[-1].remove(element)
        return element


def _rows(file: Input) -> Iterator[Row]:
    items, started, count = _Items(), False, 0
    parser = DefusedXMLParser(target=items)
    try:
        for items.line, piece in file.pieces(2**16):
            if started := started or bool(piece := piece.lstrip()):
                parser.feed(piece)
            count += len(items.found)
            yield from items.found
            items.found.clear()
        parser.close()
    except (ParseError, DefusedXmlException, UnicodeError, InputError) as error:
        cause = "it defines entities" if isinstance(error, DefusedXmlException) else error
        raise InputError(f"{file.name}, line {items.line}: cannot read the XML: {cause}") from None
    yield from items.found
    if not (count or items.found or items.root in ("rss", "feed")):
        raise InputError(f"{file.name} is XML, but not a feed of <item> or <entry> elements.")


def _local(tag: str) -> str:
    return tag.rpartition("}")[2]


def _children(element: Element) -> dict[str, Any]:
    """Return an element's children by name, with a list for a repeated one.

    Google's <g:id> takes the place of Atom's own <id>.
    """
    own: dict[str, list[Any]] = {}
    googles: dict[str, list[Any]] = {}
    for child in element:
        if len(child) and _local(child.tag) not in ("description", "summary", "title"):
            value: Any = _children(child)
        else:
            value = " ".join(child.itertext()).strip() or child.get("href")
        if value:
            found = googles if child.tag.startswith(_GOOGLE) else own
            name = _local(child.tag)
            found.setdefault("description" if name == "summary" else name, []).append(value)
    return {name: each if len(each) > 1 else each[0] for name, each in (own | googles).items()}
