"""Extracts the text of a product description that is written in HTML."""

import html
import re
from html.parser import HTMLParser

_INLINE = {"a", "b", "em", "font", "i", "small", "span", "strong", "sub", "sup", "u"}
# "Size <M>" and "a<b" are no HTML. It has an end tag, a comment, an attribute or a lone <br>.
_TAG = re.compile(
    r"<(?:/[a-z][\w:]*\s*>|!--|[a-z]\w*\s+[\w-]+\s*=|(?:br|hr|p|li|ul|div|strong)\s*/?>)", re.I
).search
_ENTITY = re.compile(r"&#?\w{1,32};")


class _Text(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.parts: list[str] = []
        self._hidden = False

    def handle_starttag(self, tag: str, attrs: object) -> None:
        self.handle_endtag(tag)
        self._hidden = tag in ("script", "style")

    def handle_endtag(self, tag: str) -> None:
        self._hidden = False
        self.parts.append("" if tag in _INLINE else " ")

    def handle_data(self, data: str) -> None:
        if not self._hidden:
            self.parts.append(data)


def text_of(source: object) -> str:
    """Return the text without tags, scripts or styles, and with white space collapsed."""
    parser = _Text()
    parser.feed(str(source).replace("<![", "<!-["))  # The parser raises on Word's marked sections.
    parser.close()
    return " ".join("".join(parser.parts).split())


def without_tags(text: str) -> str:
    """Return any text as a browser would show it, if it has tags or entities."""
    for _ in range(2):  # Feeds often escape their HTML once more.
        if "<" in text and _TAG(text):
            text = text_of(text)
        elif "&" in text:
            text = _ENTITY.sub(lambda entity: html.unescape(entity[0]), text)
        else:
            break
    return text
